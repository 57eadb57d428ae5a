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

from hyperrefine.numerics.arithmetic import Floats, Indices, Matrix, as_dense, with_entries
from hyperrefine.numerics.linear import SMALL_SYSTEM, back_substitute, forward_substitute, solve_definite
from hyperrefine.rows import Rows, blocks
from hyperrefine.rows.sparse import SparseRows
from hyperrefine.solver.soft.gradients import by_gradients, excess

# Above this trace the identity is lost in a Gram matrix, and so are the small columns in that of the rows.
STIFF = 1e11
# A pivot under this share of its diagonal entry is mostly rounding.
LEAST_PIVOT = 1e-13
# Above this accuracy and below this trace, a step in float32 is as good.
ROUGH = 0.03
SINGLE_TRACE = 3e6
# The largest matrix that is factorised for a rough step or for sparse rows, and the largest of all.
ROUGH_FACTOR = 500
LARGEST_FACTOR = 6000
GATHERED_ENTRIES = 2**23
# The sizes of sparse columns are judged on this many rows.
SAMPLED_ROWS = 2000
# A column with this excess would drown the others in the rows' Gram matrix.
HEAVY = 1e4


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
    whole: Rows | Floats | None = None
    if rows.is_sparse:
        whole = rows if count == rows.shape[0] else rows.select(free)
    elif count * d <= GATHERED_ENTRIES or count < d:
        whole = rows.take(free)
    parts = blocks(count, d, GATHERED_ENTRIES)
    total, mean, level = float(weights.sum()), np.zeros(d), 0.0
    if tilt is not None:
        if whole is None:
            mean = sum((weights[part] @ rows.take(free[part]) for part in parts), mean) / total
        else:
            mean = (weights @ whole if isinstance(whole, np.ndarray) else whole.weighted_sum(weights)) / total
        level = float(weights @ targets) / total
        pull = pull - tilt * mean
    scaling = _Scaling(np.sqrt(weights), mean, None if system.ridge is None else system.ridge**-0.5)
    units = 1.0 if scaling.units is None else scaling.units
    residual, pull = scaling.roots * (targets - level), pull * units

    def pieces() -> Iterator[Floats]:
        return (scaling.applied(rows.take(free[part]), part) for part in parts)

    if isinstance(whole, SparseRows):
        u = _sparse(whole, scaling, residual, pull, system)
    elif isinstance(whole, np.ndarray):
        u = _dense(scaling.applied(whole), residual, pull, system)
    else:
        u = _solve_normal(pieces, sum((residual[p] @ A for p, A in zip(parts, pieces(), strict=True)), pull), system)
    dw = u * units
    return dw, 0.0 if tilt is None else level + tilt / total - float(mean @ dw)


def _dense(A: Floats, residual: Floats, pull: Floats, system: System) -> Floats:
    count, d = A.shape
    if min(count, d) > LARGEST_FACTOR:
        return by_gradients(lambda v: (A @ v) @ A, pull + residual @ A, system.accuracy, np.einsum("ij,ij->j", A, A))
    trace = float(np.vdot(A, A))
    is_rough = system.accuracy > ROUGH and A.size > 2**17 and trace < SINGLE_TRACE
    short: Matrix = A.astype(np.float32) if is_rough else A
    if is_rough and min(count, d) > ROUGH_FACTOR:
        shift = np.float64(1 + system.padding * trace / d)
        left = (pull + residual @ A) / shift
        return by_gradients(lambda v: (short @ v.astype(np.float32)) @ short / shift, left, system.accuracy)
    if count >= d or (trace > STIFF and d <= min(3 * count + SMALL_SYSTEM, LARGEST_FACTOR)):
        return _solve_normal(lambda: [short], pull + residual @ A, system)
    if trace > SINGLE_TRACE and (heavy := np.flatnonzero(excess(np.einsum("ij,ij->j", A, A)) > HEAVY)).size:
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


def _sparse(rows: SparseRows, scaling: _Scaling, residual: Floats, pull: Floats, system: System) -> Floats:
    """A is formed only if the columns that these rows use make a small matrix."""
    (count, d), (roots, mean, _) = rows.shape, scaling
    units, weights = np.ones(d) if scaling.units is None else scaling.units, roots**2
    if d <= ROUGH_FACTOR or rows.matrix.nnz <= 2**18:
        used = np.flatnonzero(rows.column_entries)
        if count * len(used) <= (GATHERED_ENTRIES if len(used) <= ROUGH_FACTOR else 2**20):
            u, A = pull.copy(), _Scaling(roots, mean[used], units[used]).applied(as_dense(rows.matrix[:, used]))
            u[used] = _dense(A, residual, pull[used], system) if len(used) else 0.0
            return u

    def transposed(a: Floats) -> Floats:
        return units * (rows.weighted_sum(a) - mean * float(a.sum()))

    def product(u: Floats) -> Floats:
        v = units * u
        return transposed(weights * (rows.dot(v) - float(mean @ v)))

    stride = max(count // SAMPLED_ROWS, 1)
    some = rows.matrix[::stride]
    squares = weights[::stride] @ with_entries(some, some.data**2) - weights[::stride].sum() * mean**2
    diagonal = stride * np.maximum(squares, 0.0) * units**2
    return by_gradients(product, pull + transposed(roots * residual), system.accuracy, diagonal)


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
            return solve_definite(matrix, vector, LEAST_PIVOT)
    upper = math.sqrt(shift) * np.eye(size)
    for piece in pieces():
        upper = np.asarray(np.linalg.qr(np.vstack([piece, upper]), mode="r"))
    return back_substitute(upper.T, forward_substitute(upper.T, vector))
