"""Multipliers that prove the optimum in the user's units, however large a column is.

Both certificates need Σa·y·x to equal w. Rounding a multiplier to a float moves that sum by ε·a·|x|, which in a column
of timestamps is more than the whole tolerance. So the free multipliers first take up all but the rounding of the
difference. There are two ways to take up the rest.

1. A few rows that had no multiplier get tiny ones, whose floats are fine enough. They cost the bound only their size.
2. A few multipliers move by the numbers of last-place units whose effects most nearly cancel it. This takes longer. It
   serves where every row has a multiplier, or where those without one are all alike in some large column.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import (
    EPS,
    Floats,
    Indices,
    Mask,
    Matrix,
    as_dense,
    exact_sums,
    exact_terms,
    lowest,
    norm,
)
from hyperrefine.numerics.lattice import nearest_combination
from hyperrefine.rows import COPIED_ENTRIES, blocks

# Of a larger support, only so many multipliers move: some evenly spaced, and those with the most room.
MOST_ROWS = 2**16
# The tiny multipliers start this many times larger than the change that they are expected to make.
RESERVE = 16
# A multiplier moves by up to about this many last-place units, and so cancels three digits in one column.
MOST_UNITS = 2**10
# So many rows for each large column cover the digits of a float. The time grows as the cube of their total.
ROUNDED_PER_COLUMN = 5
MOST_ROUNDED = 20


class _Target(NamedTuple):
    columns: Indices
    goal: Floats  # for Σa·y·x in each
    allowed: Floats
    spread: Floats  # Σa·|x|


def polished(
    problem: Problem, w: Floats, indices: Indices, multipliers: Floats, cap: float, allowed: float
) -> Iterator[tuple[Indices, Floats]]:
    """Multipliers from 0 to `cap` times their costs whose Σa·y·x should be nearer to w, by each way that applies.

    Only the columns in which rounding or the present difference exceeds a share of `allowed` are mended.
    """
    scale = np.ones(len(w)) if problem.scale is None else problem.scale
    # A joint problem's free column is about as large as a row, and what is amiss there is moved to the other columns.
    goal, limits = w * scale**2, allowed * np.where(scale > 0, scale, scale.max())
    is_doubtful, trial = np.zeros(len(w), dtype=bool), (indices, multipliers)
    # Mending large columns that nearly repeat each other can spoil smaller ones, which a second attempt mends too.
    for _ in range(2):
        sums, spread = _plain_sums(problem, *trial)
        is_new = ~is_doubtful & (np.abs(goal - sums) + 4 * EPS * spread > limits / np.sqrt(len(w)))
        columns = np.flatnonzero(is_doubtful := is_doubtful | is_new)
        is_affordable = len(columns) * max(min(len(indices), MOST_ROWS), 4 * len(columns)) <= COPIED_ENTRIES
        if not (is_new.any() and is_affordable and len(indices) and np.isfinite(goal + spread).all()):
            return
        target = _Target(columns, goal[columns], limits[columns], spread[columns])
        for trial in _attempts(problem, indices, multipliers, cap, target):
            yield trial


def _attempts(
    problem: Problem, indices: Indices, multipliers: Floats, cap: float, target: _Target
) -> Iterator[tuple[Indices, Floats]]:
    spare = _spare_rows(len(problem.y), indices, 2 * len(target.columns) + RESERVE)
    indices, a = np.append(indices, spare), np.append(multipliers, np.zeros(len(spare)))
    caps = problem.costs_of(indices) * cap if cap < math.inf else np.full(len(a), cap)
    is_moved = a == 0
    is_moved[:: 1 + 2 * len(a) // MOST_ROWS] = True
    is_moved[lowest(np.maximum(-a, a - caps), MOST_ROWS // 2)] = True
    moved, order = _Moved(problem, indices, a, caps, is_moved, target), np.argsort(indices, kind="stable")
    nearly = moved.mended(a[is_moved], moved.is_free)
    for way in (moved.with_tiny, moved.rounded):
        if (found := way(nearly)) is not None and np.isfinite(found).all():
            a[is_moved] = found
            used = order[a[order] > 0]
            yield indices[used], a[used]


def _plain_sums(problem: Problem, indices: Indices, multipliers: Floats) -> Floats:
    """Σa·y·x and Σa·|x|."""
    sums = np.zeros((2, problem.rows.shape[1]))
    for part, points in _in_blocks(problem, indices):
        sums += (multipliers[part] * problem.y[indices[part]]) @ points, multipliers[part] @ abs(points)
    return sums


def _in_blocks(problem: Problem, indices: Indices) -> Iterator[tuple[slice, Matrix]]:
    for part in blocks(len(indices), problem.rows.row_entries, COPIED_ENTRIES // 8):
        yield part, problem.rows.take(indices[part])


def _spare_rows(count: int, support: Indices, wanted: int) -> Indices:
    """About so many rows from all over the data that are not in the support."""
    spare = np.arange(0, count, max(count // (8 * wanted + len(support)), 1))
    spare = spare[~np.isin(spare, support, assume_unique=True)]
    return spare[:: max(len(spare) // wanted, 1)]


class _Moved:
    """The rows whose multipliers may move. With an intercept, Σa·y is one more column to mend, whose goal is zero."""

    def __init__(
        self, problem: Problem, indices: Indices, a: Floats, caps: Floats, is_moved: Mask, target: _Target
    ) -> None:
        y, intercept = problem.y[indices], problem.formulation.intercept
        self._y, self._caps, self._goal, self._intercept = y[is_moved], caps[is_moved], target.goal, intercept
        self.is_free = ((a > 0) & (a < caps))[is_moved]
        # The imbalance must stay within what the certificates put down to rounding.
        self._allowed = np.append(target.allowed, [MOST_UNITS * EPS * a.sum()] * intercept)
        self._needs_care = np.append(MOST_UNITS * EPS * target.spread > target.allowed, True)

        # Taking the mean about the first row leaves exactly nothing of a constant column.
        origin, offset, kept = as_dense(problem.rows.take(indices[:1])[:, target.columns])[0], 0.0, []
        terms, fixed = [list[float]() for _ in self._needs_care], a * y * ~is_moved
        for part, points in _in_blocks(problem, indices):
            entries = np.column_stack([as_dense(points[:, target.columns]), np.ones(points.shape[0])])
            offset += a[part] @ (entries[:, :-1] - origin)
            kept.append(entries[is_moved[part]])
            for own, column, needs_care in zip(terms, entries.T, self._needs_care, strict=True):
                own += exact_terms(column, fixed[part]) if needs_care and fixed[part].any() else [column @ fixed[part]]
        # Two more rows stand for all that do not move: their sum, and what rounding took from that.
        sums = [math.fsum(own) for own in terms]
        self._entries = np.vstack([*kept, sums, [math.fsum([*own, -math.fsum(own)]) for own in terms]])
        self._centre, entries = (origin + offset / a.sum()) * intercept, self._entries[:-2, : len(self._allowed)]
        self._effects = (entries - np.append(self._centre, [0.0] * intercept)) * self._y[:, None]
        # In these units, what tells a column from a rounded multiple of another is ε, which `_change` leaves alone.
        self._sizes = np.abs(entries).max(axis=0)
        self._sizes[self._sizes == 0] = 1.0

    def mended(self, a: Floats, is_moved: Mask) -> Floats:
        a, caps = a.copy(), self._caps[is_moved]
        for _ in range(2 * bool(len(caps))):  # the second pass removes the error of the first
            moved = a[is_moved]
            a[is_moved] = np.clip(moved + self._change(a, is_moved, np.minimum(moved, caps - moved)), 0.0, caps)
        return a

    def with_tiny(self, a: Floats) -> Floats | None:
        if (count := np.count_nonzero(is_spare := a == 0)) < len(self._sizes):
            return None
        change = self._change(a, is_spare, np.ones(count))
        tiny = RESERVE * (np.abs(change).max() + EPS * a[self.is_free].max(initial=0.0))
        a = np.where(is_spare, np.minimum(tiny, self._caps / 2), a)
        return self.mended(self.mended(a, self.is_free & ~is_spare), is_spare)

    def rounded(self, a: Floats) -> Floats | None:
        steps = np.spacing(a)[:, None] * self._effects / self._allowed
        steps[a < MOST_UNITS**2 * EPS * a.max()] = 0.0  # these have no room to fall
        if not norm(steps.ravel()) < EPS**-2:
            return None
        if not (large := int(np.count_nonzero(RESERVE * np.linalg.norm(steps, axis=0) > 1))):
            return a
        rows, a = _varied(steps, large, min(ROUNDED_PER_COLUMN * large, MOST_ROUNDED)), a.copy()
        a[rows] = np.minimum(a[rows], self._caps[rows] * (1 - MOST_UNITS * EPS))  # to leave room either way
        a = self.mended(a, self.is_free)
        # On one grid, whole units can balance the classes exactly, as a joint problem with large columns needs.
        unit = float(np.spacing(2 * a[rows].max()))
        a[self.is_free] = np.minimum(np.rint(a / unit) * unit, self._caps)[self.is_free]
        a[rows] = np.floor(a[rows] / unit) * unit
        steps = unit * self._effects[rows] / self._allowed
        residual, reach = self._residual(a) / self._allowed, norm(steps.ravel())
        if not norm(residual) < MOST_UNITS**2 * reach:  # the difference is more than rounding
            return None
        a[rows] += unit * nearest_combination(steps, residual, max(1 / MOST_UNITS, RESERVE * EPS * reach))
        return np.clip(a, 0.0, self._caps)

    def _residual(self, a: Floats) -> Floats:
        sums = (signed := np.append(a * self._y, [1.0, 1.0])) @ self._entries
        sums[self._needs_care] = exact_sums(self._entries[:, self._needs_care], signed)
        return np.append(self._goal - sums[:-1] + self._centre * sums[-1], [-sums[-1]] * self._intercept)

    def _change(self, a: Floats, is_moved: Mask, room: Floats) -> Floats:
        """The least change of these multipliers, beside their room, that would remove the difference."""
        roots = np.sqrt(room)
        matrix = self._effects[is_moved] / self._sizes * roots[:, None]
        return roots * np.linalg.lstsq(matrix.T, self._residual(a) / self._sizes, rcond=RESERVE * EPS)[0]


def _varied(vectors: Floats, rank: int, count: int) -> Indices:
    """Up to `count` rows by QR with pivoting, in groups of `rank`, and as many again that are evenly spaced.

    Pivoting finds the few rows that reach in a rare direction. But those are often alike, and make a coarse lattice.
    """
    chosen, used = list[int](), np.flatnonzero(vectors.any(axis=1))
    for turn in range(count):
        if not turn % rank:
            rests = vectors.copy()
        rests[chosen] = 0.0
        squares = np.einsum("ij,ij->i", rests, rests)
        if squares[best := int(squares.argmax())] > 0:
            chosen.append(best)
            rests -= np.outer(rests @ rests[best] / squares[best], rests[best])
    return np.union1d(np.array(chosen, np.intp), used[np.linspace(0, len(used) - 1, len(chosen)).astype(np.intp)])
