"""Rows held in a NumPy array of any real type."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.rows import blocks


class DenseRows:
    is_sparse = False

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array
        self._contiguous = array.flags.c_contiguous or array.flags.f_contiguous
        self._is_ready = self._contiguous and array.dtype == np.float64  # for BLAS, as it is
        self.shape: tuple[int, int] = (array.shape[0], array.shape[1])
        self.row_entries = self.shape[1]

    @cached_property
    def magnitude(self) -> float:
        array = self._array
        if array.dtype.kind != "f" and array.itemsize <= 2:
            return 2.0 ** (8 * array.itemsize) * math.sqrt(array.size)
        if self._contiguous and array.dtype in (np.float32, np.float64):
            # BLAS sums squares several times faster than NumPy finds a maximum. A long float32 sum would stall.
            flat = array.ravel(order="K")
            parts = [slice(None)] if self._is_ready else blocks(len(flat), 1, 2**19)
            with np.errstate(all="ignore"):
                squares = sum(float(flat[part] @ flat[part]) for part in parts)
            if 1e-20 < squares < math.inf:
                return 1.05 * math.sqrt(squares)
        return float(np.maximum(float(array.max()), -float(array.min()))) * math.sqrt(array.size)

    def dot(self, v: Floats, origin: Floats | None = None) -> Floats:
        if origin is None and self._is_ready:
            return self._array @ v
        products = np.empty(self.shape[:1] + v.shape[1:])
        for rows, block in self._blocks(origin):
            np.dot(block, v, out=products[rows])
        return products

    def weighted_sum(self, weights: Floats, origin: Floats | None = None) -> Floats:
        if origin is None and self._is_ready:
            return weights @ self._array
        total = np.zeros(self.shape[1])
        for rows, block in self._blocks(origin):
            total += weights[rows] @ block
        return total

    def deviations(self, weights: Floats, origin: Floats) -> Floats:
        total = np.zeros(self.shape[1])
        for rows, block in self._blocks(origin):
            unit = np.abs(block, out=block).max(axis=0) + 1e-300  # keeps the squares in range
            block /= unit
            total = np.hypot(total, unit * np.sqrt(weights[rows] @ np.square(block, out=block)))
        return total

    def gram(self) -> Floats:
        """X·Xᵀ."""
        parts = [slice(None)] if self._is_ready else blocks(self.shape[1], self.shape[0], 2**21)
        products = (part @ part.T for part in (self._array[:, p].astype(np.float64, copy=False) for p in parts))
        return sum(products, next(products))

    def take(self, indices: Indices) -> Floats:
        return np.ascontiguousarray(self._rows(indices), dtype=np.float64)

    def select(self, indices: Indices) -> "DenseRows":
        return DenseRows(self._rows(indices))

    def _rows(self, indices: Indices) -> NDArray[Any]:
        # `take` is the faster on short rows, but would first copy an array in any other order.
        return self._array.take(indices, axis=0) if self._array.flags.c_contiguous else self._array[indices]

    def _blocks(self, origin: Floats | None) -> Iterator[tuple[slice, Floats]]:
        """Each block in float64, less the origin, in a buffer that the next overwrites."""
        parts = blocks(*self.shape)
        buffer = np.empty((parts[0].stop, self.shape[1]))
        for rows in parts:
            block = buffer[: rows.stop - rows.start]
            block[:] = self._array[rows]
            if origin is not None:
                block -= origin
            yield rows, block
