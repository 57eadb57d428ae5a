"""HDF5 files, including MATLAB's v7.3."""

from collections.abc import Iterator
from typing import IO, Any

import h5py
import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.arrays import read_arrays
from hyperrefine.formats.reading import Content, ReadOptions


def read_hdf5(file: IO[bytes], options: ReadOptions) -> Content:
    try:
        # Opened by name where it has one, a file can follow its links to the files beside it.
        name = getattr(file, "name", None)
        with h5py.File(name if isinstance(name, str) else file, "r") as root:
            return read_arrays(dict(_shapes([root], "")), lambda name: _read(root[name]), options)
    except (OSError, RuntimeError, KeyError, TypeError) as error:
        raise InputError(f"it cannot be read as HDF5 ({error})") from None


def _shapes(groups: list[Any], prefix: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Every array below the last of these nested groups, under every name. h5py's own walk skips links."""
    if "pandas_type" in groups[-1].attrs:
        raise InputError("it is a pandas HDFStore, which needs unpickling; save the frame with to_csv")
    for name, item in groups[-1].items():
        if item is None:  # a broken link is listed, so that no other array is taken in its place
            yield prefix + name, (0, 0)
        elif isinstance(item, h5py.Group) and item not in groups:
            yield from _shapes([*groups, item], f"{prefix}{name}/")
        elif isinstance(item, h5py.Dataset) and item.shape:
            yield prefix + name, item.shape[::-1] if _is_transposed(item) else item.shape


def _read(dataset: Any) -> NDArray[Any]:
    array = np.asarray(dataset[()])
    return array.T if _is_transposed(dataset) else array


def _is_transposed(dataset: Any) -> bool:
    """MATLAB stores columns first, so its arrays show with their axes reversed."""
    return "MATLAB_class" in dataset.attrs
