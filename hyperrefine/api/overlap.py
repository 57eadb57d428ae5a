"""Which rows to look at when the classes overlap."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hyperrefine.api.provenance import labels_of
from hyperrefine.model.labels import Label
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Support
from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.rows import Rows, blocks
from hyperrefine.rows.dense import DenseRows
from hyperrefine.rows.stored import StoredRows

HEAVIEST = 5
# The search for identical rows in stored data keeps this many points of each class.
SAMPLED_POINTS = 2**16


def heaviest_rows(problem: Problem, witness: Support) -> list[tuple[Label | None, list[tuple[int, float]]]]:
    """For each class in the witness, its label and its heaviest row numbers with their weights.

    Of many classes, only the heaviest few are given.
    """
    rows, positions = np.unique(witness.rows, return_inverse=True)
    weights, classes = np.bincount(positions, witness.multipliers), _classes(problem.y[problem.locate(rows)[0]])
    order, labels = np.argsort(-weights, kind="stable"), labels_of(problem)
    heaviest = np.sort(np.argsort(-np.bincount(classes, weights), kind="stable")[:HEAVIEST])
    chosen = [(labels[k], order[classes[order] == k][:HEAVIEST]) for k in heaviest]
    return [(label, list(zip(rows[some].tolist(), weights[some].tolist(), strict=True))) for label, some in chosen]


def conflicting_rows(problem: Problem, witness: Support | None = None) -> list[tuple[int, int]]:
    """For each point that two classes contain, the row numbers of its first copy in each.

    In stored data, only the points of the `witness` and a sample of the others are looked for.
    """
    rows = problem.rows
    if problem.y.min() == problem.y.max():
        return []
    count = len(labels_of(problem))
    if isinstance(rows, StoredRows):
        known = np.arange(0) if witness is None else _hashes(DenseRows(rows.take(problem.locate(witness.rows)[0])))
        thin = partial(_thinned, known, SAMPLED_POINTS)
        first = rows.reduce(partial(_visit, thin, count), partial(_merge, thin), problem.y)
    else:
        first = _by_class(partial(_thinned, np.arange(0), len(problem.y)), count, _hashes(rows), 0, problem.y)
    keys, indices = map(np.concatenate, zip(*first, strict=True))
    order = keys.argsort(kind="stable")
    is_shared = keys[order[:-1]] == keys[order[1:]]
    ones, others = indices[order[:-1][is_shared]], indices[order[1:][is_shared]]
    equal = abs(rows.take(ones) - rows.take(others)).sum(axis=1) == 0
    pairs = np.sort(problem.row_numbers(np.column_stack([ones, others])[equal]), axis=1)
    return sorted(map(tuple, pairs.tolist()))


class _Copies(NamedTuple):
    """The hashes of some rows of one class, and the rows' indices."""

    keys: Indices
    indices: Indices


def _thinned(known: Indices, most: int, keys: Indices, indices: Indices) -> _Copies:
    """The first copy of each point that is known or has one of the least hashes. All classes sample alike that way."""
    keys, positions = np.unique(keys, return_index=True)
    is_kept = np.arange(len(keys)) < most
    is_kept[most:] = np.isin(keys[most:], known)
    return _Copies(keys[is_kept], indices[positions[is_kept]])


def _visit(thin: Callable[..., _Copies], count: int, rows: Rows, first: int, y: Floats) -> list[_Copies]:
    return _by_class(thin, count, rows.reduce(_hashes, np.append), first, y)


def _by_class(thin: Callable[..., _Copies], count: int, keys: Indices, first: int, y: Floats) -> list[_Copies]:
    classes = _classes(y)
    return [thin(keys[classes == k], first + np.flatnonzero(classes == k)) for k in range(count)]


def _classes(y: Floats) -> Indices:
    """The position of each row's class. The negative class of two, whose y is −1, comes first."""
    return np.maximum(np.asarray(y), 0).astype(np.intp)


def _merge(thin: Callable[..., _Copies], one: list[_Copies], other: list[_Copies]) -> list[_Copies]:
    return [thin(*map(np.append, *both)) for both in zip(one, other, strict=True)]


def _hashes(rows: Rows, first: int = 0) -> Indices:
    """Equal for equal rows. Integer sums, unlike float ones, do not depend on where a row falls in a block."""
    n, d = rows.shape
    factors = np.random.default_rng(0).integers(2**63, size=2 * d, dtype=np.uint64)
    keys = np.empty(n, dtype=np.uint64)
    for part in blocks(n, rows.row_entries):
        points = rows.take(np.arange(part.start, part.stop))
        if rows.is_sparse:
            halves = (points.data + 0.0).view(np.uint32).reshape(-1, 2) * factors.reshape(-1, 2)[points.indices]
            keys[part] = np.diff(np.append(np.uint64(0), halves.sum(axis=1).cumsum())[points.indptr])
        else:
            keys[part] = (points + 0.0).view(np.uint32) @ factors  # adding zero turns −0.0 into 0.0
    return keys.view(np.int64)
