"""Linear algebra with NumPy alone, because importing SciPy costs more than most solves."""

import math
from collections.abc import Callable
from functools import reduce

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Matrix
from hyperrefine.numerics.cholesky import Cholesky
from hyperrefine.numerics.threads import ENTRIES_PER_THREAD, at_once, runs

# NumPy has no triangular solve. Its general solve is as quick on a diagonal block of this size.
SOLVED_AT_ONCE = 48
# Up to this size NumPy's own factorisation takes milliseconds, so a quicker one would not repay importing SciPy.
SMALL_FACTOR = 1000
# A column of sparse rows is multiplied as a dense one if more than this share of the rows store it.
DENSE_SHARE = 0.03


def definite_solver(matrix: Matrix, check: Callable[[], None], *, is_once: bool) -> Callable[[Floats], Floats]:
    """A function that solves this positive definite system. The matrix is overwritten, and `check` is called often.

    It raises LinAlgError if rounding has made the matrix indefinite.
    """
    if is_once and len(matrix) <= SMALL_FACTOR:
        units = matrix.diagonal() ** -0.5
        matrix *= units
        matrix *= units[:, None]
        return lambda vector: units * solve_definite(matrix, units * vector)
    return Cholesky(matrix, check).solve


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
    """A·Bᵀ as a dense array, or A·Aᵀ at half the cost. A large product is shared among the threads."""
    if not isinstance(A, np.ndarray):
        return _sparse_products(A, A if B is None else B)
    # A product does about this many multiplications in the time that a scan takes for one entry.
    work = A.size * len(A if B is None else B) // 16
    if B is None:
        return reduce(np.add, at_once(lambda run: A[:, run] @ A[:, run].T, runs(A.shape[1], work // 2)))
    out = np.empty((len(A), len(B)), A.dtype)
    at_once(lambda run: np.matmul(A, B[run].T, out=out[:, run]), runs(len(B), work))
    return out


def _sparse_products(A: Matrix, B: Matrix) -> Matrix:
    """A column costs SciPy the square of its number of entries, so the few fullest, such as stop words, go to BLAS."""
    if A.shape[0] * B.shape[0] < ENTRIES_PER_THREAD // 16:
        return (A @ B.T).toarray()
    is_full = np.bincount(B.indices, minlength=B.shape[1]) > DENSE_SHARE * B.shape[0]
    left, right = A[:, is_full].toarray(), B[:, is_full].toarray().T
    A, B = A[:, ~is_full], B[:, ~is_full].T.tocsr()
    out = np.empty((A.shape[0], B.shape[1]), A.dtype)

    def fill(strip: slice) -> None:
        (A[strip] @ B).toarray(out=out[strip])
        if len(right):
            out[strip] += left[strip] @ right

    height = max(ENTRIES_PER_THREAD // max(out.shape[1], 1), 1)
    at_once(fill, [slice(first, first + height) for first in range(0, len(out), height)])
    return out


def conjugate_gradients(
    product: Callable[[Floats], Floats], residual: Floats, diagonal: Floats, accuracy: float, most: int
) -> Floats:
    """Solve product(u) = residual with a diagonal preconditioner, until that share of the residual is left."""
    u, direction = np.zeros(len(residual)), residual / diagonal
    square = float(residual @ direction)
    goal = accuracy**2 * square
    for _ in range(most):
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
