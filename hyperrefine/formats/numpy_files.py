"""NPY and NPZ files. Nothing in them is ever unpickled."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.arrays import read_arrays
from hyperrefine.formats.reading import Content, ReadOptions


def read_npz(file: IO[bytes], options: ReadOptions) -> Content:
    with _explaining_damage(), zipfile.ZipFile(file) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist() if name.endswith(".npy")]
        if not names:
            raise InputError("it is a zip archive with no NumPy arrays in it; save a spreadsheet as CSV")
        if {"indptr", "format"} <= set(names):
            raise InputError("it holds a sparse matrix, which is not supported; save matrix.toarray()")
        shapes = {name: _header(archive.open(f"{name}.npy"))[0] for name in names}
        return read_arrays(shapes, lambda name: read_npy(archive.open(f"{name}.npy"), name), options)


def read_npy(file: IO[bytes], name: str = "") -> NDArray[Any]:
    with _explaining_damage():
        if _header(file)[1].hasobject:
            raise InputError(
                f"the array {name or 'in it'} is an object array, which only unpickling could read. Save it as "
                f"numbers or plain strings: {name or 'array'}.astype(float) or {name or 'array'}.astype(str)"
            )
        file.seek(0)
        array: NDArray[Any] = npy.read_array(file, allow_pickle=False)
        return array


def _header(file: IO[bytes]) -> tuple[tuple[int, ...], np.dtype[Any]]:
    read = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, _, dtype = read(file)
    return shape, dtype


@contextmanager
def _explaining_damage() -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError) as error:
        raise InputError(f"it is cut short or damaged ({error})") from None
