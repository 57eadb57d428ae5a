"""The linear system of a Newton step, which is a weighted ridge regression on the free rows:

    (diag(ridge) + Zᵀ·W·Z)·u = gradient + Zᵀ·W·targets.

It is solved through the rows' Gram matrix, through the columns', or by conjugate gradients, whichever costs least.
Each way gives u, and W·(targets − Z·u) if it finds that directly, and so without cancellation. A factorisation raises
LinAlgError if rounding defeats it.
"""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import SMALL_SPARSE_FACTOR, Constraints
from hyperrefine.engine.working_set import WorkingSet
from hyperrefine.numerics.arithmetic import Floats, Indices, Matrix
from hyperrefine.numerics.linear import SMALL_FACTOR, conjugate_gradients, definite_solver, inner_products
from hyperrefine.rows import BLOCK_ENTRIES, COPIED_ENTRIES, blocks

# A factor with more rows than this would take over 2 GB.
LARGEST_FACTOR = 16_000
# Near a hard margin's capacity the free rows number over this share of the columns, and are nearly dependent.
CROWDED = 0.85
# Conjugate gradients then slow down from round to round, so they get only this share of the clock's allowance.
CROWDED_SHARE = 0.2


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
    return min(count, constraints.size) <= constraints.largest_factor


def gives_way(clock: Clock, constraints: Constraints, count: int) -> bool:
    """Whether the interior-point method should take over from regressions on so many rows."""
    if clock.work > CROWDED_SHARE * clock.allowance and is_crowded(constraints, count):
        clock.allowance = 0.0
    return clock.is_overworked


def is_crowded(constraints: Constraints, count: int) -> bool:
    """Whether so many free rows are too many to factorise at first, yet slow for conjugate gradients."""
    return constraints.is_sparse and count > CROWDED * constraints.size > SMALL_SPARSE_FACTOR


def factor_seconds(rows: Constraints, count: int) -> float:
    """About how long a factorisation of so many rows takes, or infinity if it would take too much memory."""
    side, length = sorted((count, rows.size))
    if _is_csr(rows):
        products = 5e-9 * count * (rows.matrix.nnz / rows.count) ** 2
    else:  # the Gram matrix of sparse rows costs little more than its own entries
        products = side * side * (1e-8 if rows.is_sparse and count < rows.size else 1e-11 * length)
    return products + side * side * (7e-9 + 1.7e-12 * side) if side <= LARGEST_FACTOR else math.inf


class RidgeSolver:
    """It keeps its last large factor, because the last rounds of Newton's method all have the same matrix."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._last: Regression | None = None

    def solve(self, members: WorkingSet, system: System) -> tuple[Floats, Floats | None]:
        rows, (free, weights, targets, gradient, ridge, _, is_rough) = members.whole, system
        if not len(free):
            return gradient / ridge, None
        if not is_factorised(rows, len(free)):
            return _by_gradients(members, system, self._clock), None
        if self._last and self._last.is_for(members, system):
            return self._last.solve(targets, gradient)
        self._last = None  # to free its memory
        self._clock.work += factor_seconds(rows, len(free))
        # A well-conditioned step from a sample is rough anyway, so float32 does as well in half the time.
        curvature = float(weights.sum() * (rows.sizes @ rows.sizes)) if is_rough else math.inf
        precision = np.float32 if curvature * np.finfo(np.float32).eps < ridge[: rows.width].min() else np.float64
        regression = Regression(members, free, weights, ridge, self._clock, precision, is_once=True)
        if min(len(free), rows.size) > SMALL_FACTOR:
            self._last = regression
        return regression.solve(targets, gradient)


class Regression:
    """A factorised system, to be solved for any targets and gradient."""

    def __init__(
        self,
        members: WorkingSet,
        free: Indices,
        weights: Floats,
        ridge: Floats,
        clock: Clock,
        precision: type[np.floating],
        *,
        is_once: bool = False,
    ) -> None:
        """Only the columns' Gram matrix takes the `precision`. With `is_once`, a small system is not factorised yet."""
        self._rows, self._free, self.weights, self._ridge = members.constraints, free, weights, ridge
        self._chosen = self._rows.select(free) if len(free) < self._rows.size else None
        if self._chosen is None:
            matrix = _column_matrix(self._rows, free, weights, ridge, clock, precision)
        else:
            matrix = _row_matrix(members, self._chosen, free, weights, ridge)
        self._solve = definite_solver(matrix, clock.check, is_once=is_once)

    def is_for(self, members: WorkingSet, system: System) -> bool:
        own, wanted = (self._free, self.weights, self._ridge), (system.free, system.weights, system.ridge)
        return members.constraints is self._rows and all(map(np.array_equal, own, wanted))

    def solve(self, targets: Floats, gradient: Floats) -> tuple[Floats, Floats | None]:
        if self._chosen is not None:  # by the Woodbury identity, with one change of multiplier for each row
            change = self._solve(targets - self._chosen.scores(gradient / self._ridge))
            return (gradient + self._chosen.combine(change)) / self._ridge, change
        if targets.any():
            multipliers = np.zeros(self._rows.count)
            multipliers[self._free] = self.weights * targets
            gradient = gradient + self._rows.combine(multipliers)
        return self._solve(gradient), None


class OrthogonalRegression(Regression):
    """On all rows, by QR. It takes a few times as long as the columns' Gram matrix, and loses half as many digits."""

    def __init__(self, rows: Constraints, weights: Floats, ridge: Floats, clock: Clock) -> None:
        from scipy.linalg import cho_solve

        self._rows, self._free, self.weights, self._ridge = rows, np.arange(rows.count), weights, ridge
        triangle = np.diag(np.sqrt(ridge))
        for part in blocks(rows.count, rows.size, max(4 * BLOCK_ENTRIES, 8 * rows.size**2)):
            clock.check()
            block = rows.select(self._free[part]).dense() * np.sqrt(weights[part, None])
            triangle = np.asarray(np.linalg.qr(np.vstack([block, triangle]), mode="r"))
        if rows.classes > 1:  # only rounding would resist the directions that move no score, and no step needs them
            lengths = np.abs(triangle).max(axis=0).reshape(-1, rows.classes).max(axis=1)
            shared = np.diag(lengths).repeat(rows.classes, axis=1)
            triangle = np.asarray(np.linalg.qr(np.vstack([shared, triangle]), mode="r"))
        self._chosen, self._solve = None, partial(cho_solve, (triangle, False), check_finite=False)


def _is_csr(rows: Constraints) -> bool:
    """Whether products are taken from the rows' few entries. With few columns, dense blocks are quicker."""
    return rows.is_sparse and rows.has_matrix and rows.size > SMALL_SPARSE_FACTOR


def _row_matrix(members: WorkingSet, chosen: Constraints, free: Indices, weights: Floats, ridge: Floats) -> Floats:
    """Z·diag(ridge)⁻¹·Zᵀ + W⁻¹."""
    light = ridge[: chosen.width] == 1
    matrix = members.gram(light, free)
    if len(others := np.flatnonzero(np.append(~light, [True] * chosen.intercepts))):
        columns = chosen.dense(others)
        for part in blocks(len(free), len(free), COPIED_ENTRIES // 16):
            matrix[part] += np.dot(columns[part] / ridge[others], columns.T)
    matrix.flat[:: len(free) + 1] += 1 / weights
    return matrix


def _column_matrix(
    rows: Constraints, free: Indices, weights: Floats, ridge: Floats, clock: Clock, precision: type[np.floating]
) -> Matrix:
    """diag(ridge) + Zᵀ·W·Z."""
    # Several intercepts can all rise together without moving a score. Next to nothing resists that, so the matrix
    # would not survive rounding, least of all float32's. No gradient points that way, so it can be given curvature.
    roots, precision = np.sqrt(weights), np.float64 if rows.intercepts > 1 else precision
    if _is_csr(rows):
        matrix = inner_products(rows.select(free).weighted_columns(roots).astype(precision))
    else:
        matrix = np.zeros((rows.size, rows.size), precision)
        for part in blocks(len(free), rows.size, max(COPIED_ENTRIES // 4, SMALL_FACTOR * rows.size)):
            clock.check()
            block = rows.select(free[part]).dense()
            block *= roots[part, None]
            matrix += inner_products(block.astype(precision, copy=False).T)
    matrix.flat[:: rows.size + 1] += ridge
    if rows.intercepts > 1:
        matrix[rows.width :, rows.width :] += float(weights.mean())
    return matrix


def _by_gradients(members: WorkingSet, system: System, clock: Clock) -> Floats:
    """They stop once they have cost as much as a factorisation would, and later systems of this size get one."""
    free, weights, targets, gradient, ridge, accuracy, _ = system
    rows = members.constraints if len(free) == len(members) else members.constraints.select(free)
    entries = rows.matrix.nnz if _is_csr(rows) else len(free) * rows.row_entries / 4
    seconds, deadline = 3e-5 + 1.5e-9 * (entries + 4 * rows.size), clock.work + factor_seconds(rows, len(free))

    def product(u: Floats) -> Floats:
        clock.check()
        clock.work += seconds
        return ridge * u + rows.combine(weights * rows.scores(u))

    # Only the largest columns are scaled down. Scaling all would spread out the many eigenvalues that are 1.
    curvature = float(weights.sum()) * members.whole.sizes**2
    large = np.quantile(curvature[: rows.width] / ridge[: rows.width], 0.9, method="lower")
    diagonal = np.maximum(ridge, curvature / (1 + large))
    # Exact arithmetic would need only as many steps as there are unknowns.
    most = 1 + int(min((deadline - clock.work) / seconds, 2 * rows.size))
    step = conjugate_gradients(product, gradient + rows.combine(weights * targets), diagonal, accuracy, most)
    if clock.work >= deadline:
        members.whole.largest_factor = min(5 * min(len(free), rows.size) // 4, LARGEST_FACTOR)
    return step
