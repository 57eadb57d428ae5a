"""Linear algebra with NumPy alone, because importing SciPy costs more than most solves."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Matrix
from hyperrefine.numerics.threads import at_once, runs

# NumPy has no triangular solve. Its general solve is as quick on a diagonal block of this size.
SOLVED_AT_ONCE = 48


def solve_definite(matrix: Matrix, vector: Floats) -> Floats:
    """Solve a positive definite system. It raises LinAlgError if rounding has made the matrix indefinite."""
    size = len(vector)
    if size <= 2 * SOLVED_AT_ONCE:
        return np.linalg.solve(matrix, vector).astype(np.float64, copy=False)
    # With the right-hand side as a border, the factorisation does the forward substitution too.
    bordered = np.empty((size + 1, size + 1))
    bordered[:size, :size], bordered[size, :size], bordered[:size, size] = matrix, vector, vector
    bordered[size, size] = 1e300
    lower = np.linalg.cholesky(bordered.T)  # LAPACK's own order copies faster
    x = lower[size, :size].astype(np.float64)
    for end in range(size, 0, -SOLVED_AT_ONCE):
        first = max(end - SOLVED_AT_ONCE, 0)
        x[first:end] = np.linalg.solve(lower[first:end, first:end].T, x[first:end])
        x[:first] -= lower[first:end, :first].T @ x[first:end]
    return x


def inner_products(A: Matrix, B: Matrix | None = None) -> Matrix:
    """A·Bᵀ of dense arrays, or A·Aᵀ at half the cost. A large product is shared among the threads."""
    # A product does about this many multiplications in the time that a scan takes for one entry.
    work = A.size * len(A if B is None else B) // 16
    if B is None:
        return reduce(np.add, at_once(lambda run: A[:, run] @ A[:, run].T, runs(A.shape[1], work // 2)))
    out = np.empty((len(A), len(B)), A.dtype)
    at_once(lambda run: np.matmul(A, B[run].T, out=out[:, run]), runs(len(B), work))
    return out


def conjugate_gradients(
    product: Callable[[Floats], Floats], residual: Floats, diagonal: Floats, accuracy: float
) -> Floats:
    """Solve product(u) = residual with a diagonal preconditioner, until that share of the residual is left."""
    u, direction = np.zeros(len(residual)), residual / diagonal
    square = float(residual @ direction)
    goal = accuracy**2 * square
    for _ in range(len(residual)):  # exact arithmetic would need no more
        if not goal < square < math.inf:
            break
        image = product(direction)
        step = square / (float(direction @ image) or math.inf)
        u += step * direction
        residual = residual - step * image
        scaled = residual / diagonal
        last, square = square, float(residual @ scaled)
        direction *= square / last
        direction += scaled
    return u
