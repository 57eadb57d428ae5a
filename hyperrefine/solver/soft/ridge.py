"""The linear system of a Newton step, which is a ridge regression on the free rows.

It minimises ½Σ ridge·dw² − pull·dw − tilt·db + ½Σ weight·(target − x·dw − db)². Centring the rows on their
weighted mean removes db, and scaling them leaves (I + AᵀA)·u = pull + Aᵀ·residual. That is solved through the rows'
Gram matrix, through the features', or by conjugate gradients, whichever costs least.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from hyperrefine.arithmetic import Floats, Indices, Matrix, as_dense, with_entries
from hyperrefine.rows import Rows, blocks
from hyperrefine.solver.linear import SMALL_SYSTEM, back_substitute, solve_definite

# Above this trace the identity is lost in a Gram matrix, and so are the small columns in that of the rows.
STIFF = 1e11
# Below this trace a product in float32 is as good for a rough step.
SINGLE_TRACE = 3e6
# The largest matrix that is ever factorised, and the largest for sparse rows, whose products are cheap.
LARGEST_FACTOR = 6000
LARGEST_SPARSE_FACTOR = 500
GATHERED_ENTRIES = 2**23
MOST_ITERATIONS = 1000


class System(NamedTuple):
    rows: Rows
    free: Indices
    weights: Floats
    targets: Floats
    pull: Floats
    tilt: float | None  # None without an intercept
    ridge: Floats | None  # None where it is 1 throughout
    accuracy: float  # the share of the residual that an inexact solve may leave
    padding: float  # extra ridge, as a share of the mean diagonal entry, for rows that are only a sample


class _Scaling(NamedTuple):
    """A = roots·(points − mean)·units."""

    roots: Floats
    mean: Floats
    units: Floats | None

    def applied(self, points: Floats, part: slice = slice(None)) -> Floats:
        points -= self.mean
        points *= self.roots[part, None]
        if self.units is not None:
            points *= self.units
        return points


def solve(system: System) -> tuple[Floats, float]:
    """dw and db."""
    rows, free, weights, targets, pull, tilt = system[:6]
    count, d = len(free), rows.shape[1]
    whole = rows.take(free) if count * rows.row_entries <= GATHERED_ENTRIES or count < d or rows.is_sparse else None
    parts = [slice(None)] if whole is not None else blocks(count, d, GATHERED_ENTRIES)
    total, mean, level = float(weights.sum()), np.zeros(d), 0.0
    if tilt is not None:
        mean = sum((weights[p] @ (rows.take(free[p]) if whole is None else whole) for p in parts), mean) / total
        level = float(weights @ targets) / total
        pull = pull - tilt * mean
    scaling = _Scaling(np.sqrt(weights), mean, None if system.ridge is None else system.ridge**-0.5)
    units = 1.0 if scaling.units is None else scaling.units
    residual, pull = scaling.roots * (targets - level), pull * units

    def pieces() -> Iterator[Floats]:
        return (scaling.applied(rows.take(free[part]), part) for part in parts)

    if whole is None:
        pull = sum((residual[part] @ A for part, A in zip(parts, pieces(), strict=True)), pull)
        u = _solve_normal(pieces, pull, system)
    elif rows.is_sparse and count * d > (GATHERED_ENTRIES if d <= LARGEST_SPARSE_FACTOR else 2**20):
        u = _sparse(whole, scaling, residual, pull, system)
    else:
        u = _dense(scaling.applied(as_dense(whole)), residual, pull, system)
    dw = u * units
    return dw, 0.0 if tilt is None else level + tilt / total - float(mean @ dw)


def _dense(A: Floats, residual: Floats, pull: Floats, system: System) -> Floats:
    count, d = A.shape
    if min(count, d) > LARGEST_FACTOR:
        return _by_gradients(lambda v: A @ v, lambda a: a @ A, pull + residual @ A, system.accuracy)
    if count < d and (d > LARGEST_FACTOR // 3 or np.vdot(A, A) < STIFF):
        return pull + _solve_normal(lambda: [A.T], residual - A @ pull, system) @ A
    return _solve_normal(lambda: [A], pull + residual @ A, system)


def _sparse(points: Matrix, scaling: _Scaling, residual: Floats, pull: Floats, system: System) -> Floats:
    """A is never formed: it is B − roots·mean for a sparse B."""
    roots, mean, units = scaling
    entries = points.data * roots.repeat(np.diff(points.indptr))
    if units is not None:
        entries, mean = entries * units[points.indices], mean * units
    B = with_entries(points, entries)
    Bt = B.T

    def forward(v: Floats) -> Floats:
        return B @ v - roots * float(mean @ v)

    def backward(a: Floats) -> Floats:
        return Bt @ a - mean * float(roots @ a)

    if len(roots) <= LARGEST_SPARSE_FACTOR:
        along = np.outer(B @ mean - roots * (mean @ mean / 2), roots)
        matrix = as_dense(B @ Bt) - along - along.T
        matrix.flat[:: len(matrix) + 1] += 1 + 1e-14 * float(entries @ entries)
        return pull + backward(np.linalg.solve(matrix, residual - forward(pull)))
    return _by_gradients(forward, backward, pull + backward(residual), system.accuracy)


def _solve_normal(pieces: Callable[[], Iterable[Floats]], vector: Floats, system: System) -> Floats:
    """(I + BᵀB)⁻¹·vector for the B that the pieces stack into. It takes QR where the Gram matrix loses too much."""
    size = len(vector)
    grams = (_gram(piece, system.accuracy) for piece in pieces())
    matrix = sum(grams, next(grams))
    trace = float(matrix.trace())
    shift = 1 + system.padding * trace / size
    matrix.flat[:: size + 1] += shift
    if trace < STIFF * shift or size > SMALL_SYSTEM:
        try:
            return solve_definite(matrix, vector, least_pivot=1 / STIFF)
        except np.linalg.LinAlgError:
            pass
    upper = math.sqrt(shift) * np.eye(size)
    for piece in pieces():
        upper = np.asarray(np.linalg.qr(np.vstack([piece, upper]), mode="r"))
    forward = back_substitute(upper[::-1, ::-1], vector[::-1].copy())[::-1]
    return back_substitute(upper.T, forward.copy())


def _gram(B: Floats, accuracy: float) -> Floats:
    if accuracy > 0.03 and B.size > 2**18 and np.vdot(B, B) < SINGLE_TRACE:
        single = B.astype(np.float32)
        return (single.T @ single).astype(np.float64)
    return B.T @ B


def _by_gradients(
    forward: Callable[[Floats], Floats], backward: Callable[[Floats], Floats], left: Floats, accuracy: float
) -> Floats:
    """Conjugate gradients on (I + AᵀA)·u = left, given the products with A and its transpose."""
    u, direction, square = np.zeros(len(left)), left.copy(), float(left @ left)
    goal = accuracy**2 * square
    for _ in range(MOST_ITERATIONS):
        if not goal < square < math.inf:
            break
        image = backward(forward(direction))
        image += direction
        step = square / float(direction @ image)
        u += step * direction
        left -= step * image
        last, square = square, float(left @ left)
        direction *= square / last
        direction += left
    return u
