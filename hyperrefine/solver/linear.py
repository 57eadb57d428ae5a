"""What Newton steps share, with NumPy alone: importing SciPy costs more than most solves."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.arithmetic import Floats, power_of_two

# Up to this size NumPy's general solve is the quickest.
SMALL_SYSTEM = 160
# Rows that a factorisation or a substitution takes at a time.
STRIDE = 40


class Factor:
    """UᵀU = matrix, in the matrix's own memory and precision.

    NumPy has no triangular solve, and its Cholesky makes three copies. By blocks, nearly all the work is in matrix
    products, which is twice as fast. It raises LinAlgError at a pivot under `least_pivot` times its diagonal entry.
    """

    def __init__(self, matrix: NDArray[Any], least_pivot: float = 0.0) -> None:
        self._upper, self._inverses = matrix, []
        self._spans = [slice(first, first + STRIDE) for first in range(0, len(matrix), STRIDE)]
        diagonal = matrix.diagonal().copy()
        for span in self._spans:
            first, panel = span.start, matrix[span, span.start :]
            panel = panel - matrix[:first, span].T @ matrix[:first, first:]
            corner = np.linalg.cholesky(panel[:, :STRIDE])
            self._inverses.append(inverse := np.linalg.inv(corner))
            matrix[span, span] = corner.T
            np.matmul(inverse, panel[:, STRIDE:], out=matrix[span, span.stop :])
        if not (matrix.diagonal() ** 2 > least_pivot * diagonal).all():
            raise np.linalg.LinAlgError

    def lower(self) -> Floats:
        return np.tril(self._upper.T)

    def forward(self, vector: Floats) -> Floats:
        """U⁻ᵀ·vector, for one vector or a column of each."""
        x = vector.astype(self._upper.dtype)
        for span, inverse in zip(self._spans, self._inverses, strict=True):
            x[span] = inverse @ (x[span] - self._upper[: span.start, span].T @ x[: span.start])
        return x

    def backward(self, vector: Floats) -> Floats:
        """U⁻¹·vector."""
        x = vector.astype(self._upper.dtype)
        for span, inverse in zip(self._spans[::-1], self._inverses[::-1], strict=True):
            x[span] = inverse.T @ (x[span] - self._upper[span, span.stop :] @ x[span.stop :])
        return x.astype(np.float64, copy=False)


def solve_definite(matrix: NDArray[Any], vector: Floats, least_pivot: float = 0.0) -> Floats:
    """Solve a positive definite system, and spoil the matrix."""
    if len(vector) <= SMALL_SYSTEM:
        return np.linalg.solve(matrix.T, vector).astype(np.float64, copy=False)
    factor = Factor(matrix, least_pivot)
    unit = power_of_two(float(np.abs(vector).max()))  # keeps it in the range of float32
    return unit * factor.backward(factor.forward(vector / unit))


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
