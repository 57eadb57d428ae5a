"""The Cholesky factor of a large matrix, in place and on the library's threads.

LAPACK would do this in one call, on the one thread that BLAS is held at, and could not be stopped. Here each strip of
rows first takes off its products with the strips above it, which is nearly all the work, and is then solved against
its own diagonal block.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Matrix
from hyperrefine.numerics.threads import at_once, limit_new_blas, runs

# Products run at full speed from this height. A taller strip would leave more of the work to triangular solves.
STRIP = 192


class Cholesky:
    """UᵀU for a positive definite matrix in float32 or float64, of which only the upper triangle is read."""

    def __init__(self, matrix: Matrix, between_strips: Callable[[], None]) -> None:
        """U overwrites the matrix. It raises LinAlgError if rounding has made the matrix indefinite."""
        from scipy.linalg import get_blas_funcs

        limit_new_blas()
        self._upper, size = matrix, len(matrix)
        self._solve_block, self._solve_vector = get_blas_funcs(("trsm", "trsv"), dtype=matrix.dtype)
        self._strips = [slice(first, min(first + STRIP, size)) for first in range(0, size, STRIP)]
        self._corners: list[Matrix] = []  # the diagonal blocks of Uᵀ, in BLAS's order
        for strip in self._strips:
            between_strips()
            above = matrix[: strip.start, strip]
            self._corners.append(_corner(matrix[strip, strip], above.T @ above))
            rest = size - strip.stop
            at_once(partial(self._eliminate, strip), runs(rest, rest * strip.stop * STRIP // 16) if rest else [])

    def _eliminate(self, strip: slice, run: slice) -> None:
        upper, columns = self._upper, slice(strip.stop + run.start, strip.stop + run.stop)
        block = upper[: strip.start, strip].T @ upper[: strip.start, columns]
        np.subtract(upper[strip, columns], block, out=block)
        solved = self._solve_block(1.0, self._corners[-1], block.T, side=1, lower=1, trans_a=1, overwrite_b=1)
        upper[strip, columns] = solved.T

    def solve(self, vector: Floats) -> Floats:
        upper, x = self._upper, vector.astype(self._upper.dtype)
        for strip, corner in zip(self._strips, self._corners, strict=True):
            x[strip] = self._solve_vector(corner, x[strip], lower=1)
            x[strip.stop :] -= x[strip] @ upper[strip, strip.stop :]
        for strip, corner in zip(self._strips[::-1], self._corners[::-1], strict=True):
            x[strip] -= upper[strip, strip.stop :] @ x[strip.stop :]
            x[strip] = self._solve_vector(corner, x[strip], lower=1, trans=1)
        return x.astype(np.float64, copy=False)


def _corner(block: Matrix, taken: Matrix) -> Matrix:
    """The lower factor of block − taken. Where rounding has made that indefinite, its diagonal is raised a little."""
    left, shift = (block - taken).T, np.finfo(block.dtype).eps * np.diag(block.diagonal())
    for factor in 8.0 ** np.arange(1, 6) if np.isfinite(left.diagonal()).all() else ():
        with suppress(np.linalg.LinAlgError):
            return np.asfortranarray(np.linalg.cholesky(left + float(factor) * shift))
    raise np.linalg.LinAlgError("the matrix is not finite and positive definite")
