"""Parquet files. A column is read only when it is needed, and the numbers of a large file stay in it."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError, NoRowsError, needing
from hyperrefine.formats.in_place import InPlace, Stamp, check_fits, check_row_count
from hyperrefine.formats.reading import Request
from hyperrefine.formats.tables.cells import SPARK_FAULT, typed, uneven_fault
from hyperrefine.formats.tables.table import LEADING_ROWS, LEADING_TEXT_ROWS, Column, Fault, Kind, Table
from hyperrefine.model.features import check_form
from hyperrefine.numerics.threads import allowed
from hyperrefine.rows.block import Block
from hyperrefine.rows.column import StoredColumn

with needing("parquet"):
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq


class _Plan(NamedTuple):
    """How the feature columns become rows."""

    lengths: dict[str, int | None]  # for each column; None for a plain one
    dtype: np.dtype[Any]
    batch: int  # rows decoded at a time


class ParquetTable(Table):
    def __init__(self, file: IO[bytes], request: Request) -> None:
        self._request, self._source = request, request.path or file.read()
        with _opened(self._source) as parquet:
            self._schema, self._metadata = parquet.schema_arrow, parquet.metadata
        self._names: list[str] = self._schema.names
        self.names, self.width, self.count = self._names, len(self._names), self._metadata.num_rows
        if not self.count:
            raise NoRowsError("it has no rows")
        if len(set(self._names)) < self.width:
            raise InputError("it has two columns of one name")
        marked = (self._schema.pandas_metadata or {}).get("index_columns", ())
        self.index = [j for j, name in enumerate(self._names) if name in marked]
        self.categories = {j for j, field in enumerate(self._schema) if pa.types.is_dictionary(field.type)}
        self._leading: dict[int, Column] = {}

    def stored(self, column: int) -> Column:
        check_row_count(self.count)
        with _opened(self._source, self._metadata) as parquet:
            return _as_column(parquet.read([self._names[column]], use_threads=False).column(0).combine_chunks())

    def column(self, column: int) -> Column:
        leading = self.leading(column)
        return leading if len(leading.values) == self.count else typed(self.stored(column))

    def leading(self, column: int) -> Column:
        if column not in self._leading:
            first = _as_column(self._first_rows.column(column))
            if first.kind is Kind.TEXT or first.length == 0:
                first = _as_column(self._head([self._names[column]], LEADING_TEXT_ROWS).column(0))
            if first.length == 0:
                first = first._replace(fault=Fault("holds no list that has numbers in it"))
            self._leading[column] = typed(first)
        return self._leading[column]

    def may_have_gaps(self, columns: list[int]) -> bool:
        names = {self._names[j] for j in columns}
        for group in map(self._metadata.row_group, range(self._metadata.num_row_groups)):
            for chunk in map(group.column, range(group.num_columns)):
                is_wanted = chunk.path_in_schema in names or chunk.path_in_schema.rsplit(".", 2)[0] in names
                if is_wanted and (chunk.statistics is None or chunk.statistics.null_count != 0):
                    return True
        return False

    def is_in_place(self, columns: list[int]) -> bool:
        leading = [self.leading(j) for j in columns]
        size = self.count * sum((column.length or 1) * column.values.itemsize for column in leading)
        return self._request.leaves_in_place(size)

    def stored_in_place(self, column: int) -> Any:
        first, path = _as_column(self._first_rows.column(column)), self._request.path
        if path is None or first.kind not in (Kind.NUMBERS, Kind.TEXT):
            return None
        stamp, name, metadata = Stamp.of(path), self._names[column], self._metadata
        counts = [metadata.row_group(group).num_rows for group in range(metadata.num_row_groups)]
        blocks = [_ColumnBlock(stamp, name, group, count) for group, count in enumerate(counts) if count]
        return StoredColumn.of_blocks(blocks, np.dtype(str) if first.kind is Kind.TEXT else first.values.dtype)

    def numbers(self, columns: list[int]) -> NDArray[Any] | InPlace:
        request, leading = self._request, {self._names[j]: self.leading(j) for j in columns}
        dtype = np.result_type(*{column.values.dtype for column in leading.values()})
        if dtype.kind != "f" and self.may_have_gaps(columns):
            dtype = np.dtype(np.float64)
        shape = (self.count, sum(column.length or 1 for column in leading.values()))
        check_form(shape, dtype)
        batch = max(request.scanning.block_bytes // 4 // (shape[1] * dtype.itemsize), 1)
        plan = _Plan({name: column.length for name, column in leading.items()}, dtype, batch)
        size = shape[0] * shape[1] * dtype.itemsize
        if request.path and request.leaves_in_place(size):
            stamp, first, blocks = Stamp.of(request.path), 0, list[_ParquetBlock]()
            for group in range(self._metadata.num_row_groups):
                if not blocks or blocks[-1].count >= 4 * batch:  # small groups join up
                    blocks.append(_ParquetBlock(stamp, plan, first))
                blocks[-1].add(group, count := self._metadata.row_group(group).num_rows)
                first += count
            return InPlace([block for block in blocks if block.count], shape, dtype)
        check_fits(size, f"its features have shape {shape}, which takes")
        matrix, first = np.empty(shape, dtype), 0
        with _opened(self._source, self._metadata) as parquet:
            for chunk in _chunks(parquet, plan, None, 0):
                matrix[first : first + len(chunk)] = chunk
                first += len(chunk)
        return matrix

    @cached_property
    def _first_rows(self) -> Any:
        return self._head(None, LEADING_ROWS)

    def _head(self, names: list[str] | None, rows: int) -> Any:
        with _opened(self._source, self._metadata) as parquet:
            return next(batch for batch in parquet.iter_batches(rows, columns=names, use_threads=False) if len(batch))


class _ParquetBlock(Block):
    def __init__(self, stamp: Stamp, plan: _Plan, first: int) -> None:
        self._stamp, self._plan, self._first, self._groups = stamp, plan, first, list[int]()
        self.count = 0

    def add(self, group: int, count: int) -> None:
        self._groups.append(group)
        self.count += count

    def chunks(self) -> Iterator[NDArray[Any]]:
        with _reopened(self._stamp) as parquet:
            yield from _chunks(parquet, self._plan, self._groups, self._first)


class _ColumnBlock(Block):
    """The labels or the weights of one row group."""

    def __init__(self, stamp: Stamp, name: str, group: int, count: int) -> None:
        self._stamp, self._name, self._group, self.count = stamp, name, group, count

    def chunks(self) -> Iterator[NDArray[Any]]:
        with _reopened(self._stamp) as parquet:
            cells = parquet.read_row_group(self._group, [self._name], use_threads=False).column(0)
        column = _as_column(cells.combine_chunks())
        yield (np.array(column.levels, dtype=str)[column.values] if column.kind is Kind.TEXT else column.values)[
            :, None
        ]


def _chunks(parquet: Any, plan: _Plan, groups: list[int] | None, first: int) -> Iterator[NDArray[Any]]:
    in_parallel = groups is None and allowed() > 1
    for batch in parquet.iter_batches(plan.batch, groups, list(plan.lengths), use_threads=in_parallel):
        if not len(batch):
            continue
        parts = []
        for name, length in plan.lengths.items():
            column = typed(_as_column(batch.column(name), length))
            fault = column.fault
            if not fault and (column.kind is Kind.TEXT or column.length != length):
                fault = Fault("holds other values than its first rows do")
            if not fault and plan.dtype.kind != "f" and column.values.dtype.kind == "f":
                fault = Fault("has a missing value", int(np.isnan(column.values).argmax()) // (length or 1))
            if fault:
                raise InputError(f"row {first + (fault.row or 0)} (counting from 0), column {name} {fault.cause}")
            parts.append(column.values.reshape(len(batch), -1))
        yield (
            parts[0].astype(plan.dtype, copy=False)
            if len(parts) == 1
            else np.vstack([part.T for part in parts], dtype=plan.dtype).T
        )
        first += len(batch)


def _as_column(array: Any, length: int | None = None) -> Column:
    """Lists must have this `length`, or else that of the first."""
    if isinstance(array.type, pa.BaseExtensionType):  # such as a tensor, which is stored as a list
        array = array.cast(array.type.storage_type)
    if pa.types.is_dictionary(array.type):
        array = array.cast(array.type.value_type)
    kind = array.type
    if pa.types.is_decimal(kind) or pa.types.is_null(kind):
        array = array.cast(pa.string()).cast(pa.float64())  # the direct cast does not round correctly
    if pa.types.is_boolean(kind) and array.null_count:
        array = array.cast(pa.float32())
    if _holds_numbers(kind):
        return Column(Kind.NUMBERS, array.to_numpy(zero_copy_only=False))
    is_list = pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind)
    if is_list and _holds_numbers(kind.value_type):
        return _as_vectors(array, length)
    if pa.types.is_struct(kind) and [field.name for field in kind] == ["type", "size", "indices", "values"]:
        return Column(Kind.OTHER, np.empty(0), fault=SPARK_FAULT)
    try:
        encoded = array.cast(pa.large_string()).dictionary_encode()
    except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
        return Column(Kind.OTHER, np.empty(0), fault=Fault(f"holds {kind}, not numbers or text"))
    return Column(Kind.TEXT, encoded.indices.fill_null(-1).to_numpy(), encoded.dictionary.to_pylist())


def _as_vectors(array: Any, length: int | None) -> Column:
    lengths = pc.list_value_length(array).fill_null(-1).to_numpy()
    present = lengths >= 0
    length = length or max(int(lengths[present.argmax()]), 0)
    if (wrong := np.flatnonzero(present & ((lengths != length) | (length == 0)))).size:
        return Column(Kind.OTHER, np.empty(0), fault=uneven_fault(lengths[wrong[0]], length, int(wrong[0])))
    values = _as_column(array.flatten()).values.reshape(present.sum(), length)
    if not present.all():
        values, known = np.full((len(array), length), np.nan, np.result_type(values, np.float32)), values
        values[present] = known
    return Column(Kind.VECTORS, values)


def _holds_numbers(kind: Any) -> bool:
    types = pa.types
    tests = (types.is_floating, types.is_integer, types.is_boolean, types.is_decimal, types.is_null)
    return any(test(kind) for test in tests)


@contextmanager
def _reopened(stamp: Stamp) -> Iterator[Any]:
    stamp.check()
    try:
        with _opened(stamp.path, _footer(stamp)) as parquet:
            yield parquet
    except InputError as error:
        raise InputError(f"{stamp.path}: {error}") from None


@lru_cache(maxsize=4)
def _footer(stamp: Stamp) -> Any:
    """It describes every row group, so parsing it for each would take time in the square of their number."""
    with _opened(stamp.path) as parquet:
        return parquet.metadata


@contextmanager
def _opened(source: str | bytes, metadata: Any = None) -> Iterator[Any]:
    file = source if isinstance(source, str) else io.BytesIO(source)
    try:
        # Without a buffer, PyArrow reads a row group's whole column at once.
        with pq.ParquetFile(
            file, metadata=metadata, buffer_size=2**18, pre_buffer=False, page_checksum_verification=True
        ) as parquet:
            yield parquet
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it cannot be read as Parquet, and may be cut short or damaged ({error})") from None
