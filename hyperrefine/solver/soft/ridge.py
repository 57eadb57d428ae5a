"""The linear system of a Newton step, which is a ridge regression on the free rows.

It minimises ½Σ ridge·dw² − pull·dw − tilt·db + ½Σ weight·(target − x·dw − db)². Centring the rows on their
weighted mean removes db, and scaling them leaves (I + AᵀA)·u = pull + Aᵀ·residual. That is solved through the rows'
Gram matrix, through the features', or by conjugate gradients, whichever costs least.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from hyperrefine.arithmetic import Floats, Indices, Matrix, as_dense, with_entries
from hyperrefine.rows import Rows, blocks
from hyperrefine.solver.linear import SMALL_SYSTEM, solve_definite

# Above this trace the identity is lost in a Gram matrix, and so are the small columns in that of the rows.
STIFF = 1e11
# Above this accuracy and below this trace, a step in float32 is as good.
ROUGH = 0.03
SINGLE_TRACE = 3e6
# The largest matrix that is ever factorised, and the largest for sparse rows, whose products are cheap.
LARGEST_FACTOR = 6000
LARGEST_SPARSE_FACTOR = 500
GATHERED_ENTRIES = 2**23
MOST_ITERATIONS = 1000
# A column with this excess would drown the others in the rows' Gram matrix, and one with the next slows the gradients.
HEAVY = 1e4
PRECONDITIONED = 10.0

Product = Callable[[Floats], Floats]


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
    elif rows.is_sparse:
        u = _sparse(whole, scaling, residual, pull, system)
    else:
        u = _dense(scaling.applied(whole), residual, pull, system)
    dw = u * units
    return dw, 0.0 if tilt is None else level + tilt / total - float(mean @ dw)


def _dense(A: Floats, residual: Floats, pull: Floats, system: System) -> Floats:
    count, d = A.shape
    if min(count, d) > LARGEST_FACTOR:
        diagonal = np.einsum("ij,ij->j", A, A)
        return _by_gradients(lambda v: A @ v, lambda a: a @ A, diagonal, pull + residual @ A, system.accuracy)
    trace = float(np.vdot(A, A))
    is_rough = system.accuracy > ROUGH and A.size > 2**17 and trace < SINGLE_TRACE
    short: Matrix = A.astype(np.float32) if is_rough else A
    if count >= d or (trace > STIFF and d <= min(3 * count + SMALL_SYSTEM, LARGEST_FACTOR)):
        return _solve_normal(lambda: [short], pull + residual @ A, system)
    if trace > STIFF**0.5 and (heavy := np.flatnonzero(_excess(np.einsum("ij,ij->j", A, A)) > HEAVY)).size:
        return _with_heavy_columns(A, heavy, residual, pull, system)
    return pull + _solve_normal(lambda: [short.T], residual - A @ pull, system) @ A


def _with_heavy_columns(A: Floats, heavy: Indices, residual: Floats, pull: Floats, system: System) -> Floats:
    """The rows' Gram matrix is of the light columns alone, and the few heavy ones get a system of their own."""
    H = A[:, heavy]
    A[:, heavy] = 0.0
    solved = _solve_normal(lambda: [A.T], np.column_stack([residual - A @ pull, H]), system)
    matrix = np.eye(len(heavy)) + H.T @ solved[:, 1:]
    units = matrix.diagonal() ** -0.5
    own = units * np.linalg.lstsq(matrix * units * units[:, None], units * (pull[heavy] + solved[:, 0] @ H))[0]
    u = pull + (solved[:, 0] - solved[:, 1:] @ own) @ A
    u[heavy] = own
    return u


def _sparse(points: Matrix, scaling: _Scaling, residual: Floats, pull: Floats, system: System) -> Floats:
    """Unless its used columns make a small matrix, A is never formed: it is B − roots·mean for a sparse B."""
    roots, mean, units = scaling
    count = points.shape[0]
    squares = roots**2 @ with_entries(points, points.data**2)
    used = np.flatnonzero(squares > 0)
    if count * len(used) <= (GATHERED_ENTRIES if len(used) <= LARGEST_SPARSE_FACTOR else 2**20):
        u, narrow = pull.copy(), _Scaling(roots, mean[used], None if units is None else units[used])
        if len(used):
            u[used] = _dense(narrow.applied(as_dense(points[:, used])), residual, pull[used], system)
        return u
    diagonal = np.maximum(squares - float(roots @ roots) * mean**2, 0.0)
    entries = points.data * roots.repeat(np.diff(points.indptr))
    if units is not None:
        entries, mean, diagonal = entries * units[points.indices], mean * units, diagonal * units**2
    B = with_entries(points, entries)
    Bt = B.T

    def forward(v: Floats) -> Floats:
        return B @ v - roots * float(mean @ v)

    def backward(a: Floats) -> Floats:
        return Bt @ a - mean * float(roots @ a)

    return _by_gradients(forward, backward, diagonal, pull + backward(residual), system.accuracy)


def _excess(diagonal: Floats) -> Floats:
    """Each column's sum of squares over that of a large, but not outlying, column."""
    positive = diagonal[diagonal > 0]
    return diagonal / (1 + float(np.quantile(positive, 0.9, method="lower")) if len(positive) else 1.0)


def _solve_normal(pieces: Callable[[], Iterable[Floats]], vector: Floats, system: System) -> Floats:
    """(I + BᵀB)⁻¹·vector for the B that the pieces stack into. It takes QR where the Gram matrix loses too much."""
    size = len(vector)
    grams = (piece.T @ piece for piece in pieces())
    matrix = sum(grams, next(grams))
    trace = float(matrix.trace())
    shift = 1 + system.padding * trace / size
    matrix.flat[:: size + 1] += shift
    if trace < STIFF * shift or size > SMALL_SYSTEM:
        with suppress(np.linalg.LinAlgError):
            return solve_definite(matrix, vector, 1 / STIFF)
    upper = math.sqrt(shift) * np.eye(size)
    for piece in pieces():
        upper = np.asarray(np.linalg.qr(np.vstack([piece, upper]), mode="r"))
    # Given an upper triangle, a general solve exchanges no rows, and so is a back substitution.
    forward = np.linalg.solve(upper.T[::-1, ::-1], vector[::-1])[::-1]
    return np.linalg.solve(upper, forward).astype(np.float64, copy=False)


def _by_gradients(forward: Product, backward: Product, diagonal: Floats, left: Floats, accuracy: float) -> Floats:
    """Conjugate gradients on (I + AᵀA)·u = left, given the products with A and its transpose.

    Only the largest columns are scaled down. Scaling all would spread out the many eigenvalues that are 1.
    """
    scales = 1 / np.maximum(_excess(diagonal) / PRECONDITIONED, 1.0)
    u, direction = np.zeros(len(left)), scales * left
    square = float(left @ direction)
    goal = accuracy**2 * square
    for _ in range(MOST_ITERATIONS):
        if not goal < square < math.inf:
            break
        image = backward(forward(direction))
        image += direction
        step = square / float(direction @ image)
        u += step * direction
        left -= step * image
        scaled = scales * left
        last, square = square, float(left @ scaled)
        direction *= square / last
        direction += scaled
    return u
