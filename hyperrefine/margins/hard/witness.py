"""Polishing multipliers with P ≈ N into a proof of overlap.

The certificate wants P = N in every column, to that column's own rounding. Each round multiplies the multipliers by
factors 1 − δ, with the least δ that cancels P − N. That is a weighted regression. A row that cannot take part, such as
the only one with ink in some pixel, gets δ = 1 and leaves.
"""

import numpy as np

from hyperrefine.engine import ridge
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import Constraints, offsets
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
        return _polished(problem, clock, indices[is_used], multipliers[is_used], is_careful)
    return witness


def _polished(problem: Problem, clock: Clock, indices: Indices, weights: Floats, is_careful: bool) -> Bound | None:
    if not (np.isfinite(weights).all() and give_a_bound(problem, indices, weights)):
        return None
    points, y, intercept = (
        used_columns(problem.rows.take(indices))[1],
        problem.y[indices].astype(float),
        problem.formulation.intercept,
    )
    most_leaving = len(weights)
    for _ in range(MOST_ROUNDS):
        weights = normalise(weights, y, intercept)
        difference = hull_difference(points, y, weights, intercept)
        if (np.abs(difference.value) <= EPS * difference.magnitude).all():
            break
        rows = SparseRows(points) if problem.rows.is_sparse else DenseRows(points)
        sizes = np.where(difference.magnitude > 0, difference.magnitude, 1.0)
        constraints = Constraints(rows, y, int(intercept), offsets(rows) if intercept else None, sizes)
        residual = np.append(difference.value / sizes * weights.sum() / 2, np.zeros(int(intercept)))
        try:
            factors = 1 - _least_change(constraints.select(np.arange(len(y))), weights, residual, clock, is_careful)
        except np.linalg.LinAlgError:
            return None
        kept = factors > VANISHED
        leaving = int(np.count_nonzero(~kept))
        if leaving > most_leaving and not is_careful:  # the attempt is lost once more rows leave than in the last round
            return None
        if not give_a_bound(problem, indices, factors * kept):
            break
        most_leaving = max(leaving, MOST_ROUNDS)
        points, indices, y, weights = points[kept], indices[kept], y[kept], (weights * factors)[kept]
    bound = upper_bound(problem, indices, weights)
    return Bound(indices, weights, 0.0) if bound.hulls_meet else None


def _least_change(rows: Constraints, weights: Floats, residual: Floats, clock: Clock, is_careful: bool) -> Floats:
    """The δ of least Σλ·δ² with Zᵀ(λ·δ) = residual."""
    clock.check()
    if is_careful:
        roots = np.sqrt(weights)
        return np.linalg.lstsq((rows.dense() * roots[:, None]).T, residual, rcond=EPS)[0] / roots
    sizes = rows.rows.deviations(weights, np.zeros(rows.width))
    sizes = np.where(sizes > 0, sizes, 1.0)
    rows = rows.rescaled(sizes).select(np.arange(rows.count))
    rows.sizes, residual = np.ones(rows.size), residual / np.append(sizes, np.ones(rows.intercepts))
    members = WorkingSet(rows, Dual(), weights)
    system = ridge.System(members.indices, weights / RIDGE, 0 * weights, residual, np.ones(rows.size), VANISHED**2)
    return rows.scores(ridge.solve(members, system, clock)) / RIDGE
