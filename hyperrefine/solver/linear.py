"""What Newton steps share, with NumPy alone: importing SciPy costs more than most solves."""

import math

import numpy as np

from hyperrefine.arithmetic import Floats

# NumPy has no triangular solve. Up to this size its general solve is as quick as Cholesky and substitution.
SMALL_SYSTEM = 190
# Rows that a back substitution takes at a time.
STRIDE = 40


def solve_definite(matrix: Floats, vector: Floats, *, least_pivot: float) -> Floats:
    """Solve a positive definite system. A large one is refused if a pivot is under this share of its diagonal entry."""
    size = len(vector)
    if size <= SMALL_SYSTEM:
        return np.linalg.solve(matrix.T, vector).astype(np.float64, copy=False)
    bordered = np.empty((size + 1, size + 1))
    # Factoring the matrix with the vector as a border does the forward substitution too.
    bordered[:size, :size], bordered[size, size] = matrix, 1e300
    bordered[size, :size] = bordered[:size, size] = vector
    factor = np.linalg.cholesky(bordered.T).astype(np.float64, copy=False)
    if not (factor.diagonal()[:size] ** 2 > least_pivot * matrix.diagonal()).all():
        raise np.linalg.LinAlgError
    return back_substitute(factor[:size, :size], factor[size, :size].copy())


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


def back_substitute(lower: Floats, vector: Floats) -> Floats:
    """Solve lowerᵀ·x = vector, in place."""
    for end in range(len(vector), 0, -STRIDE):
        first = max(end - STRIDE, 0)
        vector[first:end] = np.linalg.solve(lower[first:end, first:end].T, vector[first:end])
        vector[:first] -= vector[first:end] @ lower[first:end, :first]
    return vector
