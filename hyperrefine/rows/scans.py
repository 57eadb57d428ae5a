"""Compiled products with dense rows of a narrower type than float64.

NumPy must first convert such rows. These kernels convert each entry as they multiply it, which is four or five times
faster. The arithmetic is in float64 all the same, and the certificates' error bounds hold for any order of summation.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.numerics import kernels
from hyperrefine.numerics.arithmetic import Floats
from hyperrefine.numerics.kernels import add, compiled, dot, read_only

# Adding up vectors that are shorter than this gains nothing from vector instructions, and is slower than NumPy.
SHORTEST_SUM = 32


def can_multiply(matrix: NDArray[Any], *, is_transposed: bool) -> bool:
    """Whether `multiply` is the faster way to X·v, or to Xᵀ·v."""
    dtype, is_by_rows = matrix.dtype, matrix.flags.c_contiguous
    is_known = dtype.isnative and matrix.flags.aligned and (dtype.kind in "biu" or dtype == np.float32)
    if not is_known or not (is_by_rows or matrix.flags.f_contiguous):
        return False
    return not (is_by_rows and is_transposed and matrix.shape[1] < SHORTEST_SUM) and kernels.repay()


def multiply(matrix: NDArray[Any], rows: slice, v: Floats, out: Floats, *, is_transposed: bool) -> Floats:
    """Write X[rows]·v, or X[rows]ᵀ·v, to `out` and return it."""
    is_by_rows = matrix.flags.c_contiguous
    lines, first = (matrix[rows], 0) if is_by_rows else (matrix.T, rows.start)
    lines = read_only(lines.view(np.uint8) if lines.dtype.kind == "b" else lines)
    kernel = _sum_of_lines if is_by_rows == is_transposed else _product_with_lines
    compiled(kernel)(lines, first, read_only(v.astype(np.float64, copy=False)), out)
    return out


def _product_with_lines(lines: NDArray[Any], first: int, v: Floats, out: Floats) -> None:
    for i in range(len(lines)):
        out[i] = dot(lines[i][first : first + len(v)], v)


def _sum_of_lines(lines: NDArray[Any], first: int, v: Floats, out: Floats) -> None:
    for j in range(len(out)):
        out[j] = 0.0
    for i in range(len(lines)):
        add(v[i], lines[i][first : first + len(out)], out)
