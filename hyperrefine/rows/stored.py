"""Rows that stay where they are stored. Each operation is mapped over the blocks, and the parts are combined."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.numerics.threads import in_threads
from hyperrefine.rows import Rows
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
        return math.hypot(*(part for _, part in sorted(self._scan(_magnitude, lambda rows: ()))))

    def dot(self, v: Floats, origin: Floats | None = None) -> Floats:
        products = np.empty(self.shape[:1] + v.shape[1:])
        for number, part in self._scan(_dot, lambda rows: (v, origin)):
            products[self._parts[number]] = part
        return products

    def weighted_sum(self, weights: Floats, origin: Floats | None = None) -> Floats:
        return self._combined(DenseRows.weighted_sum, np.add, weights, origin)

    def deviations(self, weights: Floats, origin: Floats) -> Floats:
        return self._combined(DenseRows.deviations, np.hypot, weights, origin)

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

    def _scan(
        self, function: Callable[..., Any], arguments: Callable[[slice], tuple[Any, ...]]
    ) -> Iterator[tuple[int, Any]]:
        work = {number: arguments(rows) for number, rows in enumerate(self._parts)}
        for done, outcome in enumerate(self._store.map(function, work), 1):
            yield outcome
            if self._scanning.watch:
                self._scanning.watch(done, len(work))

    def _combined(
        self, method: Callable[..., Floats], combine: np.ufunc, weights: Floats, origin: Floats | None
    ) -> Floats:
        parts = dict(self._scan(_by_chunks, lambda rows: (method, combine, weights[rows], origin)))
        return reduce(combine, (parts[number] for number in sorted(parts)))  # in order, so that runs agree to the bit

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


def _magnitude(block: Block) -> float:
    return math.hypot(*(DenseRows(chunk).magnitude for chunk in block.chunks()))


def _dot(block: Block, v: Floats, origin: Floats | None) -> Floats:
    return np.concatenate([DenseRows(chunk).dot(v, origin) for chunk in block.chunks()])


def _by_chunks(
    block: Block, method: Callable[..., Floats], combine: np.ufunc, weights: Floats, origin: Floats | None
) -> Floats:
    parts = []
    for chunk in block.chunks():
        parts.append(method(DenseRows(chunk), weights[: len(chunk)], origin))
        weights = weights[len(chunk) :]
    return reduce(combine, parts)


def _take(block: Block, indices: Indices) -> NDArray[Any]:
    return block.take(indices)
