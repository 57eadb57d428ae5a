"""Rows held in a NumPy array of any real type."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.numerics.threads import at_once, runs
from hyperrefine.rows import BLOCK_ENTRIES, Merge, T, blocks, scans


class DenseRows:
    is_sparse = False

    def __init__(self, array: NDArray[Any]) -> None:
        self.matrix = array
        self._contiguous = array.flags.c_contiguous or array.flags.f_contiguous
        self.is_ready = self._contiguous and array.dtype == np.float64  # for BLAS, as it is
        self.shape: tuple[int, int] = (array.shape[0], array.shape[1])
        self.row_entries = self.shape[1]

    @cached_property
    def magnitude(self) -> float:
        array = self.matrix
        if array.dtype.kind != "f" and array.itemsize <= 2:
            return 2.0 ** (8 * array.itemsize) * math.sqrt(array.size)
        if self._contiguous and array.dtype in (np.float32, np.float64):
            # BLAS sums squares several times faster than NumPy finds a maximum. A long float32 sum would stall.
            flat = array.ravel(order="K")
            parts = runs(len(flat), len(flat)) if self.is_ready else blocks(len(flat), 1, 2**19)
            with np.errstate(all="ignore"):
                squares = sum(at_once(lambda part: float(np.dot(flat[part], flat[part])), parts))
            if 1e-20 < squares < math.inf:
                return 1.05 * math.sqrt(squares)
        return float(np.maximum(float(array.max()), -float(array.min()))) * math.sqrt(array.size)

    def dot(self, v: Floats, origin: Floats | None = None) -> Floats:
        if origin is None and self.is_ready and self.matrix.size <= BLOCK_ENTRIES:
            return self.matrix @ v
        products = np.empty(self.shape[:1] + v.shape[1:])
        is_compiled = origin is None and v.ndim == 1 and scans.can_multiply(self.matrix, is_transposed=False)

        def multiply(run: slice) -> None:
            if is_compiled:
                scans.multiply(self.matrix, run, v, products[run], is_transposed=False)
                return
            for rows, block in self._blocks(origin, run):
                np.matmul(block, v, out=products[rows])

        at_once(multiply, runs(self.shape[0], self.matrix.size))
        return products

    def weighted_sum(self, weights: Floats, origin: Floats | None = None) -> Floats:
        if origin is None and self.is_ready and self.matrix.size <= BLOCK_ENTRIES:
            return weights @ self.matrix
        is_compiled = origin is None and weights.ndim == 1 and scans.can_multiply(self.matrix, is_transposed=True)

        def add_up(run: slice) -> Floats:
            if is_compiled:
                return scans.multiply(self.matrix, run, weights[run], np.empty(self.shape[1]), is_transposed=True)
            return reduce(np.add, (weights[rows] @ block for rows, block in self._blocks(origin, run)))

        return reduce(np.add, at_once(add_up, runs(self.shape[0], self.matrix.size)))

    def reduce(self, visit: Callable[..., T], merge: Merge[T], *columns: Any) -> T:
        def visit_run(run: slice) -> T:
            return visit(DenseRows(self.matrix[run]), run.start, *(np.asarray(column[run]) for column in columns))

        if self.shape[0] <= BLOCK_ENTRIES:
            return visit(self, 0, *map(np.asarray, columns))
        return reduce(merge, at_once(visit_run, blocks(self.shape[0], 1)))

    def deviations(self, weights: Floats, origin: Floats) -> Floats:
        total = np.zeros(self.shape[1])
        for rows, block in self._blocks(origin, slice(0, self.shape[0])):
            unit = np.abs(block, out=block).max(axis=0) + 1e-300  # keeps the squares in range
            block /= unit
            total = np.hypot(total, unit * np.sqrt(weights[rows] @ np.square(block, out=block)))
        return total

    def take(self, indices: Indices) -> Floats:
        return np.ascontiguousarray(self._rows(indices), dtype=np.float64)

    def select(self, indices: Indices) -> "DenseRows":
        return DenseRows(self._rows(indices))

    def _rows(self, indices: Indices) -> NDArray[Any]:
        # `take` is the faster on short rows, but would first copy an array in any other order.
        return self.matrix.take(indices, axis=0) if self.matrix.flags.c_contiguous else self.matrix[indices]

    def _blocks(self, origin: Floats | None, run: slice) -> Iterator[tuple[slice, Floats]]:
        """A run of rows in float64, less the origin, block by block in a buffer that the next block overwrites."""
        if origin is None and self.is_ready:
            yield run, self.matrix[run]
            return
        parts = blocks(run.stop - run.start, self.shape[1])
        buffer = np.empty((parts[0].stop, self.shape[1]))
        for part in parts:
            rows, block = slice(run.start + part.start, run.start + part.stop), buffer[: part.stop - part.start]
            block[:] = self.matrix[rows]
            if origin is not None:
                block -= origin
            yield rows, block
