"""Arrays that are left in their file, to be scanned a block at a time."""

import math
import mmap
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.files import explaining
from hyperrefine.model.features import check_form
from hyperrefine.rows import blocks
from hyperrefine.rows.block import Block

# What the solver needs for each row, whether or not the rows are in memory.
BYTES_PER_ROW = 32


class InPlace(NamedTuple):
    blocks: list[Block]
    shape: tuple[int, int]
    dtype: np.dtype[Any]

    @classmethod
    def cut(cls, shape: tuple[int, ...], dtype: np.dtype[Any], size: int, make: Callable[[slice], Block]) -> "InPlace":
        """Into blocks of about `size` bytes."""
        check_form(shape, dtype)
        check_row_count(shape[0])
        width = math.prod(shape[1:])
        return cls([make(rows) for rows in blocks(shape[0], width * dtype.itemsize, size)], (shape[0], width), dtype)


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
            raise InputError(f"{self.path} has changed since this command began to read it")


class Mapped(NamedTuple):
    """An array whose bytes lie together in a file."""

    stamp: Stamp
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    order: Literal["C", "F"]

    def in_place(self, size: int) -> InPlace:
        if self.offset + math.prod(self.shape) * self.dtype.itemsize > self.stamp.size:
            raise InputError(f"it is cut short: it is too small for the array of shape {self.shape} that it declares")
        return InPlace.cut(self.shape, self.dtype, size, lambda rows: _MappedBlock(self, rows))


class _MappedBlock(Block):
    def __init__(self, array: Mapped, rows: slice) -> None:
        self._array, self._rows = array, rows
        self.count = rows.stop - rows.start

    def chunks(self) -> Iterator[NDArray[Any]]:
        # A mapping of its own ends with the chunk, so the pages that were read do not stay with the process.
        stamp, offset, shape, dtype, order = self._array
        stamp.check()
        with explaining("read", stamp.path), Path(stamp.path).open("rb") as file:
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        yield np.ndarray(shape, dtype, mapping, offset, order=order)[self._rows].reshape(self.count, -1)


def check_row_count(count: int) -> None:
    check_fits(count * BYTES_PER_ROW, f"it has {count:,} rows, which take")


def check_fits(size: int, cause: str) -> None:
    """Refuse at once what could only end in swapping or in the process being killed."""
    if hasattr(os, "sysconf") and size > (total := os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")):
        raise InputError(f"{cause} {size / 2**30:,.0f} GiB of memory, and this machine has {total / 2**30:,.0f} GiB")
