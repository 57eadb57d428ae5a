"""Validation at the door: arrays in, a frozen problem that inner code trusts out."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperrefine.arithmetic import Floats, Indices, Mask
from hyperrefine.errors import InputError
from hyperrefine.labels import Label, Labels, as_labels, choose_classes, refuse_masked
from hyperrefine.rows import Rows
from hyperrefine.rows.dense import DenseRows

# Beyond this or its reciprocal, sums of entries or the entries of w fall out of float64's range.
LARGEST_ENTRY = 1e290


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows of two classes. An *index* counts these rows; a *row number* counts all the input's rows."""

    rows: Rows
    y: Floats  # ±1 for each index
    labels: Labels
    input_shape: tuple[int, int]
    selection: Indices | None  # the row number of each index, or None where they are the same

    @classmethod
    def from_arrays(cls, X: ArrayLike, y: ArrayLike, classes: Sequence[Label] | None = None) -> "Problem":
        """Check X (n, ...) and y (n,), flatten each row, and keep the rows of the two classes."""
        matrix, labels = as_matrix(X), as_labels(y)
        input_shape = (matrix.shape[0], matrix.shape[1])
        if len(labels) != len(matrix):
            raise InputError(f"there are {len(matrix):,} rows of features but {len(labels):,} labels")
        chosen = choose_classes(labels, classes)
        positive = labels == chosen.positive
        selection = None
        if classes is not None and not (used := positive | (labels == chosen.negative)).all():
            selection = np.flatnonzero(used)
            matrix, positive = matrix[selection], positive[selection]
        problem = cls(DenseRows(matrix), 2.0 * positive - 1.0, chosen, input_shape, selection)
        if not problem.rows.magnitude <= LARGEST_ENTRY:
            raise _unusable_entry(problem, matrix)
        if 0 < problem.rows.magnitude < 1 / LARGEST_ENTRY:
            raise InputError(f"every feature is below {1 / LARGEST_ENTRY:g} in size, so w would overflow; rescale them")
        return problem

    def row_numbers(self, indices: Indices) -> Indices:
        return indices if self.selection is None else self.selection[indices]

    def locate(self, row_numbers: Indices) -> tuple[Indices, Mask]:
        """The index of each row number, and which of them are rows of this problem at all."""
        if self.selection is None:
            return row_numbers, (row_numbers >= 0) & (row_numbers < len(self.y))
        indices = np.minimum(np.searchsorted(self.selection, row_numbers), len(self.y) - 1)
        return indices, self.selection[indices] == row_numbers


def as_matrix(X: ArrayLike) -> NDArray[Any]:
    """X as a real (n, d) array, not copied where it already is one."""
    if hasattr(X, "tocsr"):
        raise InputError("sparse matrices are not supported; pass X.toarray()")
    refuse_masked(X, "features")
    try:
        matrix = np.asarray(X)
        if matrix.dtype.kind == "O":
            matrix = matrix.astype(np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"the features must be rows of numbers, all of one length: {error}") from None
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"the features must be real numbers, not {matrix.dtype}")
    if matrix.ndim < 2 or matrix.size == 0:
        raise InputError(f"the features must have shape (rows, features), but have shape {matrix.shape}")
    return matrix.reshape(len(matrix), math.prod(matrix.shape[1:]))


def _unusable_entry(problem: Problem, matrix: NDArray[Any]) -> InputError:
    index, column = np.argwhere(~(np.abs(matrix) <= np.float64(LARGEST_ENTRY)))[0]
    value = matrix[index, column]
    need = f"at most {LARGEST_ENTRY:g} in size" if np.isfinite(value) else "finite"
    (row,) = problem.row_numbers(np.array([index]))
    return InputError(f"row {row}, feature {column} (counting from 0) is {value}; every feature must be {need}")
