"""Polishing multipliers with P ≈ N into a proof of overlap.

The certificate wants P = N in every column, to that column's own rounding. Each round scales the
multipliers by factors 1 − δ, with a small δ that cancels P − N. A row that cannot take part, such as the
only one with ink in some pixel, gets δ = 1 and leaves.
"""

import numpy as np

from hyperrefine.arithmetic import EPS, Floats, Indices
from hyperrefine.certificate import HullDifference, hull_difference, normalise, upper_bound, weighs_both_classes
from hyperrefine.problem import Problem
from hyperrefine.solver.linear import solve_definite
from hyperrefine.solver.records import Bound, Local

MOST_ROUNDS = 12
# A row leaves when a round scales its multiplier by less than this.
VANISHED = 0.03
# The normal equations cannot resolve a multiplier below this share of the largest, so that row leaves too.
NEGLIGIBLE = 1e-4


def find_witness(problem: Problem, indices: Indices, multipliers: Floats, *, careful: bool = False) -> Local | None:
    """A witness near these multipliers that the certificate accepts, or None.

    `careful` is slower and copes with rows that are nearly dependent and multipliers that are tiny.
    """
    kept = multipliers > 0
    points = problem.points(indices[kept])
    indices, weights = indices[kept], multipliers[kept]
    for _ in range(MOST_ROUNDS):
        y = problem.y[indices]
        if not (np.isfinite(weights).all() and weighs_both_classes(weights, y)):
            return None
        weights = normalise(weights, y)
        difference = hull_difference(points, y, weights)
        if (np.abs(difference.value) <= EPS * difference.magnitude).all():
            break
        factors = 1 - _least_change(points, y, weights, difference, careful)
        kept = (factors > VANISHED) & (careful | (weights > NEGLIGIBLE * weights.max()))
        if np.count_nonzero(kept) < len(kept) / 2 and not careful:
            return None
        if not weighs_both_classes(factors * kept, y):
            break
        points, indices, weights = points[kept], indices[kept], (weights * factors)[kept]
    bound = upper_bound(problem, indices, weights)
    return Local(None, Bound(indices, weights, bound.margin), exact=True) if bound.hulls_meet else None


def _least_change(points: Floats, y: Floats, weights: Floats, difference: HullDifference, careful: bool) -> Floats:
    """A small δ with Σ δ·λ·y·x = P − N and Σ δ·λ·y = 0."""
    centred = points - points[weights.argmax()]
    varying = centred.any(axis=0)
    effects = np.column_stack([centred[:, varying], np.ones(len(y))]) * y[:, None]
    residual = np.append(difference.value[varying], 0.0)
    if careful:
        # Columns count as the certificate counts them, and a tiny multiplier may grow many times over.
        sizes, roots = np.append(difference.magnitude[varying], 2.0), np.sqrt(weights)
        return np.linalg.lstsq((effects * roots[:, None] / sizes).T, residual / sizes, rcond=EPS)[0] / roots
    effects *= weights[:, None]
    sizes = np.abs(effects).max(axis=0)
    effects /= sizes
    residual /= sizes
    by_columns = effects.shape[1] <= len(y)
    matrix = effects.T @ effects if by_columns else effects @ effects.T
    matrix.flat[:: len(matrix) + 1] += 1e-13 * matrix.diagonal().max()
    if by_columns:
        return effects @ solve_definite(matrix, residual)
    return solve_definite(matrix, effects @ residual)
