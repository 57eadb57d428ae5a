"""HDF5 files, including MATLAB's v7.3."""

from typing import IO, Any

import h5py
import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.arrays import read_arrays
from hyperrefine.formats.reading import Content, ReadOptions


def read_hdf5(file: IO[bytes], options: ReadOptions) -> Content:
    shapes: dict[str, tuple[int, ...]] = {}

    def note(name: str, item: Any) -> None:
        if "pandas_type" in item.attrs:
            raise InputError("it is a pandas HDFStore, which needs unpickling; save the frame with to_csv")
        if isinstance(item, h5py.Dataset) and item.shape:
            shapes[name] = item.shape[::-1] if _is_transposed(item) else item.shape

    try:
        # Opened by name where it has one, a file can follow its links to the files beside it.
        name = getattr(file, "name", None)
        with h5py.File(name if isinstance(name, str) else file, "r") as root:
            root.visititems(note)
            return read_arrays(shapes, lambda name: _read(root[name]), options)
    except (OSError, RuntimeError, KeyError, TypeError) as error:
        raise InputError(f"it cannot be read as HDF5 ({error})") from None


def _read(dataset: Any) -> NDArray[Any]:
    array = np.asarray(dataset[()])
    return array.T if _is_transposed(dataset) else array


def _is_transposed(dataset: Any) -> bool:
    """MATLAB stores columns first, so its arrays show with their axes reversed."""
    return "MATLAB_class" in dataset.attrs
