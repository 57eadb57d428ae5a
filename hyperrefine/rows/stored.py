"""Rows that stay where they are stored. Each operation is mapped over the blocks, and the parts are combined."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperrefine.numerics import kernels
from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.rows import Merge, Rows, T
from hyperrefine.rows.block import Block, Selected
from hyperrefine.rows.column import StoredColumn, parts_of
from hyperrefine.rows.dense import DenseRows
from hyperrefine.rows.stores import LocalStore, Partition, Store, Work

DEFAULT_MEMORY = 2**30
# Rows are read into memory if they fit in this share of the budget.
HELD_SHARE = 1 / 4
# A block is this share of the budget, and at most this large. As many as make up the held share are read at once.
BLOCK_SHARE = 1 / 32
LARGEST_BLOCK = 2**25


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
        most = int(HELD_SHARE * self.memory / max(self.block_bytes, 1))
        store = LocalStore(blocks, most) if self.cluster is None else self.cluster.store(blocks, size)
        return StoredRows(store, counts, width, dtype, self).held_if_small()


class StoredRows:
    is_sparse = False

    def __init__(self, store: Store, counts: list[int], width: int, dtype: np.dtype[Any], scanning: Scanning) -> None:
        self.store, self.partition, self._dtype, self._scanning = store, Partition(counts), dtype, scanning
        self.shape = (sum(counts), width)
        self.row_entries = width

    @cached_property
    def magnitude(self) -> float:
        return self.reduce(_magnitude, math.hypot)

    def dot(self, v: Floats, origin: Floats | None = None) -> Floats:
        products = np.empty(self.shape[:1] + v.shape[1:])
        work = dict.fromkeys(range(len(self.partition.slices)), (v, origin))
        for done, (number, part) in enumerate(self.store.map(_dot, work), 1):
            products[self.partition.slices[number]] = part
            self._watch(done)
        return products

    def weighted_sum(self, weights: Floats, origin: Floats | None = None) -> Floats:
        return self.reduce(partial(_weighted_sum, origin), np.add, weights)

    def deviations(self, weights: Floats, origin: Floats) -> Floats:
        return self.reduce(partial(_deviations, origin), np.hypot, weights)

    def reduce(self, visit: Callable[..., T], merge: Merge[T], *columns: Any) -> T:
        has_kernels = kernels.repay()
        parts = [parts_of(column, self.partition) for column in columns]
        work = {
            number: (self.shape[1], has_kernels, visit, rows.start, *(own[number] for own in parts))
            for number, rows in enumerate(self.partition.slices)
        }
        return self.store.reduce(_visit, work, merge, self._watch)

    def take(self, indices: Indices) -> Floats:
        return self._gathered(indices, np.dtype(np.float64))

    def select(self, indices: Indices) -> Rows:
        work = {number: (rows, len(rows)) for number, (_, rows) in self.partition.split(indices).items()}
        return self._selected(work)

    def select_in_blocks(self, numbers: list[int], kept: StoredColumn) -> Rows:
        """Some rows of these blocks. For each block, `kept` has a piece with their rising indices in it."""
        pieces = zip(parts_of(kept, kept.partition), kept.partition.counts, strict=True)
        return self._selected(dict(zip(numbers, pieces, strict=True)))

    def _selected(self, work: Work) -> Rows:
        store, counts = self.store.derive(Selected, work), [count for _, count in work.values()]
        return StoredRows(store, counts, self.shape[1], self._dtype, self._scanning).held_if_small()

    def held_if_small(self) -> Rows:
        if not self._scanning.holds(math.prod(self.shape) * self._dtype.itemsize):
            return self
        return DenseRows(self._gathered(np.arange(self.shape[0]), self._dtype))

    def _watch(self, done: int) -> None:
        if self._scanning.watch:
            self._scanning.watch(done, len(self.partition.slices))

    def _gathered(self, indices: Indices, dtype: np.dtype[Any]) -> NDArray[Any]:
        return self.partition.gathered(self.store, _take, indices, np.empty((len(indices), self.shape[1]), dtype))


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
