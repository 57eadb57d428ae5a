"""How stored data is cut into blocks, and what runs functions on the blocks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from hyperrefine.numerics.arithmetic import Indices
from hyperrefine.numerics.threads import in_threads
from hyperrefine.rows import Merge, T

# The arguments, after the block itself, for each block that is to be worked on. One may be another store's `part`.
Work = Mapping[int, tuple[Any, ...]]
# It is told how many blocks are done.
Watch = Callable[[int], None] | None


class Store(Protocol):
    """Where the blocks are, and what runs functions on them."""

    def map(self, function: Callable[..., Any], work: Work) -> Iterator[tuple[int, Any]]:
        """Each block's number and result, in any order."""

    def reduce(self, function: Callable[..., T], work: Work, merge: Merge[T], watch: Watch) -> T:
        """The blocks' results, merged in order where they are."""

    def derive(self, make: Callable[..., Any], work: Work) -> "Store":
        """A store of the blocks that `make` gives for these. It must take no time, since it may be called often."""

    def part(self, number: int) -> Any:
        """What stands for a block among the arguments of some `Work`."""


class LocalStore:
    """Blocks that this process reads, at most so many at once."""

    def __init__(self, blocks: Sequence[Any], most: int | None = None) -> None:
        self._blocks, self._most = blocks, most

    def map(self, function: Callable[..., Any], work: Work) -> Iterator[tuple[int, Any]]:
        numbers = list(work)

        @np.errstate(all="ignore")
        def apply(number: int) -> Any:
            return function(self._blocks[number], *work[number])

        return ((numbers[position], result) for position, result in in_threads(apply, numbers, self._most))

    def reduce(self, function: Callable[..., T], work: Work, merge: Merge[T], watch: Watch) -> T:
        def in_order() -> Iterator[T]:  # so that runs agree to the bit
            early, outcomes = dict[int, T](), self.map(function, work)
            for done, number in enumerate(work, 1):
                while number not in early:
                    early.update([next(outcomes)])
                yield early.pop(number)
                if watch:
                    watch(done)

        return reduce(merge, in_order())

    def derive(self, make: Callable[..., Any], work: Work) -> "LocalStore":
        return LocalStore([make(self._blocks[number], *arguments) for number, arguments in work.items()], self._most)

    def part(self, number: int) -> Any:
        return self._blocks[number]


class Partition:
    """Consecutive blocks with these numbers of rows."""

    def __init__(self, counts: Sequence[int]) -> None:
        self.counts, self.starts = list(counts), np.cumsum([0, *counts])
        self.slices = [slice(*ends) for ends in pairwise(self.starts.tolist())]

    def split(self, indices: Indices) -> dict[int, tuple[slice, Indices]]:
        """For each block that has any of these rising indices, where they are in the list and in the block."""
        cuts = indices.searchsorted(self.starts)
        spans = {int(number): slice(cuts[number], cuts[number + 1]) for number in np.flatnonzero(np.diff(cuts))}
        return {number: (span, indices[span] - self.starts[number]) for number, span in spans.items()}

    def gathered(self, store: Store, take: Callable[..., Any], indices: Indices, out: NDArray[Any]) -> NDArray[Any]:
        """Fill `out` with these rows, in any order, from what `take(block, rising indices)` gives for each block."""
        order = indices.argsort(kind="stable")
        wanted = self.split(indices[order])
        for number, part in store.map(take, {number: (rows,) for number, (_, rows) in wanted.items()}):
            out[order[wanted[number][0]]] = part
        return out
