"""The few operations that the solver and the certificate need from the feature matrix."""

from typing import Protocol

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Indices, Matrix

# Entries worked on at a time. A block of float64 this size stays in the processor's cache.
BLOCK_ENTRIES = 2**16


def blocks(count: int, width: int, entries: int = BLOCK_ENTRIES) -> list[slice]:
    """Consecutive runs of rows that cover `count` rows of this width. The first is the longest."""
    height = max(entries // width, 1)
    return [slice(first, min(first + height, count)) for first in range(0, count, height)]


def ends(count: int) -> Indices:
    """The first and last few rows: a sample that touches little of a file, and both classes of a sorted one."""
    return np.arange(count) if count <= 64 else np.arange(-32, 32) % count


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

    def take(self, indices: Indices) -> Matrix:
        """A new matrix of these rows, sparse if they are."""

    def select(self, indices: Indices) -> "Rows":
        """These rows, which are in rising order, as rows of their own."""


def row_blocks(rows: Rows, count: int) -> list[slice]:
    """`blocks` for taking `count` of these rows. Each costs work in d too, so wide rows get larger ones."""
    return blocks(count, rows.row_entries, max(BLOCK_ENTRIES, 4 * rows.shape[1]))
