"""MATLAB's default format (versions 5 to 7), through SciPy. Version 7.3 is HDF5."""

import math
import zlib
from collections.abc import Iterator
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.io import matlab

from hyperrefine.errors import InputError
from hyperrefine.formats.arrays import UNREADABLE, cell_labels, checked_sparse, read_arrays, refuse_matlab_object
from hyperrefine.formats.compression import check_expansion
from hyperrefine.formats.reading import Content, Request

# SciPy gives this name to every object, and keeps the object's own name inside it.
_OBJECT = "None"


def read_matlab(file: IO[bytes], request: Request) -> Content:
    try:
        variables = dict(_load(file, request.scanning.memory))
    except InputError:
        raise
    except (matlab.MatReadError, OSError, ValueError, TypeError, IndexError, ArithmeticError, zlib.error) as error:
        raise InputError(f"it cannot be read as a MATLAB file, and may be cut short or damaged ({error})") from None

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


def _load(file: IO[bytes], memory: int) -> Iterator[tuple[str, Any]]:
    """The variables, each loaded by itself, since objects would otherwise replace one another."""
    matlab.matfile_version(file)  # it checks the header
    for name, stream in matlab.varmats_from_mat(file):
        if not name or name.startswith("__"):  # MATLAB's own workspace for objects and functions
            continue
        if name != _OBJECT:
            ((_, shape, kind),) = matlab.whosmat(stream)
            if kind.startswith(("double", "single", "int", "uint")):
                check_expansion(math.prod(shape) * np.dtype(kind).itemsize, stream.seek(0, 2), memory)
        for key, value in matlab.loadmat(stream).items():
            if not key.startswith("__"):
                yield from _variables(key, value)


def _variables(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """A variable, or the fields of a struct under names such as train/X."""
    if name == _OBJECT and isinstance(value, matlab.MatlabOpaque):
        yield value["s0"].item().decode(), value
    elif type(value) is np.ndarray and value.dtype.names and value.size == 1:
        for field in value.dtype.names:
            yield from _variables(f"{name}/{field}", value[field].item())
    elif hasattr(value, "shape"):
        yield name, value
