"""What Newton steps share, with NumPy alone: importing SciPy costs more than most solves."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.numerics.arithmetic import Floats

# NumPy has no triangular solve. Up to this size its general solve is as quick as Cholesky and substitution.
SMALL_SYSTEM = 150
# Rows that a substitution takes at a time.
STRIDE = 40
# Below this size a second thread gains Cholesky nothing, and on a busy machine it makes it fifty times slower.
THREADED_FACTOR = 1500


def cholesky(matrix: Floats, least_pivot: float = 0.0) -> Floats:
    """The lower factor. It raises LinAlgError at a pivot under `least_pivot` times its diagonal entry."""
    lower = np.linalg.cholesky(matrix.T).astype(np.float64, copy=False)  # LAPACK's own order copies faster
    if least_pivot and not (lower.diagonal() ** 2 > least_pivot * matrix.diagonal()).all():
        raise np.linalg.LinAlgError
    return lower


def solve_bordered(bordered: Floats, size: int, least_pivot: float = 0.0) -> Floats:
    """Solve the positive definite system in the first `size` rows and columns, for each row below them.

    Factoring the matrix with its right-hand sides as a border does their forward substitution too.
    """
    if size <= SMALL_SYSTEM:
        return np.linalg.solve(bordered[:size, :size].T, bordered[size:, :size].T).astype(np.float64, copy=False)
    bordered[:size, size:] = bordered[size:, :size].T
    bordered[size:, size:] = 1e300 * np.eye(len(bordered) - size)
    lower = cholesky(bordered, least_pivot)
    return back_substitute(lower[:size, :size], lower[size:, :size].T)


def solve_definite(matrix: NDArray[Any], vector: Floats, least_pivot: float = 0.0) -> Floats:
    """For one vector, or a column of each."""
    size, sides = len(matrix), vector.reshape(len(matrix), -1).T
    bordered = np.empty((size + len(sides),) * 2)
    bordered[:size, :size], bordered[size:, :size] = matrix, sides
    return solve_bordered(bordered, size, least_pivot).reshape(vector.shape)


def back_substitute(lower: Floats, vector: Floats) -> Floats:
    """Solve lowerᵀ·x = vector."""
    x = vector.copy()
    for end in range(len(x), 0, -STRIDE):
        first = max(end - STRIDE, 0)
        x[first:end] = np.linalg.solve(lower[first:end, first:end].T, x[first:end])
        x[:first] -= lower[first:end, :first].T @ x[first:end]
    return x


def forward_substitute(lower: Floats, vector: Floats) -> Floats:
    """Solve lower·x = vector."""
    return back_substitute(np.ascontiguousarray(lower.T[::-1, ::-1]), vector[::-1])[::-1]


def line_search(
    start: Floats, fall: Floats, slope: float, curvature: float, weights: Floats | None = None, cap: float = math.inf
) -> float:
    """The t ≥ 0 at which slope + curvature·t = Σ weight·fall·clip(start − t·fall, 0, cap), to about 1%."""
    weighted = fall if weights is None else weights * fall
    squares = weighted * fall
    low, high, t = 0.0, math.inf, 1.0
    for _ in range(60):
        raw = start - t * fall
        left = np.maximum(raw, 0.0)
        if cap < math.inf:
            np.minimum(left, cap, out=left)
        gradient = slope + curvature * t - float(left @ weighted)
        if gradient == 0:
            break
        low, high = (low, t) if gradient > 0 else (t, high)
        last, t = t, t - gradient / (curvature + float(squares @ (left == raw)) or 1e-300)
        if abs(t - last) <= 0.01 * last and low <= t <= high:
            break
        if not low < t < min(high, 1e3 * last):
            t = 2 * last if high == math.inf else (low + high) / 2 if low else high / 4
    return t
