"""Polishing multipliers with P ≈ N into a proof of overlap.

The certificate wants P = N in every column, to that column's own rounding. Each round multiplies the multipliers by
factors 1 − δ, with the least δ that cancels P − N. That is a weighted regression. A row that cannot take part, such as
the only one with ink in some pixel, gets δ = 1 and leaves.
"""

from dataclasses import replace

import numpy as np

from hyperrefine.engine import ridge
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import Constraints, offsets
from hyperrefine.engine.heavy import Rotation
from hyperrefine.engine.working_set import Dual, WorkingSet
from hyperrefine.margins.hard.certificate import give_a_bound, hull_difference, normalise, upper_bound
from hyperrefine.margins.hard.records import Bound
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, used_columns
from hyperrefine.rows.dense import DenseRows
from hyperrefine.rows.sparse import SparseRows

MOST_ROUNDS = 16
# A row leaves when a round multiplies its multiplier by less than this.
VANISHED = 0.03
# The regression's ridge, beside columns of unit size. It is the least that keeps a Cholesky factor real.
RIDGE = 1e-13


def find_witness(
    problem: Problem, clock: Clock, indices: Indices, multipliers: Floats, *, is_careful: bool = False
) -> Bound | None:
    """A witness near these multipliers that the certificate accepts, or None.

    The careful search is slower, and copes with rows that are nearly dependent and multipliers that are tiny.
    """
    # A multiplier that the regression cannot resolve is usually the rounding of a zero.
    is_large, is_used = multipliers > RIDGE / VANISHED**2 * multipliers.max(), multipliers > 0
    witness = _polished(problem, clock, indices[is_large], multipliers[is_large], is_careful)
    if witness is None and is_careful and (is_large != is_used).any():
        witness = _polished(problem, clock, indices[is_used], multipliers[is_used], is_careful)
    if witness is None and is_careful and not is_large.all():
        # A few rows may meet only to within the rounding of the data. Traces of the others can take up the rest.
        return _polished(problem, clock, indices, multipliers + RIDGE * multipliers.max(), is_careful)
    return witness


def _polished(problem: Problem, clock: Clock, indices: Indices, weights: Floats, is_careful: bool) -> Bound | None:
    if not (np.isfinite(weights).all() and give_a_bound(problem, indices, weights)):
        return None
    points, y = used_columns(problem.rows.take(indices))[1], problem.y[indices].astype(np.float64)
    intercept, raw = problem.formulation.intercept, SparseRows(points) if problem.rows.is_sparse else DenseRows(points)
    weights = normalise(weights, y, intercept)
    # Each column counts as the certificate counts it, by Σλ·|x|.
    sizes = weights @ abs(points)
    sizes[sizes == 0] = 1.0
    rows = Constraints(raw, y, int(intercept), offsets(raw) if intercept else None)
    rotation = Rotation.of(centred := rows.matrix) if rows.is_sparse else None
    if rotation:
        rows = Constraints(SparseRows(rotation.applied(centred)), y, rows.intercepts)
    rows = replace(rows, scale=sizes).select(np.arange(len(y)))
    kept, leaving = np.arange(len(y)), 0 if is_careful else len(y)
    for _ in range(MOST_ROUNDS):
        clock.check()
        if leaving and ridge.gives_way(clock, rows, rows.count):  # the interior-point method will give a better start
            return None
        weights = normalise(weights, rows.y, intercept)
        if leaving:  # while rows still leave, a plain sum will do
            residual = rows.combine(weights)
        else:
            difference = hull_difference(points[kept], rows.y, weights, intercept)
            if (np.abs(difference.value) <= EPS * difference.magnitude).all():
                break
            value = rotation.turned(difference.value) if rotation else difference.value
            residual = np.append(value / sizes * weights.sum() / 2, np.zeros(rows.intercepts))
        try:
            factors = 1 - _least_change(rows, weights, residual, clock, is_careful)
        except np.linalg.LinAlgError:
            return None
        stays, last_leaving = factors > VANISHED, leaving
        leaving = 0 if is_careful else int(np.count_nonzero(~stays))
        if leaving > 2 * last_leaving + MOST_ROUNDS:  # the rows are leaving faster and faster, so none will be left
            return None
        if not give_a_bound(problem, indices[kept], factors * stays):
            break
        rows = rows if stays.all() else rows.select(np.flatnonzero(stays))
        kept, weights = kept[stays], (weights * factors)[stays]
    return Bound(indices[kept], weights, 0.0) if upper_bound(problem, indices[kept], weights).hulls_meet else None


def _least_change(rows: Constraints, weights: Floats, residual: Floats, clock: Clock, is_careful: bool) -> Floats:
    """The δ of least Σλ·δ² with Zᵀ(λ·δ) = residual."""
    if is_careful:
        roots = np.sqrt(weights)
        return np.linalg.lstsq((rows.dense() * roots[:, None]).T, residual, rcond=EPS)[0] / roots
    squares = np.append(weights @ (rows.matrix * rows.matrix), [weights.sum()] * rows.intercepts)
    squares[squares == 0] = 1.0
    if rows.is_sparse:  # the columns whose ridge is 1 are the ones that the regression never makes dense
        units = np.append(np.sqrt(squares[: rows.width]), np.ones(rows.intercepts))
        rows, residual = rows.rescaled(units[: rows.width]), residual / units
        squares[: rows.width] = 1.0
    rows.sizes, members = np.sqrt(squares), WorkingSet(rows, Dual(), weights)
    system = ridge.System(members.indices, weights / RIDGE, 0 * weights, residual, squares, VANISHED**2)
    step, change = ridge.RidgeSolver(clock).solve(members, system)
    return rows.scores(step) / RIDGE if change is None else -change / weights
