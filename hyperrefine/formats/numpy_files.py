"""NPY and NPZ files, and SciPy's sparse NPZ. Nothing in them is ever unpickled."""

import math
import struct
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.arrays import checked_sparse, read_arrays
from hyperrefine.formats.compression import check_expansion
from hyperrefine.formats.fingerprint import seek_member
from hyperrefine.formats.in_place import (
    Contiguous,
    InPlace,
    Stamp,
    check_fits,
    check_row_count,
    column_block_bytes,
    stored_vector,
)
from hyperrefine.formats.reading import ARRAY_OPTIONS, Content, Request
from hyperrefine.model.features import check_form


def read_npz(file: IO[bytes], request: Request) -> Content:
    with _explaining_damage(), zipfile.ZipFile(file) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        if not names:
            raise InputError("it is a zip archive with no NumPy arrays in it; save a spreadsheet as CSV")
        headers = {name: _header(archive.open(f"{name}.npy")) for name in names}

        def read(name: str) -> NDArray[Any]:
            member = archive.getinfo(f"{name}.npy")
            check_expansion(member.file_size, member.compress_size, request.scanning.memory)
            return read_npy(archive.open(member), name)

        def features(name: str) -> NDArray[Any] | InPlace:
            member = archive.getinfo(f"{name}.npy")
            if member.compress_type != zipfile.ZIP_STORED or not request.leaves_in_place(member.file_size):
                return read(name)
            # The fingerprint's pass checks the CRC. Predicting needs no fingerprint, so zipfile checks it here.
            if request.predicting:
                with archive.open(member) as stream:
                    while stream.read(2**20):
                        pass
            seek_member(file, member)
            return read_features(file, request, name)

        def column(name: str) -> Any:
            member, (shape, _, dtype) = archive.getinfo(f"{name}.npy"), headers[name]
            if member.compress_type != zipfile.ZIP_STORED or not column_block_bytes(request, shape, dtype):
                return read(name)
            seek_member(file, member)
            return read_column(file, request)

        if {"format", "shape", "data"} <= set(names):
            request.options.refuse((*ARRAY_OPTIONS, "sample_weight"), "a sparse matrix")
            unpacked_size = sum(member.file_size for member in archive.infolist())
            check_expansion(unpacked_size, file.seek(0, 2), request.scanning.memory)
            for name, (shape, _, dtype) in headers.items():
                _check_readable(name, shape, dtype)
            return Content(
                _read_sparse(file, tuple(read("shape").tolist()), headers["data"][2]), None, "a sparse matrix"
            )
        return read_arrays({name: header[0] for name, header in headers.items()}, column, features, request)


def read_features(file: IO[bytes], request: Request, name: str = "") -> NDArray[Any] | InPlace:
    """The NPY array that starts where the file now is, left there if it is large."""
    with _explaining_damage():
        start = file.tell()
        shape, is_fortran, dtype = _header(file)
        if request.path and not dtype.hasobject and request.leaves_in_place(math.prod(shape) * dtype.itemsize):
            array = Contiguous(Stamp.of(request.path), file.tell(), shape, dtype, "F" if is_fortran else "C")
            return array.in_place(request.scanning.block_bytes)
        file.seek(start)
        return read_npy(file, name)


def read_column(file: IO[bytes], request: Request) -> Any:
    """The labels or weights that start where the file now is, as an array or, if they are long, a stored column."""
    with _explaining_damage():
        start = file.tell()
        shape, _, dtype = _header(file)
        if request.path and (size := column_block_bytes(request, shape, dtype)):
            array = Contiguous(Stamp.of(request.path), file.tell(), shape, dtype, "C")
            return stored_vector(shape[0], dtype, size, array.reader())
        file.seek(start)
        return read_npy(file)


def read_npy(file: IO[bytes], name: str = "") -> NDArray[Any]:
    with _explaining_damage():
        start = file.tell()
        shape, _, dtype = _header(file)
        _check_readable(name, shape, dtype)
        file.seek(start)
        array: NDArray[Any] = npy.read_array(file, allow_pickle=False)
        return array


def _check_readable(name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.hasobject:
        raise InputError(
            f"the array {name or 'in it'} is an object array, which only unpickling could read. Save it as "
            f"numbers or plain strings: {name or 'array'}.astype(float) or {name or 'array'}.astype(str)"
        )
    check_fits(math.prod(shape) * dtype.itemsize, f"the array {name or 'in it'} has shape {shape}, which takes")


def _read_sparse(file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
    from scipy import sparse

    check_form(shape, dtype)
    check_row_count(shape[0])
    file.seek(0)
    return checked_sparse(sparse.load_npz(file), "in it")


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    return read(file)


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, struct.error, ValueError, EOFError, RuntimeError, KeyError) as error:
        raise InputError(f"it is cut short or damaged ({error})") from None
