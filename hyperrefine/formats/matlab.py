"""MATLAB's default format (versions 5 to 7), through SciPy. Version 7.3 is HDF5."""

import warnings
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.io import matlab

from hyperrefine.errors import InputError
from hyperrefine.formats.arrays import UNREADABLE, cell_labels, checked_sparse, read_arrays, refuse_matlab_object
from hyperrefine.formats.reading import Content, Request


def read_matlab(file: IO[bytes], request: Request) -> Content:
    try:
        with warnings.catch_warnings(action="ignore", category=matlab.MatReadWarning):
            loaded = matlab.loadmat(file)
    except (matlab.MatReadError, OSError, ValueError, TypeError, IndexError, ArithmeticError, zlib.error) as error:
        raise InputError(f"it cannot be read as a MATLAB file, and may be cut short or damaged ({error})") from None
    variables = dict(
        entry for name, value in loaded.items() if not name.startswith("__") for entry in _variables(name, value)
    )

    def features(name: str) -> Any:
        value = variables[name]
        if sparse.issparse(value):
            return checked_sparse(value, name)
        if isinstance(value, matlab.MatlabOpaque | matlab.MatlabObject | matlab.MatlabFunction):
            refuse_matlab_object(name, "object, such as a table or a categorical or string array")
        if value.dtype.names:
            refuse_matlab_object(name, "struct array")
        if value.dtype.hasobject:
            refuse_matlab_object(name, "cell array")
        return value

    def vector(name: str) -> NDArray[Any]:
        value = variables[name]
        if type(value) is np.ndarray and value.dtype == object:
            return cell_labels(name, list(value.flat), value.shape)
        value = features(name)
        if value.dtype.kind == "U":  # the rows of a char matrix are padded with spaces
            return np.strings.rstrip(value)
        return value.toarray() if sparse.issparse(value) else value

    shapes = {
        name: UNREADABLE if isinstance(value, matlab.MatlabOpaque) else value.shape for name, value in variables.items()
    }
    return read_arrays(shapes, vector, features, request)


def _variables(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A variable, or the fields of a struct under names such as train/X."""
    if isinstance(value, matlab.MatlabOpaque) and "s0" in (value.dtype.names or ()) and name == "None":
        yield value["s0"].item().decode(), value  # SciPy keeps an object's name inside it
    elif type(value) is np.ndarray and value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _variables(f"{name}/{field}", value[field].item())
    elif hasattr(value, "shape"):
        yield name, value
