"""The few operations that the solver and the certificate need from the feature matrix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Indices, Matrix

# Entries worked on at a time. A block of float64 this size stays in the processor's cache.
BLOCK_ENTRIES = 2**16
# The most entries that are copied out of the rows at once, to be worked on in memory.
COPIED_ENTRIES = 2**23

T = TypeVar("T")
# Joins what two neighbouring blocks gave, the earlier first.
Merge = Callable[[T, T], T]


def blocks(count: int, width: int, entries: int = BLOCK_ENTRIES) -> list[slice]:
    """Consecutive runs of rows that cover `count` rows of this width. The first is the longest."""
    height = max(entries // width, 1)
    return [slice(first, min(first + height, count)) for first in range(0, count, height)]


def ends(count: int, most: int = 0) -> Indices:
    """The first and last few rows: a sample that touches little of a file, and both classes of a sorted one."""
    half = max(most // 2, 32)
    return np.arange(count) if count <= 2 * half else np.arange(-half, half) % count


@dataclass(frozen=True)
class Scattered:
    """A value for each of `count` rows, all zero but at the rising `indices`. It is written out only block by block."""

    count: int
    indices: Indices
    values: Floats

    def __getitem__(self, rows: slice) -> "Scattered":
        part = slice(*self.indices.searchsorted([rows.start, rows.stop]))
        return Scattered(rows.stop - rows.start, self.indices[part] - rows.start, self.values[part])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Floats:
        array = np.zeros(self.count)
        array[self.indices] = self.values
        return array


class Rows(Protocol):
    """An (n, d) matrix that is read in float64 whatever it is stored as, and is never changed.

    An `origin` is subtracted from each row first, so that a large offset costs no digits.
    """

    shape: tuple[int, int]
    row_entries: int  # the most that one row stores: d, unless the rows are sparse
    is_sparse: bool

    @property
    def magnitude(self) -> float:
        """A bound, perhaps loose, on the root of the sum of all squared entries. Not finite if an entry is not."""

    def dot(self, v: Floats, origin: Floats | None = None) -> Floats:
        """`(X - origin) @ v` for v of shape (d,) or (d, k). This is one scan."""

    def weighted_sum(self, weights: Floats, origin: Floats | None = None) -> Floats:
        """`weights @ (X - origin)`. This is one scan."""

    def deviations(self, weights: Floats, origin: Floats) -> Floats:
        """The root of `weights @ (X - origin)**2`. This is one scan."""

    def reduce(self, visit: Callable[..., T], merge: Merge[T], *columns: Any) -> T:
        """Call `visit(block, first, *parts)` on each block of rows, where it is stored, and merge the outcomes.

        `first` is the block's first row, and each of the `columns` has one value a row, of which `parts` are the
        block's. Both functions must be picklable. This is one scan, and holds nothing as long as the data.
        """

    def take(self, indices: Indices) -> Matrix:
        """A new matrix of these rows, sparse if they are."""

    def select(self, indices: Indices) -> "Rows":
        """These rows, which are in rising order, as rows of their own."""


def row_blocks(rows: Rows, count: int) -> list[slice]:
    """`blocks` for taking `count` of these rows. Each costs work in d too, so wide rows get larger ones."""
    return blocks(count, rows.row_entries, max(BLOCK_ENTRIES, 4 * rows.shape[1]))
