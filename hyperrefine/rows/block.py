"""Runs of rows that are read only when they are needed, here or on another machine."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperrefine.numerics.arithmetic import Indices


class Block(ABC):
    """It can be pickled, so it holds a path and never an open file."""

    count: int

    @abstractmethod
    def chunks(self) -> Iterator[NDArray[Any]]:
        """The rows in order, as arrays of shape (some, d) that are small or mapped."""

    def take(self, indices: Indices) -> NDArray[Any]:
        """These rows, which are in rising order, in their stored type."""
        return np.concatenate(list(self._among(indices)))

    def held(self) -> "Held":
        return Held(np.concatenate(list(self.chunks())))

    def _among(self, indices: Indices) -> Iterator[NDArray[Any]]:
        first = 0
        for chunk in self.chunks():
            low, high = indices.searchsorted([first, first + len(chunk)])
            if low < high:
                yield chunk[indices[low:high] - first]
            if high == len(indices):
                return
            first += len(chunk)


class Held(Block):
    """Rows in memory."""

    def __init__(self, array: NDArray[Any]) -> None:
        self._array = array.reshape(len(array), -1)
        self.count = len(array)

    def chunks(self) -> Iterator[NDArray[Any]]:
        yield self._array

    def __sizeof__(self) -> int:
        return self._array.nbytes  # Dask manages its workers' memory by this


class Selected(Block):
    """So many rows of another block. `kept` has their rising indices, and may be read only when it is needed."""

    def __init__(self, block: Block, kept: ArrayLike, count: int) -> None:
        self._block, self._kept, self.count = block, kept, count

    def chunks(self) -> Iterator[NDArray[Any]]:
        return self._block._among(np.asarray(self._kept))

    def take(self, indices: Indices) -> NDArray[Any]:
        return self._block.take(np.asarray(self._kept)[indices])
