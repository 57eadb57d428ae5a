"""The linear system of a Newton step, which is a weighted ridge regression on the free rows:

    (diag(ridge) + Zᵀ·W·Z)·u = gradient + Zᵀ·W·targets.

It is solved through the rows' Gram matrix, through the columns', or by conjugate gradients, whichever costs least.
"""

import itertools
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import LARGEST_SPARSE_FACTOR, Constraints
from hyperrefine.engine.working_set import LARGEST_GRAM, WorkingSet
from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.numerics.linear import conjugate_gradients, inner_products, solve_definite
from hyperrefine.rows import COPIED_ENTRIES, blocks


class System(NamedTuple):
    free: Indices  # positions in the working set
    weights: Floats
    targets: Floats
    gradient: Floats
    ridge: Floats  # exactly 1 in the light columns, whose Gram matrix the working set keeps
    accuracy: float  # the share of the residual that conjugate gradients may leave
    is_rough: bool = False


def is_factorised(constraints: Constraints, count: int) -> bool:
    """Whether a regression on so many of these rows is solved by a factorisation."""
    if not constraints.is_sparse:
        return min(count, constraints.size) <= LARGEST_GRAM
    return min(count, constraints.size) <= LARGEST_SPARSE_FACTOR * (1 if constraints.suits_gradients else 4)


def solve(members: WorkingSet, system: System, clock: Clock) -> tuple[Floats, Floats | None]:
    """u, and W·(targets − Z·u) where the method finds that directly, and so without cancellation.

    It raises LinAlgError if rounding defeats the factorisation.
    """
    if not len(system.free):
        return system.gradient / system.ridge, None
    if not is_factorised(members.whole, len(system.free)):
        return _by_gradients(members, system, clock), None
    if len(system.free) < members.whole.size:
        return _by_rows(members, system)
    return _by_columns(members.constraints, system), None


def _by_rows(members: WorkingSet, system: System) -> tuple[Floats, Floats]:
    """By the Woodbury identity, u = (gradient + Zᵀ·change) / ridge for one change of multiplier in each row."""
    free, weights, targets, gradient, ridge, *_ = system
    rows, light = members.constraints.select(free), ridge[: members.whole.width] == 1
    matrix = members.gram(light, free)
    if len(others := np.flatnonzero(np.append(~light, [True] * rows.intercepts))):
        columns = rows.dense(others)
        matrix += np.dot(columns / ridge[others], columns.T)
    matrix.flat[:: len(free) + 1] += 1 / weights
    change = solve_definite(matrix, targets - rows.scores(gradient / ridge))
    return (gradient + rows.combine(change)) / ridge, change


def _by_columns(constraints: Constraints, system: System) -> Floats:
    free, weights, targets, gradient, ridge, *_ = system
    matrix, roots = np.diag(ridge), np.sqrt(weights)
    # Several intercepts can all rise together without moving a score. Next to nothing resists that, so the matrix
    # would not survive rounding, least of all float32's. No gradient points that way, so it can be given curvature.
    if has_slack := constraints.intercepts > 1:
        matrix[constraints.width :, constraints.width :] += float(weights.mean())
    for part in blocks(len(free), constraints.size, COPIED_ENTRIES // 4):
        rows = constraints.select(free[part]).dense()
        rows *= roots[part, None]
        # A well-conditioned step from a sample is rough anyway, so float32 does as well in half the time.
        least = ridge[: constraints.width].min() / np.finfo(np.float32).eps
        is_rough = system.is_rough and float(np.vdot(rows, rows)) < least
        matrix += inner_products((rows.astype(np.float32) if is_rough and not has_slack else rows).T)
        gradient = gradient + (roots[part] * targets[part]) @ rows
    units = matrix.diagonal() ** -0.5
    matrix *= units
    matrix *= units[:, None]
    return units * solve_definite(matrix, units * gradient)


def _by_gradients(members: WorkingSet, system: System, clock: Clock) -> Floats:
    free, weights, targets, gradient, ridge, accuracy, _ = system
    rows = members.constraints if len(free) == len(members) else members.constraints.select(free)
    products = itertools.count()

    def product(u: Floats) -> Floats:
        clock.check()
        if next(products) > min(len(free), rows.size) // 2:  # from here a moderate factorisation is quicker
            members.whole.suits_gradients = False
        return ridge * u + rows.combine(weights * rows.scores(u))

    # Only the largest columns are scaled down. Scaling all would spread out the many eigenvalues that are 1.
    curvature = float(weights.sum()) * members.whole.sizes**2
    large = np.quantile(curvature[: rows.width] / ridge[: rows.width], 0.9, method="lower")
    diagonal = np.maximum(ridge, curvature / (1 + large))
    return conjugate_gradients(product, gradient + rows.combine(weights * targets), diagonal, accuracy)
