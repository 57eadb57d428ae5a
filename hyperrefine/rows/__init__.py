"""The few operations that the solver and the certificate need from the feature matrix."""

from typing import Protocol

from hyperrefine.arithmetic import Floats, Indices

# Entries worked on at a time. A block of float64 this size stays in the processor's cache.
BLOCK_ENTRIES = 2**16


def blocks(count: int, width: int) -> list[slice]:
    """Consecutive runs of rows that cover `count` rows of this width. The first is the longest."""
    height = max(BLOCK_ENTRIES // width, 1)
    return [slice(first, min(first + height, count)) for first in range(0, count, height)]


class Rows(Protocol):
    """An (n, d) matrix that is read in float64 whatever it is stored as, and is never changed."""

    @property
    def shape(self) -> tuple[int, int]: ...

    @property
    def magnitude(self) -> float:
        """A bound, perhaps loose, on every |entry|. NaN or infinity if an entry is."""

    def dot(self, v: Floats, origin: Floats | None = None) -> Floats:
        """`(X - origin) @ v` for v of shape (d,) or (d, k), subtracting first. This is one scan."""

    def take(self, indices: Indices) -> Floats:
        """A new array of these rows."""
