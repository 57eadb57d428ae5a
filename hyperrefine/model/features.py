"""From the user's features, of whatever kind, to rows that are known to be finite."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError, NoRowsError
from hyperrefine.model.labels import refuse_masked
from hyperrefine.numerics.arithmetic import Indices, as_dense
from hyperrefine.rows import Rows, blocks
from hyperrefine.rows.dense import DenseRows
from hyperrefine.rows.sparse import SparseRows

# An array, nested lists, a pandas or Polars frame, a SciPy sparse matrix or a Dask array
Features = Any

# Beyond this or its reciprocal, sums of entries or the entries of w fall out of float64's range.
LARGEST_ENTRY = 1e290
# Beyond this many features, the dense w and the solver's few vectors like it take gigabytes.
MOST_FEATURES = 2**26


def as_rows(X: Features) -> Rows:
    """X with each row flattened, not copied where it already is a real array."""
    if hasattr(type(X), "weighted_sum"):  # on the type, since a frame's columns are attributes too
        rows: Rows = X
        return rows
    if hasattr(X, "to_dask_array"):
        X = X.to_dask_array(lengths=True)
    if hasattr(X, "to_delayed") and hasattr(X, "chunks"):
        from hyperrefine.rows.cluster import from_dask_array

        check_form(X.shape, X.dtype)
        return from_dask_array(X)
    if hasattr(type(X), "tocsr"):
        return _sparse_rows(X)
    refuse_masked(X, "features")
    return DenseRows(as_matrix(X))


def is_frame(X: Features) -> bool:
    """Whether X is a pandas or Polars frame, which is told without importing either."""
    kinds = type(X).__mro__
    return any(kind.__name__ == "DataFrame" and kind.__module__.startswith(("pandas", "polars")) for kind in kinds)


def feature_names(X: Features) -> list[str] | None:
    """A frame's column names, if they are all text."""
    names = list(getattr(X, "columns", ()))
    return names if names and all(isinstance(name, str) for name in names) else None


def check_entries(rows: Rows, row_numbers: Indices | None = None) -> None:
    if rows.magnitude <= LARGEST_ENTRY:
        return
    for part in blocks(rows.shape[0], rows.row_entries, 2**22):
        points = rows.take(np.arange(part.start, part.stop))
        with np.errstate(all="ignore"):
            sizes = abs(points) @ np.ones(rows.shape[1])
        for index in np.flatnonzero(~(sizes <= LARGEST_ENTRY)):
            (point,) = as_dense(points[[index]])
            for column in np.flatnonzero(~(np.abs(point) <= LARGEST_ENTRY)):
                need = f"at most {LARGEST_ENTRY:g} in size" if np.isfinite(point[column]) else "finite, not NaN or inf"
                row = part.start + index if row_numbers is None else row_numbers[part.start + index]
                place = f"row {row}, feature {column} (counting from 0)"
                raise InputError(f"{place} is {point[column]}; every feature must be {need}")


def check_form(shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "biuf":
        raise InputError(f"the features must be real numbers, not {dtype}")
    if len(shape) < 2 or 0 in shape:
        kind = NoRowsError if len(shape) > 1 and not shape[0] else InputError
        raise kind(f"the features must have shape (rows, features), but have shape {shape}")
    if (width := math.prod(shape[1:])) > MOST_FEATURES:
        raise InputError(f"there are {width:,} features, and the most that w may have is {MOST_FEATURES:,}")


def as_matrix(X: Features) -> NDArray[Any]:
    try:
        matrix = np.asarray(X)
        if matrix.dtype.kind == "O":
            matrix = matrix.astype(np.float64)
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f"the features must be rows of numbers, all of one length: {error}") from None
    check_form(matrix.shape, matrix.dtype)
    return matrix.reshape(len(matrix), math.prod(matrix.shape[1:]))


def _sparse_rows(X: Features) -> SparseRows:
    from scipy.sparse import csr_array

    check_form(X.shape, X.dtype)
    matrix = csr_array(X, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return SparseRows(matrix)
