"""Polishing multipliers with P ≈ N into a proof of overlap.

The certificate wants P = N in every column, to that column's own rounding. Each round scales the
multipliers by factors 1 − δ, with a small δ that cancels P − N. A row that cannot take part, such as the
only one with ink in some pixel, gets δ = 1 and leaves.
"""

import numpy as np

from hyperrefine.margins.hard.certificate import hull_difference, normalise, upper_bound, weighs_both_classes
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices
from hyperrefine.numerics.linear import solve_definite
from hyperrefine.solver.records import Bound, Local

MOST_ROUNDS = 12
# An attempt is lost when more rows leave than in the round before, and more than these few.
FEW_LEAVING = 8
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
    is_near, most_leaving = careful, len(weights) / 2
    for _ in range(MOST_ROUNDS):
        y = problem.y[indices]
        if not (np.isfinite(weights).all() and weighs_both_classes(weights, y)):
            return None
        weights = normalise(weights, y)
        if is_near:
            value, _, magnitude, _ = hull_difference(points, y, weights)
            if (np.abs(value) <= EPS * magnitude).all():
                break
        centred = points - points[weights.argmax()]
        if not is_near:  # while rows still leave, a plain sum will do
            value = magnitude = (weights * y) @ centred
        factors = 1 - _least_change(centred, y, weights, value, magnitude if careful else None)
        kept = (factors > VANISHED) & (careful | (weights > NEGLIGIBLE * weights.max()))
        leaving = int(np.count_nonzero(~kept))
        if leaving > min(most_leaving, len(kept) / 2) and not careful:
            return None
        if not weighs_both_classes(factors * kept, y):
            break
        is_near, most_leaving = careful or not leaving, max(leaving, FEW_LEAVING)
        points, indices, weights = points[kept], indices[kept], (weights * factors)[kept]
    bound = upper_bound(problem, indices, weights)
    return Local(None, Bound(indices, weights, bound.margin), exact=True) if bound.hulls_meet else None


def _least_change(centred: Floats, y: Floats, weights: Floats, difference: Floats, magnitude: Floats | None) -> Floats:
    """A small δ with Σ δ·λ·y·x = P − N and Σ δ·λ·y = 0. Given each column's `magnitude`, it is the careful one."""
    varying = centred.any(axis=0)
    effects = np.column_stack([centred[:, varying], np.ones(len(y))]) * y[:, None]
    residual = np.append(difference[varying], 0.0)
    if magnitude is not None:
        # Columns count as the certificate counts them, and a tiny multiplier may grow many times over.
        sizes, roots = np.append(magnitude[varying], 2.0), np.sqrt(weights)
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
