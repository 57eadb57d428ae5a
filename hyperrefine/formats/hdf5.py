"""HDF5 files, including MATLAB's v7.3."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any

import h5py
import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.arrays import read_arrays
from hyperrefine.formats.in_place import Contiguous, InPlace, Stamp, check_fits
from hyperrefine.formats.reading import Content, Request
from hyperrefine.rows.block import Block


def read_hdf5(file: IO[bytes], request: Request) -> Content:
    # Opened by name where it has one, a file can follow its links to the files beside it.
    with _explaining(), h5py.File(request.path or file, "r") as root:
        linked: list[str] = []

        def opened(name: str) -> Any:
            linked.extend(_sources(root[name]))
            return root[name]

        shapes = dict(_shapes([root], ""))
        content = read_arrays(
            shapes, lambda name: _read(opened(name)), lambda name: _features(opened(name), request), request
        )
        return content._replace(linked=tuple(linked))


def _sources(dataset: Any) -> list[str]:
    """The files that hold an array. HDF5 gives a fill value for whatever they lack, which must not pass for data."""
    name, folder = dataset.name.strip("/"), Path(dataset.file.filename).parent
    if not dataset.is_virtual:
        expected = math.prod(-(-n // chunk) for n, chunk in zip(dataset.shape, dataset.chunks or (), strict=False))
        if (
            (dataset.id.get_num_chunks() < expected)
            if dataset.chunks
            else dataset.size and not dataset.id.get_storage_size()
        ):
            raise InputError(f"the array {name} has shape {_shape(dataset)}, but not all of it was ever written")
        return [dataset.file.filename]
    paths = [dataset.file.filename]
    for _, file_name, source_name, _ in dataset.virtual_sources():
        path = next((path for path in (folder / file_name, Path(file_name)) if path.is_file()), None)
        with h5py.File(path, "r") if path else nullcontext(dataset.file if file_name == "." else ()) as holder:
            if source_name not in holder:
                raise InputError(f"the array {name} is made up of {source_name} in {file_name}, which is missing")
        paths += [str(path)] * bool(path)
    return paths


def _features(dataset: Any, request: Request) -> NDArray[Any] | InPlace:
    size = request.scanning.block_bytes
    if not request.path or not request.leaves_in_place(math.prod(dataset.shape) * dataset.dtype.itemsize):
        return _read(dataset)
    stamp, shape = Stamp.of(dataset.file.filename), _shape(dataset)
    if (offset := dataset.id.get_offset()) is not None and dataset.id.get_storage_size() and _is_plain(dataset):
        return Contiguous(stamp, offset, shape, dataset.dtype, "F" if _is_transposed(dataset) else "C").in_place(size)
    if dataset.chunks:  # a block of whole chunks unpacks each of them once
        height = dataset.chunks[-1 if _is_transposed(dataset) else 0] * math.prod(shape[1:]) * dataset.dtype.itemsize
        size = max(size // height, 1) * height if height <= 4 * size else size
    return InPlace.cut(shape, dataset.dtype, size, lambda rows: _Block(stamp, dataset.name, rows))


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
    except (OSError, RuntimeError, KeyError, TypeError) as error:
        raise InputError(f"{name} cannot be read as HDF5 ({error})") from None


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
