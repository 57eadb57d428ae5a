"""One value for each row, such as the labels, left where it is stored and read beside its block of rows."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from hyperrefine.numerics.arithmetic import Indices, Mask
from hyperrefine.rows import Merge, T
from hyperrefine.rows.block import Block
from hyperrefine.rows.stores import LocalStore, Partition, Store

Function = Callable[..., NDArray[Any]]

# No more of a column's distinct values than this, and one, are collected.
MOST_DISTINCT = 2**16


class Piece:
    """One block's values, computed from its `sources` each time that they are needed. It can be pickled."""

    def __init__(self, function: Function, *sources: Any) -> None:
        self._function, self._sources = function, sources

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self._function(*map(np.asanyarray, self._sources)), dtype)


class StoredColumn(NDArrayOperatorsMixin):
    """A vector whose `store` has a `Piece` for each block.

    Its length, its extremes, its sum and a few of its values are found without holding it. For anything else it
    stands in for an array, and is read whole and then kept.
    """

    ndim = 1

    def __init__(self, store: Store, counts: Sequence[int], dtype: Any) -> None:
        self.store, self.partition, self.dtype = store, Partition(counts), np.dtype(dtype)
        self.size = sum(counts)
        self.shape = (self.size,)
        self._whole: NDArray[Any] | None = None

    @classmethod
    def of_blocks(cls, blocks: Sequence[Block], dtype: np.dtype[Any]) -> "StoredColumn":
        """From blocks of one column."""
        return cls(LocalStore([Piece(partial(_values, block)) for block in blocks]), [b.count for b in blocks], dtype)

    @classmethod
    def joined(cls, columns: Sequence[Any]) -> Any:
        """Arrays and columns in files, end to end. The result is an array if they all are."""
        if not any(isinstance(column, cls) for column in columns):
            return np.concatenate(columns)
        dtype, pieces, counts = np.result_type(*{column.dtype for column in columns}), list[Any](), list[int]()
        dtype = np.dtype(dtype.kind) if dtype.kind in "SU" else dtype  # each piece of text keeps its own width
        for column in columns:
            own = column.partition if isinstance(column, cls) else Partition([len(column)])
            parts = parts_of(column, own)
            pieces += parts if column.dtype == dtype else [Piece(partial(np.asarray, dtype=dtype), p) for p in parts]
            counts += own.counts
        return cls(LocalStore(pieces), counts, dtype)

    def cut(self, partition: Partition) -> "StoredColumn":
        """A column in files, with a piece for each of these blocks."""
        pieces, starts = [], self.partition.starts
        for rows in partition.slices:
            low, high = int(starts.searchsorted(rows.start, "right")) - 1, int(starts.searchsorted(rows.stop))
            span = slice(rows.start - starts[low], rows.stop - starts[low])
            pieces.append(Piece(partial(_span, span), *map(self.store.part, range(low, high))))
        return StoredColumn(LocalStore(pieces), partition.counts, self.dtype)

    def mapped(self, function: Function, dtype: Any) -> "StoredColumn":
        """`function` applied to each piece, when that piece is read. It must be picklable."""
        return self.derived(dict.fromkeys(range(len(self.partition.counts)), function), self.partition.counts, dtype)

    def derived(self, functions: Mapping[int, Function], counts: Sequence[int], dtype: Any, *others: Any) -> Any:
        """A column with a piece for each block that has a function, which is also given the parts of `others`."""
        parts = [parts_of(other, self.partition) for other in others]
        work = {number: (function, *(own[number] for own in parts)) for number, function in functions.items()}
        return StoredColumn(self.store.derive(_piece, work), counts, dtype)

    def reduce(self, visit: Callable[..., T], merge: Merge[T], *others: Any) -> T:
        """Call `visit(values, *parts)` on each block's values, and merge the outcomes in order."""
        parts = [parts_of(other, self.partition) for other in others]
        work = {number: (visit, *(own[number] for own in parts)) for number in range(len(self.partition.counts))}
        return self.store.reduce(_visit, work, merge, None)

    def min(self) -> Any:
        return self._summary[0]

    def max(self) -> Any:
        return self._summary[1]

    def sum(self) -> Any:
        return self._summary[2]

    @cached_property
    def distinct(self) -> NDArray[Any]:
        """In rising order. If there are over `MOST_DISTINCT`, some are left out."""
        return self.reduce(_distinct, _merged_distinct)

    def searchsorted(self, values: Indices, side: Any = "left", sorter: None = None) -> Indices:
        """As for an array, in a column that rises."""
        order, found = values.argsort(kind="stable"), np.zeros(len(values), dtype=np.intp)
        cuts = np.append(values[order].searchsorted(self._firsts), len(values))
        wanted = {int(number): order[cuts[number] : cuts[number + 1]] for number in np.flatnonzero(np.diff(cuts))}
        work = {number: (partial(np.searchsorted, v=values[some], side=side),) for number, some in wanted.items()}
        for number, positions in self.store.map(_visit, work):
            found[wanted[number]] = self.partition.starts[number] + positions
        return found

    def __len__(self) -> int:
        return self.size

    def __getitem__(self, key: Any) -> Any:
        if self._whole is not None:
            return self._whole[key]
        if isinstance(key, slice):
            return self[np.arange(*key.indices(self.size))]
        if isinstance(key, tuple) or not self.dtype.itemsize or (indices := np.asarray(key)).dtype.kind not in "iu":
            return np.asarray(self)[key]
        flat = indices.astype(np.intp).ravel()
        if len(flat) and not -self.size <= flat.min() <= flat.max() < self.size:
            raise IndexError(f"an index is out of bounds for a column of {self.size} rows")
        values = self.partition.gathered(self.store, _take, flat % self.size, np.empty(len(flat), self.dtype))
        return values.reshape(indices.shape)[()]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if self._whole is None:
            work = dict.fromkeys(range(len(self.partition.counts)), (np.asarray,))
            pieces = dict(self.store.map(_visit, work))
            self._whole = np.concatenate([pieces[number] for number in work])
        return np.array(self._whole, dtype) if copy else np.asarray(self._whole, dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        arrays = (np.asarray(one) if isinstance(one, StoredColumn) else one for one in inputs)
        return getattr(ufunc, method)(*arrays, **keywords)

    def __iter__(self) -> Any:
        return iter(np.asarray(self))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(np.ndarray, name):
            raise AttributeError(name)
        return getattr(np.asarray(self), name)

    @cached_property
    def _summary(self) -> tuple[Any, Any, Any]:
        return self.reduce(_summary, _merged_summary)

    @cached_property
    def _firsts(self) -> NDArray[Any]:
        return self[self.partition.starts[:-1]]


def parts_of(column: Any, partition: Partition) -> list[Any]:
    """What each block is given of a column: a stored piece if it is cut in the same way, and otherwise a slice."""
    if isinstance(column, StoredColumn) and column.partition.counts == partition.counts:
        return list(map(column.store.part, range(len(partition.counts))))
    return [column[rows] for rows in partition.slices]


def each(function: Function, column: Any) -> Any:
    """A function of each value, applied to an array at once or to a stored column as it is read."""
    if not isinstance(column, StoredColumn):
        return function(column)
    return column.mapped(function, function(np.empty(0, column.dtype)).dtype)


def is_among(values: NDArray[Any], some: NDArray[Any]) -> Mask:
    """`np.isin`, which takes far longer than one or two comparisons."""
    return np.logical_or.reduce([values == value for value in some]) if 0 < len(some) <= 2 else np.isin(values, some)


def _distinct(values: NDArray[Any]) -> NDArray[Any]:
    pair = values[[0, (values != values[0]).argmax()]]  # most blocks have only two labels, which spares the sort
    return np.unique(pair if is_among(values, pair).all() else values)[: MOST_DISTINCT + 1]


def _merged_distinct(one: NDArray[Any], other: NDArray[Any]) -> NDArray[Any]:
    return np.union1d(one, other)[: MOST_DISTINCT + 1]


def _values(block: Block) -> NDArray[Any]:
    return np.concatenate([chunk.ravel() for chunk in block.chunks()])


def _span(span: slice, *pieces: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate(pieces)[span]


def _piece(source: Any, function: Function, *others: Any) -> Piece:
    return Piece(function, source, *others)


def _visit(piece: Any, visit: Callable[..., T], *others: Any) -> T:
    return visit(*map(np.asarray, (piece, *others)))


def _take(piece: Any, indices: Indices) -> NDArray[Any]:
    return np.asarray(piece)[indices]


def _summary(values: NDArray[Any]) -> tuple[Any, Any, Any]:
    return values.min(), values.max(), values.sum()


def _merged_summary(one: tuple[Any, Any, Any], other: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
    return min(one[0], other[0]), max(one[1], other[1]), one[2] + other[2]
