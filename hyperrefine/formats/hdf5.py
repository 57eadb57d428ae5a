"""HDF5 files, including AnnData's and MATLAB's v7.3."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import IO, Any

import h5py
import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.arrays import UNREADABLE, read_arrays, refuse_matlab_object
from hyperrefine.formats.hdf5_encodings import decoded, encoded_shape, is_anndata, is_cell_array
from hyperrefine.formats.hdf5_storage import holding_files
from hyperrefine.formats.in_place import Contiguous, InPlace, Stamp, check_fits, column_block_bytes, stored_vector
from hyperrefine.formats.reading import Content, Request
from hyperrefine.rows.block import Block

# Where MATLAB keeps the contents of cells and objects, and where AnnData once kept the names of categories.
_INTERNAL = {"#refs#", "#subsystem#", "__categories"}


def read_hdf5(file: IO[bytes], request: Request) -> Content:
    # Opened by name where it has one, a file can follow its links to the files beside it.
    with _explaining(), h5py.File(request.path or file, "r") as root:
        linked: list[str] = []

        def checked(dataset: Any) -> Any:
            linked.extend(holding_files(dataset))
            return dataset

        def whole(name: str) -> Any:
            return decoded(root[name], name, lambda dataset: _read(checked(dataset)))

        def vector(name: str) -> Any:
            # An attribute, or being a category's codes, may give the stored values another meaning.
            is_plain = isinstance(item := root[name], h5py.Dataset) and not (item.attrs or name.endswith("/codes"))
            if is_plain and (size := column_block_bytes(request, item.shape, item.dtype)):
                return stored_vector(len(item), item.dtype, size, _reader(checked(item)))
            array = whole(name)
            return array if isinstance(array, np.ndarray) else array.toarray()

        def features(name: str) -> Any:
            if is_cell_array(item := root[name]):
                refuse_matlab_object(name, "cell array")
            if encoded_shape(item) is None and request.leaves_in_place(item.nbytes):
                return _in_place(checked(item), request.scanning.block_bytes)
            return whole(name)

        shapes = dict(_shapes([root], ""))
        content = read_arrays(shapes, vector, features, request, "X" if is_anndata(root) else None)
        return content._replace(linked=tuple(dict.fromkeys(linked)))


def _in_place(dataset: Any, size: int) -> InPlace:
    """In blocks of about `size` bytes."""
    shape = _shape(dataset)
    if dataset.chunks:  # a block of whole chunks unpacks each of them once
        height = dataset.chunks[-1 if _is_transposed(dataset) else 0] * math.prod(shape[1:]) * dataset.dtype.itemsize
        size = max(size // height, 1) * height if height <= 4 * size else size
    return InPlace.cut(shape, dataset.dtype, size, _reader(dataset))


def _reader(dataset: Any) -> Callable[[slice], Block]:
    """What makes a block of some rows."""
    stamp = Stamp.of(dataset.file.filename)
    if (offset := dataset.id.get_offset()) is not None and dataset.id.get_storage_size() and _is_plain(dataset):
        return Contiguous(
            stamp, offset, _shape(dataset), dataset.dtype, "F" if _is_transposed(dataset) else "C"
        ).reader()
    return partial(_Block, stamp, dataset.name)


class _Block(Block):
    def __init__(self, stamp: Stamp, name: str, rows: slice) -> None:
        self._stamp, self._name, self._rows = stamp, name, rows
        self.count = rows.stop - rows.start

    def chunks(self) -> Iterator[NDArray[Any]]:
        self._stamp.check()
        with _explaining(self._stamp.path), h5py.File(self._stamp.path, "r") as root:
            dataset = root[self._name]
            array = dataset[..., self._rows].T if _is_transposed(dataset) else dataset[self._rows]
        yield array.reshape(self.count, -1)


@contextmanager
def _explaining(name: str = "it") -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, LookupError, TypeError) as error:
        raise InputError(f"{name} cannot be read as HDF5 ({error})") from None


def _shapes(groups: list[Any], prefix: str) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Every array below the last of these nested groups, under every name. h5py's own walk skips links."""
    if "pandas_type" in groups[-1].attrs:
        raise InputError("it is a pandas HDFStore, which needs unpickling; save the frame with to_csv")
    for name, item in groups[-1].items():
        if name in _INTERNAL or (name == "_index" and "column-order" in groups[-1].attrs):
            continue
        if item is None:  # a broken link
            yield prefix + name, UNREADABLE
        elif (shape := encoded_shape(item)) is not None:
            yield prefix + name, shape
            if isinstance(item, h5py.Group) and "codes" in item:
                yield f"{prefix}{name}/codes", shape
        elif isinstance(item, h5py.Group) and item not in groups:
            yield from _shapes([*groups, item], f"{prefix}{name}/")
        elif isinstance(item, h5py.Dataset) and item.shape:
            yield prefix + name, _shape(item)


def _shape(dataset: Any) -> tuple[int, ...]:
    return tuple(dataset.shape[::-1] if _is_transposed(dataset) else dataset.shape)


def _is_plain(dataset: Any) -> bool:
    """Whether the stored numbers are NumPy's own. HDF5 allows others, which h5py converts."""
    return bool(dataset.id.get_type() == h5py.h5t.py_create(dataset.dtype))


def _read(dataset: Any) -> NDArray[Any]:
    size = math.prod(dataset.shape) * dataset.dtype.itemsize
    check_fits(size, f"the array {dataset.name.strip('/')} has shape {_shape(dataset)}, which takes")
    array = np.asarray(dataset[()])
    return array.T if _is_transposed(dataset) else array


def _is_transposed(dataset: Any) -> bool:
    """MATLAB stores columns first, so its arrays show with their axes reversed."""
    return "MATLAB_class" in dataset.attrs
