"""Rows held in a SciPy CSR array of float64 with no repeated entry."""

import math
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Indices, Mask, Matrix, norm, shifted, used_columns, with_entries
from hyperrefine.numerics.threads import at_once, runs
from hyperrefine.rows import Merge, T


class SparseRows:
    is_sparse = True

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.shape: tuple[int, int] = matrix.shape
        self.row_entries = max(int(np.diff(matrix.indptr).max(initial=0)), 1)

    @cached_property
    def magnitude(self) -> float:
        entries = self.matrix.data
        if not np.isfinite(entries).all():
            return math.nan
        return 1.05 * norm(entries) if len(entries) else 0.0

    @cached_property
    def column_entries(self) -> Indices:
        return np.bincount(self.matrix.indices, minlength=self.shape[1])

    @cached_property
    def column_squares(self) -> Floats:
        """The sum of the squares in each column."""
        return np.bincount(self.matrix.indices, self.matrix.data**2, self.shape[1]).astype(np.float64, copy=False)

    @cached_property
    def narrowed(self) -> "tuple[Indices | slice, SparseRows] | None":
        """The columns in use and the rows of those alone, or None where leaving out the others would gain nothing."""
        columns, matrix = used_columns(self.matrix)
        return None if matrix is self.matrix else (columns, SparseRows(matrix))

    @property
    def is_full(self) -> Mask:
        """The columns that every row stores. Only they can have an offset that is large beside their spread."""
        return self.column_entries == self.shape[0]

    def dot(self, v: Floats, origin: Floats | None = None) -> Floats:
        if origin is None:
            return np.concatenate(at_once(lambda run: run[1] @ v, self._runs))
        return shifted(self.matrix, origin * self.is_full) @ v - (origin * ~self.is_full) @ v

    def weighted_sum(self, weights: Floats, origin: Floats | None = None) -> Floats:
        if origin is None:
            return reduce(np.add, at_once(lambda run: run[2] @ weights[run[0]], self._runs))
        return weights @ shifted(self.matrix, origin * self.is_full) - origin * ~self.is_full * weights.sum()

    def deviations(self, weights: Floats, origin: Floats) -> Floats:
        columns = self.matrix.indices
        entries, unit = np.abs(self.matrix.data - origin[columns]), np.abs(origin) * ~self.is_full + 1e-300
        np.maximum.at(unit, columns, entries)  # keeps the squares in range
        stored = weights @ with_entries(self.matrix, (entries / unit[columns]) ** 2)
        absent = weights.sum() - weights @ with_entries(self.matrix, np.ones(len(columns)))
        return unit * np.sqrt(stored + np.maximum(absent, 0.0) * (origin * ~self.is_full / unit) ** 2)

    def reduce(self, visit: Callable[..., T], merge: Merge[T], *columns: Any) -> T:
        return visit(self, 0, *map(np.asarray, columns))  # a value a row is small beside the rows' own entries

    def take(self, indices: Indices) -> Matrix:
        return self.matrix[indices]

    def select(self, indices: Indices) -> "SparseRows":
        return SparseRows(self.matrix[indices])

    @cached_property
    def _runs(self) -> list[tuple[slice, Matrix, Matrix]]:
        """A run of rows for each thread, with its matrix and the transpose. Unlike slices, they share its memory."""
        matrix, (n, d), parts = self.matrix, self.shape, []
        for rows in runs(n, 4 * matrix.nnz):  # a sparse entry takes about four times as long as a dense one
            pointers = matrix.indptr[rows.start : rows.stop + 1]
            run, span = type(matrix)((len(pointers) - 1, d)), slice(pointers[0], pointers[-1])
            transposed = run.T
            for form in (run, transposed):
                form.data, form.indices, form.indptr = matrix.data[span], matrix.indices[span], pointers - pointers[0]
            parts.append((rows, run, transposed))
        return parts
