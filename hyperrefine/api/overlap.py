"""Which rows to look at when the classes overlap."""

import numpy as np

from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Support
from hyperrefine.numerics.arithmetic import Indices
from hyperrefine.rows import blocks

HEAVIEST = 5


def heaviest_rows(problem: Problem, witness: Support) -> list[list[tuple[int, float]]]:
    """For the negative and then the positive class, the witness's heaviest row numbers with their weights."""
    order = np.argsort(-witness.multipliers, kind="stable")
    y = problem.y[problem.locate(witness.rows)[0]]
    chosen = [order[y[order] == side][:HEAVIEST] for side in (-1, 1)]
    return [list(zip(witness.rows[some].tolist(), witness.multipliers[some].tolist(), strict=True)) for some in chosen]


def conflicting_rows(problem: Problem) -> list[tuple[int, int]]:
    """For each point that both classes contain, the row numbers of its first copy in each."""
    if problem.y.min() == problem.y.max():
        return []
    keys = _hashes(problem)
    first = []
    for side in (-1, 1):
        indices = np.flatnonzero(problem.y == side)
        distinct, positions = np.unique(keys[indices], return_index=True)
        first.append((distinct, indices[positions]))
    _, *shared = np.intersect1d(first[0][0], first[1][0], assume_unique=True, return_indices=True)
    ones, others = (indices[positions] for (_, indices), positions in zip(first, shared, strict=True))
    equal = abs(problem.rows.take(ones) - problem.rows.take(others)).sum(axis=1) == 0
    pairs = np.sort(problem.row_numbers(np.column_stack([ones, others])[equal]), axis=1)
    return sorted(map(tuple, pairs.tolist()))


def _hashes(problem: Problem) -> Indices:
    """Equal for equal rows. Integer sums, unlike float ones, do not depend on where a row falls in a block."""
    n, d = problem.rows.shape
    factors = np.random.default_rng(0).integers(2**63, size=2 * d, dtype=np.uint64)
    keys = np.empty(n, dtype=np.uint64)
    for part in blocks(n, problem.rows.row_entries):
        points = problem.rows.take(np.arange(part.start, part.stop))
        if problem.rows.is_sparse:
            halves = (points.data + 0.0).view(np.uint32).reshape(-1, 2) * factors.reshape(-1, 2)[points.indices]
            keys[part] = np.diff(np.append(np.uint64(0), halves.sum(axis=1).cumsum())[points.indptr])
        else:
            keys[part] = (points + 0.0).view(np.uint32) @ factors  # adding zero turns −0.0 into 0.0
    return keys.view(np.int64)
