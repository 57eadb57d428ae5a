"""Parquet files with plain columns, list columns of embeddings, or both."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError, NoRowsError, needing
from hyperrefine.formats.columns import Columns
from hyperrefine.formats.in_place import InPlace, Stamp, check_fits, check_row_count
from hyperrefine.formats.reading import Content, Request
from hyperrefine.model.features import check_form
from hyperrefine.rows.block import Block

with needing("parquet"):
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.parquet as pq


class _Plan(NamedTuple):
    """How the feature columns become rows."""

    lengths: dict[str, int | None]  # for each column; None for a plain one
    dtype: np.dtype[Any]
    batch: int  # rows decoded at a time

    @property
    def width(self) -> int:
        return sum(length or 1 for length in self.lengths.values())

    @property
    def names(self) -> list[str]:
        return [f"{name}[{k}]" if length else name for name, length in self.lengths.items() for k in range(length or 1)]


def read_parquet(file: IO[bytes], request: Request) -> Content:
    with _explaining():
        parquet = _open(request.path or file)
        schema, count = parquet.schema_arrow, parquet.metadata.num_rows
        if not count:
            raise NoRowsError("it has no rows")
        if len(set(schema.names)) < len(schema.names):
            raise InputError("it has two columns of one name")
        check_row_count(count)

        @cache
        def whole(j: int) -> Any:
            return parquet.read([schema.names[j]]).column(0)

        model = request.model
        if model and model.names and not set(model.names) <= set(schema.names):
            stems = dict.fromkeys(re.sub(r"\[\d+\]$", "", name) for name in model.names)
            request = request._replace(model=model._replace(names=list(stems)))
        columns = Columns(schema.names, len(schema.names), request, _index(schema))
        lists = [j for j, field in enumerate(schema) if _is_list(field.type)]
        if request.options.label is None and len(columns.candidates) > 1:
            columns.candidates = [j for j in columns.candidates if j not in lists]
        roles = columns.roles(lambda j: _values(pc.unique(_decoded(whole(j)).drop_null())), count)
        names, notes = [schema.names[j] for j in roles.features], roles.notes

        y = weights = None
        if roles.label is not None and request.predicting and whole(roles.label).null_count:
            notes += (f"Left out {columns.name(roles.label)}, in which labels are missing.",)
            roles = roles._replace(label=None)
        if roles.label is not None:
            y = _values(_complete(whole(roles.label), schema.names[roles.label], 0))
        if roles.weights is not None:
            weights = _values(_complete(whole(roles.weights), schema.names[roles.weights], 0))
        plan = _plan(parquet, names, request.scanning.block_bytes // 4)
        is_by_name = request.predicting and not request.options.columns
        if (
            is_by_name
            and model
            and model.names
            and list(map(str.lower, model.names)) != list(map(str.lower, plan.names))
        ):
            raise InputError(f"its lists are not as long as the result's; their lengths are {plan.lengths}")
        X = _features(parquet, plan, request)
    return Content(
        X,
        y,
        "a table" if roles.label is None else f"labels in {columns.name(roles.label)}",
        plan.names,
        notes,
        weights,
        None if roles.weights is None else columns.name(roles.weights),
        None if roles.label is None else columns.key(roles.label),
    )


def read_label_column(file: IO[bytes]) -> NDArray[Any]:
    with _explaining():
        table = _open(file).read()
        columns = [j for j in range(table.num_columns) if j not in _index(table.schema)]
        if len(columns) != 1:
            raise InputError(f"it has {len(columns)} columns, where one of labels should be")
        return _values(_complete(table.column(columns[0]), table.column_names[columns[0]], 0))


def _index(schema: Any) -> list[int]:
    """The columns that pandas marks as a frame's index."""
    marked = (schema.pandas_metadata or {}).get("index_columns", ())
    return [j for j, name in enumerate(schema.names) if name in marked]


def _plan(parquet: Any, names: list[str], batch_bytes: int) -> _Plan:
    if not names:
        raise InputError("it has no feature columns")
    first = next(batch for batch in parquet.iter_batches(1, columns=names) if len(batch))
    lengths: dict[str, int | None] = {}
    dtypes = []
    for name in names:
        column, lengths[name] = _decoded(first.column(name)), None
        if _is_list(column.type):
            if not (column := _complete(column, name, 0).flatten()):
                raise InputError(f"row 0 (counting from 0) of column {name} is an empty list")
            lengths[name] = len(column)
        kind = pa.float64() if pa.types.is_decimal(column.type) else column.type
        if not (pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_boolean(kind)):
            raise InputError(
                f"column {name} holds {kind}, not numbers; leave it out with --drop, pick the features with --columns, "
                "or make it the labels with --label"
            )
        dtypes.append(pa.array([], kind).to_numpy(zero_copy_only=False).dtype)
    plan = _Plan(lengths, np.result_type(*dtypes), 0)
    return plan._replace(batch=max(batch_bytes // (plan.width * plan.dtype.itemsize), 1))


def _features(parquet: Any, plan: _Plan, request: Request) -> NDArray[Any] | InPlace:
    metadata = parquet.metadata
    shape = (metadata.num_rows, plan.width)
    check_form(shape, plan.dtype)
    size = shape[0] * shape[1] * plan.dtype.itemsize
    if request.path and request.leaves_in_place(size):
        stamp, first, blocks = Stamp.of(request.path), 0, list[_ParquetBlock]()
        for group in range(metadata.num_row_groups):  # opening the file reads its whole footer, so small groups join up
            if not blocks or blocks[-1].count >= 4 * plan.batch:
                blocks.append(_ParquetBlock(stamp, plan, first))
            blocks[-1].add(group, count := metadata.row_group(group).num_rows)
            first += count
        return InPlace([block for block in blocks if block.count], shape, plan.dtype)
    check_fits(size, f"its features have shape {shape}, which takes")
    matrix, first = np.empty(shape, plan.dtype), 0
    for chunk in _chunks(parquet, plan, None, 0):
        matrix[first : first + len(chunk)] = chunk
        first += len(chunk)
    return matrix


class _ParquetBlock(Block):
    def __init__(self, stamp: Stamp, plan: _Plan, first: int) -> None:
        self._stamp, self._plan, self._first, self._groups = stamp, plan, first, list[int]()
        self.count = 0

    def add(self, group: int, count: int) -> None:
        self._groups.append(group)
        self.count += count

    def chunks(self) -> Iterator[NDArray[Any]]:
        self._stamp.check()
        try:
            with _explaining(), _open(self._stamp.path) as parquet:
                yield from _chunks(parquet, self._plan, self._groups, self._first)
        except InputError as error:
            raise InputError(f"{self._stamp.path}: {error}") from None


def _chunks(parquet: Any, plan: _Plan, groups: list[int] | None, first: int) -> Iterator[NDArray[Any]]:
    for batch in parquet.iter_batches(plan.batch, groups, list(plan.lengths), use_threads=groups is None):
        if not len(batch):
            continue
        parts = [_numbers(batch.column(name), name, length, first) for name, length in plan.lengths.items()]
        yield (
            parts[0].astype(plan.dtype, copy=False)
            if len(parts) == 1
            else np.vstack([p.T for p in parts], dtype=plan.dtype).T
        )
        first += len(batch)


def _numbers(column: Any, name: str, length: int | None, first: int) -> NDArray[Any]:
    """One row for each of the column's, where `first` is the number of the first."""
    column = _complete(column, name, first)
    if length:
        lengths = pc.list_value_length(column).to_numpy()
        if (wrong := np.flatnonzero(lengths != length)).size:
            place = f"row {first + wrong[0]} (counting from 0) of column {name}"
            raise InputError(f"{place} has {lengths[wrong[0]]} values, but the first row has {length}")
        column = _complete(column.flatten(), name, first, length)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.string()).cast(pa.float64())  # the direct cast does not round correctly
    return column.to_numpy(zero_copy_only=False).reshape(-1, length or 1)


def _complete(column: Any, name: str, first: int, length: int = 1) -> Any:
    if (column := _decoded(column)).null_count:
        row = first + pc.index(column.is_null(), True).as_py() // length
        raise InputError(f"row {row} (counting from 0) of column {name} has a missing value")
    return column


def _values(column: Any) -> NDArray[Any]:
    """Labels or weights."""
    if _is_list(column.type):
        return np.array(column.to_pylist(), dtype=object if len(pc.unique(pc.list_value_length(column))) > 1 else None)
    if pa.types.is_decimal(column.type):
        column = column.cast(pa.float64())
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type) or pa.types.is_boolean(column.type):
        return column.to_numpy(zero_copy_only=False)
    distinct = pc.unique(column := column.cast(pa.large_string()))
    return np.array(distinct.to_pylist(), dtype=str)[pc.index_in(column, distinct).to_numpy(zero_copy_only=False)]


def _decoded(column: Any) -> Any:
    if isinstance(column.type, pa.BaseExtensionType):  # such as a tensor, which is stored as a list
        return column.cast(column.type.storage_type)
    return column.cast(column.type.value_type) if pa.types.is_dictionary(column.type) else column


def _is_list(kind: Any) -> bool:
    kind = getattr(kind, "storage_type", kind)
    return bool(pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind))


def _open(source: str | IO[bytes]) -> Any:
    # Without a buffer, PyArrow reads a row group's whole column at once.
    return pq.ParquetFile(source, buffer_size=2**18, pre_buffer=False, page_checksum_verification=True)


@contextmanager
def _explaining() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"it cannot be read as Parquet, and may be cut short or damaged ({error})") from None
