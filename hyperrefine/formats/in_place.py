"""Arrays that are left in their file, to be scanned a block at a time."""

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import DEFAULT_BUFFER_SIZE, FileIO
from itertools import pairwise
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.files import explaining
from hyperrefine.formats.reading import Request
from hyperrefine.model.features import check_form
from hyperrefine.numerics.arithmetic import Indices
from hyperrefine.rows import blocks
from hyperrefine.rows.block import Block
from hyperrefine.rows.column import StoredColumn

# What is needed for each row of data whose labels are read whole.
BYTES_PER_ROW = 32
# A column of labels or weights is read in blocks of this share of the size of a block of features.
COLUMN_SHARE = 1 / 128
# Bytes read at a time. A chunk of this size is still in the processor's cache when it is multiplied.
CHUNK_BYTES = 2**21
# One more read costs about as much as copying this many bytes, so wanted rows that lie closer are read together.
SKIPPED_BYTES = 2**15
# In Fortran order each column of a chunk is a read of its own, so a chunk needs many rows. A power of two would make
# the entries of a row compete for one place in the cache.
FORTRAN_ROWS = 20_000


class InPlace(NamedTuple):
    blocks: list[Block]
    shape: tuple[int, int]
    dtype: np.dtype[Any]

    @classmethod
    def cut(cls, shape: tuple[int, ...], dtype: np.dtype[Any], size: int, make: Callable[[slice], Block]) -> "InPlace":
        """Into blocks of about `size` bytes."""
        check_form(shape, dtype)
        width = math.prod(shape[1:])
        return cls([make(rows) for rows in blocks(shape[0], width * dtype.itemsize, size)], (shape[0], width), dtype)


def stored_vector(count: int, dtype: np.dtype[Any], size: int, make: Callable[[slice], Block]) -> Any:
    """Labels or weights, which may be text, as a column that is read in blocks of about `size` bytes."""
    return StoredColumn.of_blocks([make(rows) for rows in blocks(count, dtype.itemsize, size)], dtype)


def column_block_bytes(request: Request, shape: tuple[int, ...], dtype: np.dtype[Any]) -> int | None:
    """The size of the blocks in which labels or weights are left in their file, or None to read them whole."""
    size = max(int(COLUMN_SHARE * request.scanning.block_bytes), DEFAULT_BUFFER_SIZE)
    if not request.path or request.predicting or dtype.kind not in "biufSU" or not shape or shape[1:] not in ((), (1,)):
        return None
    return size if shape[0] * dtype.itemsize > (0 if request.is_shard else size) else None


class Stamp(NamedTuple):
    """A file as it was when it was first opened."""

    path: str
    size: int
    modified: int

    @classmethod
    def of(cls, path: str) -> "Stamp":
        with explaining("read", path):
            status = Path(path).stat()
        return cls(path, status.st_size, status.st_mtime_ns)

    def check(self) -> None:
        if Stamp.of(self.path) != self:
            raise self.changed()

    def changed(self) -> InputError:
        return InputError(f"{self.path} has changed since this command began to read it")


class Contiguous(NamedTuple):
    """An array whose bytes lie together in a file."""

    stamp: Stamp
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    order: Literal["C", "F"]

    def in_place(self, size: int) -> InPlace:
        """As features, in blocks of about `size` bytes."""
        return InPlace.cut(self.shape, self.dtype, size, self.reader())

    def reader(self) -> Callable[[slice], Block]:
        """What makes a block of some rows."""
        if self.offset + math.prod(self.shape) * self.dtype.itemsize > self.stamp.size:
            raise InputError(f"it is cut short: it is too small for the array of shape {self.shape} that it declares")
        return partial(_ContiguousBlock, self)


class _ContiguousBlock(Block):
    """The rows are read, not mapped: touching a mapped page of a file that has been cut short kills the process."""

    def __init__(self, array: Contiguous, rows: slice) -> None:
        self._array, self._first = array, rows.start
        self._row_bytes = math.prod(array.shape[1:]) * array.dtype.itemsize
        self.count = rows.stop - rows.start

    def chunks(self) -> Iterator[NDArray[Any]]:
        is_by_rows = self._array.order == "C"
        size = CHUNK_BYTES if is_by_rows else max(CHUNK_BYTES, FORTRAN_ROWS * self._row_bytes)
        with self._open() as file:
            for rows in blocks(self.count, self._row_bytes, size):
                yield self._read(file, rows.start, rows.stop)

    def take(self, indices: Indices) -> NDArray[Any]:
        stride = self._row_bytes if self._array.order == "C" else self._array.dtype.itemsize
        is_apart = np.diff(indices) * stride > SKIPPED_BYTES
        is_apart |= np.diff(indices * stride // CHUNK_BYTES) > 0
        cuts, wanted = [0, *(np.flatnonzero(is_apart) + 1).tolist(), len(indices)], indices.tolist()
        taken = np.empty((len(indices), math.prod(self._array.shape[1:])), self._array.dtype)
        with self._open() as file:
            for low, high in pairwise(cuts if wanted else ()):
                taken[low:high] = self._read(file, wanted[low], wanted[high - 1] + 1)[indices[low:high] - wanted[low]]
        return taken

    @contextmanager
    def _open(self) -> Iterator[FileIO]:
        stamp = self._array.stamp
        stamp.check()
        with explaining("read", stamp.path), FileIO(stamp.path) as file:
            yield file

    def _read(self, file: FileIO, start: int, stop: int) -> NDArray[Any]:
        """The block's rows from `start` up to `stop`."""
        _, offset, shape, dtype, order = self._array
        count, first = stop - start, self._first + start
        buffer = np.empty(count * self._row_bytes, np.uint8)
        if order == "C":
            self._fill(file, offset + first * self._row_bytes, buffer.data)
        else:
            for j, column in enumerate(buffer.reshape(-1, count * dtype.itemsize)):
                self._fill(file, offset + (j * shape[0] + first) * dtype.itemsize, column.data)
        return np.ndarray((count, *shape[1:]), dtype, buffer, order=order).reshape(count, -1)

    def _fill(self, file: FileIO, position: int, buffer: memoryview) -> None:
        file.seek(position)
        while buffer:
            if not (count := file.readinto(buffer)):
                raise self._array.stamp.changed()
            buffer = buffer[count:]


def check_row_count(count: int) -> None:
    check_fits(count * BYTES_PER_ROW, f"it has {count:,} rows, which take")


def check_fits(size: int, cause: str) -> None:
    """Refuse at once what could only end in swapping or in the process being killed."""
    if hasattr(os, "sysconf") and size > (total := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
        raise InputError(f"{cause} {size / 2**30:,.0f} GiB of memory, and this machine has {total / 2**30:,.0f} GiB")
