"""Putting the numbers and the categories of a table together as rows of features."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperrefine.formats.in_place import InPlace, check_fits
from hyperrefine.formats.tables.table import chunks_of
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask
from hyperrefine.rows import blocks
from hyperrefine.rows.block import Block
from hyperrefine.rows.stored import Scanning

# The rows are sparse if there are this many features, and they outnumber the table's cells in a row this many times.
FEWEST_SPARSE_FEATURES = 256
SPARSE_RATIO = 8


class Survey(NamedTuple):
    """Where numbers are missing, and the means of the rest."""

    rows: Mask  # that have a gap
    counts: Indices  # for each column of the matrix, its gaps in the rows that are used
    firsts: Indices  # the first such row
    means: Floats


def survey(numbers: NDArray[Any] | InPlace, weights: Floats, complete: Mask | None) -> Survey:
    """One scan, in which rows of weight zero do not count.

    Given the rows that are `complete` in the other columns, the means are over those that are complete here too.
    """
    count, width = numbers.shape
    rows, counts, firsts = np.zeros(count, dtype=bool), np.zeros(width, dtype=np.intp), np.full(width, count)
    sums, totals, start = np.zeros(width), np.zeros(width), 0
    with np.errstate(all="ignore"):
        for chunk in chunks_of(numbers):
            span = slice(start, start + len(chunk))
            shares = weights[span] if complete is None else weights[span] * complete[span]
            if np.isnan(part := shares @ chunk).any():
                gaps = np.isnan(chunk)
                rows[span] = incomplete = gaps.any(axis=1)
                used = gaps & (weights[span] > 0)[:, None]
                counts += used.sum(axis=0)
                firsts = np.minimum(firsts, np.where(used.any(axis=0), start + used.argmax(axis=0), count))
                shares = shares if complete is None else shares * ~incomplete
                part = shares @ np.where(np.isfinite(chunk), chunk, 0)
                totals -= shares @ gaps
            sums += part
            totals += shares.sum()
            start += len(chunk)
        means = np.where(counts < np.count_nonzero(weights), sums / totals, 0.0)
    return Survey(rows, counts, firsts, np.where(np.isfinite(means), means, 0.0))


class Assembly(NamedTuple):
    """How a chunk of the numbers becomes rows of features."""

    width: int
    positions: Indices  # of the numbers among the features
    fill: Floats | None  # for each of the numbers, where it is missing

    def filled(self, numbers: NDArray[Any]) -> NDArray[Any]:
        return numbers if self.fill is None else np.where(np.isnan(numbers), self.fill, numbers)

    def dense(self, numbers: NDArray[Any], ones: NDArray[np.int32]) -> NDArray[Any]:
        """`ones` has, for each row and categorical column, the feature that is 1, or −1 if none is."""
        if not ones.shape[1]:
            return self.filled(numbers)
        rows = np.zeros((len(ones), self.width))
        rows[:, self.positions] = self.filled(numbers)
        which, column = np.nonzero(ones >= 0)
        rows[which, ones[which, column]] = 1
        return rows

    def sparse(self, numbers: NDArray[Any], ones: NDArray[np.int32]) -> Any:
        from scipy.sparse import csr_array

        values = np.hstack([self.filled(numbers), ones >= 0], dtype=np.float64)
        features = np.hstack([np.broadcast_to(self.positions, numbers.shape), ones])
        which, column = np.nonzero(values)
        return csr_array((values[which, column], (which, features[which, column])), shape=(len(ones), self.width))


def assembled(numbers: NDArray[Any] | InPlace, ones: NDArray[np.int32], assembly: Assembly, scanning: Scanning) -> Any:
    """An array, a sparse matrix if there are many levels, or blocks if the numbers are too large to hold."""
    if assembly.fill is None and not ones.shape[1]:
        return numbers
    count, cells = len(ones), numbers.shape[1] + ones.shape[1]
    is_sparse = assembly.width >= max(FEWEST_SPARSE_FEATURES, SPARSE_RATIO * cells) and scanning.cluster is None
    if isinstance(numbers, InPlace):
        if not (is_sparse and scanning.holds(8 * count * cells)):
            coded, start = list[Block](), 0
            for block in numbers.blocks:
                coded.append(
                    _CodedBlock(block, ones[start : (start := start + block.count)], assembly, scanning.block_bytes)
                )
            return InPlace(coded, (count, assembly.width), np.dtype(np.float64))
        numbers = np.concatenate(list(chunks_of(numbers)))
    if is_sparse:
        return assembly.sparse(numbers, ones)
    check_fits(8 * count * assembly.width, f"its {assembly.width:,} features take")
    return assembly.dense(numbers, ones)


class _CodedBlock(Block):
    def __init__(self, numbers: Block, ones: NDArray[np.int32], assembly: Assembly, chunk_bytes: int) -> None:
        self._numbers, self._ones, self._assembly, self._chunk_bytes = numbers, ones, assembly, chunk_bytes
        self.count = numbers.count

    def chunks(self) -> Iterator[NDArray[Any]]:
        ones = self._ones
        for chunk in self._numbers.chunks():
            for rows in blocks(len(chunk), 8 * self._assembly.width, self._chunk_bytes):
                yield self._assembly.dense(chunk[rows], ones[rows])
            ones = ones[len(chunk) :]
