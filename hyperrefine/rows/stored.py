"""Rows that stay where they are stored. Each operation is mapped over the blocks, and the parts are combined."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hyperrefine.numerics import kernels
from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.numerics.threads import in_threads
from hyperrefine.rows import Merge, Rows, T
from hyperrefine.rows.block import Block, Selected
from hyperrefine.rows.dense import DenseRows

DEFAULT_MEMORY = 2**30
# Rows are read into memory if they fit in this share of the budget.
HELD_SHARE = 1 / 4
# A block is this share of the budget, and at most this large. As many as make up the held share are read at once.
BLOCK_SHARE = 1 / 32
LARGEST_BLOCK = 2**25

# The arguments, after the block itself, for each block that is to be worked on.
Work = Mapping[int, tuple[Any, ...]]


class Store(Protocol):
    """Where the blocks are, and what runs functions on them."""

    def map(self, function: Callable[..., Any], work: Work) -> Iterator[tuple[int, Any]]:
        """Each block's number and result, in any order."""

    def reduce(self, function: Callable[..., T], work: Work, merge: Merge[T], watch: Callable[[int], None]) -> T:
        """The blocks' results, merged in order where they are. `watch` is told how many blocks are done."""

    def select(self, kept: Mapping[int, Indices]) -> "Store":
        """These blocks alone, each cut down to these rows."""


class Scanning(NamedTuple):
    """How large data is read."""

    memory: int = DEFAULT_MEMORY
    cluster: Any = None  # a connected rows.cluster.Cluster
    watch: Callable[[int, int], None] | None = None  # told how many of a scan's blocks are done, and of how many

    def holds(self, size: float) -> bool:
        """Whether so many bytes are read into this process's memory."""
        return self.cluster is None and size <= HELD_SHARE * self.memory

    @property
    def block_bytes(self) -> int:
        return min(int(BLOCK_SHARE * self.memory), LARGEST_BLOCK)

    def rows(self, blocks: Sequence[Block], width: int, dtype: np.dtype[Any]) -> Rows:
        counts = [block.count for block in blocks]
        size = sum(counts) * width * dtype.itemsize
        store = LocalStore(blocks, self) if self.cluster is None else self.cluster.store(blocks, size)
        return StoredRows(store, counts, width, dtype, self).held_if_small()


class LocalStore:
    def __init__(self, blocks: Sequence[Block], scanning: Scanning) -> None:
        self._blocks, self._scanning = blocks, scanning

    def map(self, function: Callable[..., Any], work: Work) -> Iterator[tuple[int, Any]]:
        numbers, most = list(work), int(HELD_SHARE * self._scanning.memory / self._scanning.block_bytes)

        @np.errstate(all="ignore")
        def apply(number: int) -> Any:
            return function(self._blocks[number], *work[number])

        return ((numbers[position], result) for position, result in in_threads(apply, numbers, most))

    def reduce(self, function: Callable[..., T], work: Work, merge: Merge[T], watch: Callable[[int], None]) -> T:
        def in_order() -> Iterator[T]:  # so that runs agree to the bit
            early, outcomes = dict[int, T](), self.map(function, work)
            for done, number in enumerate(work, 1):
                while number not in early:
                    early.update([next(outcomes)])
                yield early.pop(number)
                watch(done)

        return reduce(merge, in_order())

    def select(self, kept: Mapping[int, Indices]) -> "LocalStore":
        return LocalStore([Selected(self._blocks[number], rows) for number, rows in kept.items()], self._scanning)


class StoredRows:
    is_sparse = False

    def __init__(self, store: Store, counts: list[int], width: int, dtype: np.dtype[Any], scanning: Scanning) -> None:
        self._store, self._dtype, self._scanning = store, dtype, scanning
        self._starts = np.cumsum([0, *counts])
        self._parts = [slice(start, start + count) for start, count in zip(self._starts, counts, strict=False)]
        self.shape = (sum(counts), width)
        self.row_entries = width

    @cached_property
    def magnitude(self) -> float:
        return self.reduce(_magnitude, math.hypot)

    def dot(self, v: Floats, origin: Floats | None = None) -> Floats:
        products = np.empty(self.shape[:1] + v.shape[1:])
        work = dict.fromkeys(range(len(self._parts)), (v, origin))
        for done, (number, part) in enumerate(self._store.map(_dot, work), 1):
            products[self._parts[number]] = part
            self._watch(done)
        return products

    def weighted_sum(self, weights: Floats, origin: Floats | None = None) -> Floats:
        return self.reduce(partial(_weighted_sum, origin), np.add, weights)

    def deviations(self, weights: Floats, origin: Floats) -> Floats:
        return self.reduce(partial(_deviations, origin), np.hypot, weights)

    def reduce(self, visit: Callable[..., T], merge: Merge[T], *columns: Any) -> T:
        has_kernels = kernels.repay()
        work = {
            number: (self.shape[1], has_kernels, visit, int(rows.start), *(column[rows] for column in columns))
            for number, rows in enumerate(self._parts)
        }
        return self._store.reduce(_visit, work, merge, self._watch)

    def take(self, indices: Indices) -> Floats:
        return self._gathered(indices, np.dtype(np.float64))

    def select(self, indices: Indices) -> Rows:
        kept = {number: rows for number, (_, rows) in self._split(indices).items()}
        counts = [len(rows) for rows in kept.values()]
        return StoredRows(self._store.select(kept), counts, self.shape[1], self._dtype, self._scanning).held_if_small()

    def held_if_small(self) -> Rows:
        if not self._scanning.holds(math.prod(self.shape) * self._dtype.itemsize):
            return self
        return DenseRows(self._gathered(np.arange(self.shape[0]), self._dtype))

    def _watch(self, done: int) -> None:
        if self._scanning.watch:
            self._scanning.watch(done, len(self._parts))

    def _gathered(self, indices: Indices, dtype: np.dtype[Any]) -> NDArray[Any]:
        order = indices.argsort(kind="stable")
        wanted, points = self._split(indices[order]), np.empty((len(indices), self.shape[1]), dtype)
        for number, part in self._store.map(_take, {number: (rows,) for number, (_, rows) in wanted.items()}):
            points[order[wanted[number][0]]] = part
        return points

    def _split(self, indices: Indices) -> dict[int, tuple[slice, Indices]]:
        """For each block that has any of these rising indices, where they are in the list and in the block."""
        cuts = indices.searchsorted(self._starts)
        spans = {int(number): slice(cuts[number], cuts[number + 1]) for number in np.flatnonzero(np.diff(cuts))}
        return {number: (span, indices[span] - self._starts[number]) for number, span in spans.items()}


class BlockRows:
    """One block as rows of its own, for the function that visits it."""

    is_sparse = False

    def __init__(self, block: Block, width: int) -> None:
        self._block, self.shape, self.row_entries = block, (block.count, width), width

    @property
    def magnitude(self) -> float:
        return math.hypot(*(DenseRows(chunk).magnitude for chunk in self._block.chunks()))

    def dot(self, v: Floats, origin: Floats | None = None) -> Floats:
        return _dot(self._block, v, origin)

    def weighted_sum(self, weights: Floats, origin: Floats | None = None) -> Floats:
        return self.reduce(partial(_weighted_sum, origin), np.add, weights)

    def deviations(self, weights: Floats, origin: Floats) -> Floats:
        return self.reduce(partial(_deviations, origin), np.hypot, weights)

    def reduce(self, visit: Callable[..., T], merge: Merge[T], *columns: Any) -> T:
        def outcomes() -> Iterator[T]:
            first = 0
            for chunk in self._block.chunks():
                yield visit(DenseRows(chunk), first, *(column[first : first + len(chunk)] for column in columns))
                first += len(chunk)

        return reduce(merge, outcomes())

    def take(self, indices: Indices) -> Floats:
        """The indices must be in rising order."""
        return self._block.take(indices).astype(np.float64) if len(indices) else np.empty((0, self.shape[1]))

    def select(self, indices: Indices) -> Rows:
        return DenseRows(self.take(indices))


def _visit(block: Block, width: int, has_kernels: bool, visit: Callable[..., T], first: int, *columns: Any) -> T:
    if has_kernels and not kernels.repay():  # a worker keeps no tally, and follows its client
        kernels.repay(kernels.WORTH_LOADING)
    return visit(BlockRows(block, width), first, *map(np.asarray, columns))


def _magnitude(rows: Rows, first: int) -> float:
    return rows.magnitude


def _weighted_sum(origin: Floats | None, rows: Rows, first: int, weights: Floats) -> Floats:
    return rows.weighted_sum(weights, origin)


def _deviations(origin: Floats, rows: Rows, first: int, weights: Floats) -> Floats:
    return rows.deviations(weights, origin)


def _dot(block: Block, v: Floats, origin: Floats | None) -> Floats:
    return np.concatenate([DenseRows(chunk).dot(v, origin) for chunk in block.chunks()])


def _take(block: Block, indices: Indices) -> NDArray[Any]:
    return block.take(indices)
