"""Rows held in a NumPy array of any real type."""

import math
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.arithmetic import Floats, Indices
from hyperrefine.rows import blocks


class DenseRows:
    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array
        self._contiguous = array.flags.c_contiguous or array.flags.f_contiguous
        self.shape: tuple[int, int] = (array.shape[0], array.shape[1])

    @cached_property
    def magnitude(self) -> float:
        array = self._array
        if array.dtype.kind != "f":
            return 2.0 ** (8 * array.itemsize) if array.itemsize <= 2 else self._largest_entry()
        if self._contiguous and array.dtype in (np.float32, np.float64):
            # BLAS sums squares several times faster than NumPy finds a maximum.
            flat = array.ravel(order="K")
            with np.errstate(all="ignore"):
                squares = float(flat @ flat)
            if 1e-20 < squares < math.inf:
                return 2 * math.sqrt(squares)
        return self._largest_entry()

    def dot(self, v: Floats, origin: Floats | None = None) -> Floats:
        if origin is None and self._contiguous and self._array.dtype == np.float64:
            return self._array @ v
        products = np.empty(self.shape[:1] + v.shape[1:])
        parts = blocks(*self.shape)
        buffer = np.empty((parts[0].stop, self.shape[1]))
        for rows in parts:
            block = buffer[: rows.stop - rows.start]
            block[:] = self._array[rows]
            if origin is not None:
                block -= origin
            np.dot(block, v, out=products[rows])
        return products

    def take(self, indices: Indices) -> Floats:
        return np.ascontiguousarray(self._array[indices], dtype=np.float64)

    def _largest_entry(self) -> float:
        return float(np.maximum(float(self._array.max()), -float(self._array.min())))
