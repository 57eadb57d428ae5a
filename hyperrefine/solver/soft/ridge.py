"""The linear system of a Newton step, which is a ridge regression on the free rows.

It minimises ½‖dw − pull‖² − tilt·db + ½Σ weight·(target − x·dw − db)². Centring the rows on their weighted
mean removes db. What is left is solved through the rows' Gram matrix, through the features', or by conjugate
gradients, whichever costs least.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hyperrefine.arithmetic import Floats, Indices, Matrix, as_dense, with_entries
from hyperrefine.rows import Rows, blocks
from hyperrefine.solver.linear import solve_definite

# Added to each diagonal entry as a share of it, so that rounding cannot make the matrix indefinite.
DAMPING = 1e-14
# Above this trace the identity is lost in the rows' Gram matrix, and small columns with it.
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
    accuracy: float  # the share of the residual that an inexact solve may leave
    padding: float = 0.0  # extra ridge, as a share of the mean diagonal entry, for rows that are only a sample


def solve(system: System) -> tuple[Floats, float]:
    """dw and db."""
    rows, free, weights, targets, pull, tilt = system[:6]
    count, d = len(free), rows.shape[1]
    whole = rows.take(free) if count * rows.row_entries <= GATHERED_ENTRIES or count < d or rows.is_sparse else None
    total = float(weights.sum())
    mean, level = np.zeros(d), 0.0
    if tilt is not None:
        parts = [slice(None)] if whole is not None else blocks(count, d, GATHERED_ENTRIES)
        mean = sum((weights[p] @ (rows.take(free[p]) if whole is None else whole) for p in parts), mean) / total
        level = float(weights @ targets) / total
        pull = pull - tilt * mean
    roots = np.sqrt(weights)
    residual = roots * (targets - level)
    if whole is None:
        dw = _in_parts(system, mean, roots, residual, pull)
    elif rows.is_sparse:
        dw = _sparse(system, whole, mean, roots, residual, pull)
    else:
        dw = _dense(system, _centred(whole, mean, roots), residual, pull)
    return dw, 0.0 if tilt is None else level + tilt / total - float(mean @ dw)


def _centred(points: Floats, mean: Floats, roots: Floats) -> Floats:
    points -= mean
    points *= roots[:, None]
    return points


def _dense(system: System, A: Floats, residual: Floats, pull: Floats) -> Floats:
    """Solve (I + AᵀA)·dw = pull + Aᵀ·residual."""
    count, d = A.shape
    trace = float(np.vdot(A, A))
    if min(count, d) > LARGEST_FACTOR:
        return _by_gradients(lambda v: A @ v, lambda a: a @ A, residual, pull, system.accuracy, by_rows=count < d)
    if count < d and (trace < STIFF or d > LARGEST_FACTOR // 3):
        return pull + _solve_shifted(A @ A.T, residual - A @ pull) @ A
    short = A.astype(np.float32) if trace < SINGLE_TRACE and system.accuracy > 1e-3 and A.size > 2**18 else A
    matrix = (short.T @ short).astype(np.float64, copy=False)
    return _solve_shifted(matrix, pull + residual @ A, system.padding)


def _in_parts(system: System, mean: Floats, roots: Floats, residual: Floats, pull: Floats) -> Floats:
    """The same for more rows than are gathered at once."""
    matrix, d = np.zeros((len(mean), len(mean))), len(mean)
    for part in blocks(len(roots), d, GATHERED_ENTRIES):
        A = _centred(system.rows.take(system.free[part]), mean, roots[part])
        matrix += A.T @ A
        pull = pull + residual[part] @ A
    return _solve_shifted(matrix, pull, system.padding)


def _sparse(system: System, points: Matrix, mean: Floats, roots: Floats, residual: Floats, pull: Floats) -> Floats:
    """The same for A = roots·(points − mean), which is never formed unless it is small."""
    count, d = points.shape
    if count * d <= 2**20 or (d <= LARGEST_SPARSE_FACTOR and count * d <= GATHERED_ENTRIES):
        return _dense(system, _centred(as_dense(points), mean, roots), residual, pull)
    B = with_entries(points, points.data * roots.repeat(np.diff(points.indptr)))
    Bt = B.T

    def forward(v: Floats) -> Floats:
        return B @ v - roots * float(mean @ v)

    def backward(a: Floats) -> Floats:
        return Bt @ a - mean * float(roots @ a)

    if count <= LARGEST_SPARSE_FACTOR:
        along = np.outer(B @ mean - roots * (mean @ mean / 2), roots)
        return pull + backward(_solve_shifted(as_dense(B @ Bt) - along - along.T, residual - forward(pull)))
    return _by_gradients(forward, backward, residual, pull, system.accuracy, by_rows=count < d)


def _solve_shifted(matrix: Floats, vector: Floats, padding: float = 0.0) -> Floats:
    """(I + matrix)⁻¹·vector, with more damping for as long as rounding leaves the matrix indefinite."""
    diagonal, damping = matrix.diagonal().copy(), DAMPING
    while True:
        matrix.flat[:: len(matrix) + 1] = diagonal * (1 + damping) + (1 + padding * diagonal.mean())
        try:
            return solve_definite(matrix, vector)
        except np.linalg.LinAlgError:
            if damping > 1:
                raise
            damping *= 30


def _by_gradients(
    forward: Callable[[Floats], Floats],
    backward: Callable[[Floats], Floats],
    residual: Floats,
    pull: Floats,
    accuracy: float,
    *,
    by_rows: bool,
) -> Floats:
    """Conjugate gradients on I + AᵀA, given the products with A and its transpose."""
    left = pull + backward(residual)
    dw, direction, square = np.zeros(len(left)), left.copy(), float(left @ left)
    goal = accuracy**2 * square
    for _ in range(MOST_ITERATIONS):
        if not goal < square < math.inf:
            break
        image = backward(forward(direction))
        image += direction
        step = square / float(direction @ image)
        dw += step * direction
        left -= step * image
        last, square = square, float(left @ left)
        direction *= square / last
        direction += left
    return dw
