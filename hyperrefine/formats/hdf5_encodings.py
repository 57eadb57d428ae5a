"""How AnnData and MATLAB store, in HDF5, what is not a plain array: sparse matrices, categories, text and cells."""

from collections.abc import Callable
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.arrays import UNREADABLE, cell_labels, checked_sparse, refuse_matlab_object

Read = Callable[[Any], NDArray[Any]]

_MATLAB_PLAIN = ("double", "single", "int", "uint", "logical", "char", "cell", "struct", "canonical empty")


def is_anndata(root: Any) -> bool:
    return _encoding(root) == "anndata" or all(name in root for name in ("X", "obs", "var"))


def encoded_shape(item: Any) -> tuple[int, ...] | None:
    """The shape of what a group or dataset stands for, or None if it stands only for itself."""
    if _is_matlab_object(item) or "MATLAB_empty" in item.attrs:
        return UNREADABLE
    if "MATLAB_sparse" in item.attrs:
        return int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
    if _sparse_format(item):
        return tuple(map(int, item.attrs.get("shape", item.attrs.get("h5sparse_shape"))))
    if _encoding(item) == "categorical":
        return tuple(item["codes"].shape)
    if _encoding(item).startswith("nullable-"):
        return tuple(item["values"].shape)
    if _matlab_class(item) == "char":
        return (item.shape[-1],)
    return None


def decoded(item: Any, name: str, read: Read) -> Any:
    """The array or sparse matrix that a group or dataset stands for. `read` gives a dataset's stored values."""
    if _is_matlab_object(item):
        refuse_matlab_object(name, _matlab_class(item))
    if "MATLAB_empty" in item.attrs:  # what it stores is its shape
        return np.empty(0)
    if _sparse_format(item):
        return _sparse_matrix(item, name, read)
    if _encoding(item) == "categorical":
        return decoded(item["categories"], name, read)[_present_codes(read(item["codes"]), name)]
    if _encoding(item).startswith("nullable-"):
        _refuse_missing(read(item["mask"]), name)
        return read(item["values"])
    if _matlab_class(item) == "char":  # each row is UTF-16, padded with spaces
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le", "replace").rstrip() for row in read(item)])
    if _matlab_class(item) == "cell":
        references = read(item)
        cells = (item.file[reference] for reference in references.flat)
        values = [decoded(cell, name, read) if _is_leaf(cell) else None for cell in cells]
        return cell_labels(name, values, references.shape)
    if _encoding(item.parent) == "categorical" and item.name.endswith("/codes"):
        return _present_codes(read(item), name)
    if isinstance(item.attrs.get("categories"), h5py.Reference):  # as AnnData wrote categories before its 0.8
        return read(item.file[item.attrs["categories"]])[_present_codes(read(item), name)]
    return read(item)


def is_cell_array(item: Any) -> bool:
    return _matlab_class(item) == "cell"


def _sparse_matrix(group: Any, name: str, read: Read) -> Any:
    from scipy import sparse

    parts = ("data", "ir", "jc") if "MATLAB_sparse" in group.attrs else ("data", "indices", "indptr")
    # MATLAB leaves out the values and the indices of a matrix of zeros.
    values, indices, starts = (read(group[part]).ravel() if part in group else np.empty(0) for part in parts)
    kind = sparse.csr_array if _sparse_format(group) == "csr" else sparse.csc_array
    try:
        matrix = kind((values, indices, starts), shape=encoded_shape(group))
    except ValueError as error:
        raise InputError(f"the sparse matrix {name} is damaged ({error})") from None
    return checked_sparse(matrix, name)


def _present_codes(codes: NDArray[Any], name: str) -> NDArray[Any]:
    _refuse_missing(codes < 0, name)
    return codes


def _refuse_missing(is_missing: NDArray[Any], name: str) -> None:
    if len(rows := np.flatnonzero(is_missing)):
        raise InputError(f"{name} has no value in {len(rows):,} of its rows, first in row {rows[0]} (counting from 0)")


def _sparse_format(item: Any) -> str | None:
    if "MATLAB_sparse" in item.attrs:
        return "csc"
    stated = _encoding(item).removesuffix("_matrix") or _text(item, "h5sparse_format")
    return stated if stated in ("csr", "csc") else None


def _is_leaf(item: Any) -> bool:
    return isinstance(item, h5py.Dataset) and not is_cell_array(item)


def _is_matlab_object(item: Any) -> bool:
    return bool(kind := _matlab_class(item)) and not kind.startswith(_MATLAB_PLAIN)


def _matlab_class(item: Any) -> str:
    return _text(item, "MATLAB_class")


def _encoding(item: Any) -> str:
    return _text(item, "encoding-type")


def _text(item: Any, attribute: str) -> str:
    value = item.attrs.get(attribute, "")
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)
