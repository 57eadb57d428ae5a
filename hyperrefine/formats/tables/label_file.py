"""Labels in a file of their own, and pairing them with the rows."""

from typing import IO

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.formats.reading import GivenLabels, Request
from hyperrefine.formats.tables.cells import as_categories, as_number, is_number
from hyperrefine.formats.tables.delimited import SEPARATORS, SPACES, find_separator, split_records
from hyperrefine.formats.tables.held import HeldTable
from hyperrefine.formats.tables.identifiers import counts_rows, is_named_identifier
from hyperrefine.formats.tables.labelling import label_column
from hyperrefine.formats.tables.layout import Record, trimmed
from hyperrefine.formats.tables.names import LABEL_NAMES, may_name_row_number, names_id, names_index
from hyperrefine.formats.tables.table import Column, Kind, Table
from hyperrefine.formats.text import as_text
from hyperrefine.model.labels import listing
from hyperrefine.numerics.arithmetic import Indices


class LabelLines(HeldTable):
    """One label a line, alone or after a row key. The count of `rows` to be labelled helps to tell a heading."""

    is_text = True

    def __init__(self, file: IO[bytes], encoding: str | None, rows: int) -> None:
        with as_text(file, encoding) as text:
            lines = text.readlines()
        split = split_records(lines, SPACES if _are_spaced_pairs(lines) else find_separator(lines, SEPARATORS[:-1]))
        if not (records := [r._replace(cells=cells) for r in split if (cells := trimmed(r.cells))]):
            raise InputError("it is empty")
        names = records.pop(0).cells if _has_heading(records, rows) else None
        width = len(names or records[0].cells)
        if long := [record for record in records if len(record.cells) > width]:
            raise InputError(f"line {long[0].line} holds {','.join(long[0].cells)[:40]!r}, where one label should be")
        columns = {j: Column.of_text("".join(r.cells[j : j + 1]) for r in records) for j in range(width)}
        super().__init__(names, columns, None)
        self._lines = [record.line for record in records]

    def place(self, row: int) -> str:
        return f"line {self._lines[row]}"


def _are_spaced_pairs(lines: list[str]) -> bool:
    """Whether each line is a key, spaces and a label. A label of two words, such as New York, would repeat whole."""
    pairs = [words for words in map(str.split, lines) if words]
    if any(len(pair) != 2 or pair[0][-1] in SEPARATORS for pair in pairs):
        return False
    return len({key for key, _ in pairs}) == len(pairs) > len({label for _, label in pairs})


def _has_heading(records: list[Record], rows: int) -> bool:
    first, later = records[0].cells, [record.cells for record in records[1:]]
    if len(first) == 1 or not later:
        if len(later) == rows and first == ["0"]:
            cause = f"it has one line more than the {rows:,} rows"
            raise InputError(f"{cause}; if its first is the heading 0, save it with header=False")
        return len(later) == rows and not is_number(first[0]) and first not in later
    key = first[0]
    if not key or names_index(key) or names_id(key) or may_name_row_number(key):
        return not any(map(str.isdecimal, key)) or names_index(key)
    if is_number(first[-1]) or any(cells[-1] == first[-1] for cells in later):
        return False
    return len(records) != rows or first[-1].lower() in LABEL_NAMES or is_number(later[0][0]) > is_number(key)


def labels_in(table: Table, request: Request) -> GivenLabels:
    """The labels of a table that has one column of them, and perhaps one of row keys."""
    columns = list(range(table.width))
    named = [j for j in columns if table.key(j).lower() in LABEL_NAMES]
    keys = [j for j in columns if j not in named and (j in table.index or is_named_identifier(table, j))]
    left = named or [j for j in columns if j not in keys] or columns[-1:]
    if len(left) > 1 and not keys and table.width == 2:
        left = [1]
    if len(left) != 1:
        raise InputError(
            f"it has {table.width} columns, where there should be labels and at most a row key beside them"
        )
    labels = label_column(table, left[0], request.model.classes if request.model else ())
    if labels.gaps.any():
        raise InputError(f"{table.place(int(labels.gaps.argmax()))} has no label")
    if not (others := [j for j in (*keys, *columns) if j != left[0]]):
        return GivenLabels(labels.values, notes=labels.notes)
    name = table.names[others[0]] if table.names else ""
    is_unnamed = names_index(name) and not names_id(name)
    return GivenLabels(labels.values, _keys(table, others[0]), "" if is_unnamed else name, labels.notes)


def paired(given: GivenLabels, table: Table) -> tuple[Indices, int] | None:
    """The position of each row's label, and the table's column of keys. None if they can only pair by position."""
    if given.keys is None:
        return None
    same = table.matches(given.key_name)[:1]
    columns = same or [j for j in range(table.width) if j in table.index or is_named_identifier(table, j)]
    is_sure = bool(columns)
    if not columns and (table.leading(0).kind is Kind.TEXT or table.names is None or counts_rows(table, 0)):
        columns = [0]
        is_sure = table.leading(0).kind is Kind.TEXT and not set(_keys(table, 0)).isdisjoint(given.keys)
    is_default = not given.key_name and given.keys in (_counting(len(given.keys), start) for start in (0, 1))
    for column in columns:
        keys = _keys(table, column)
        if keys == given.keys and (is_sure or len(set(keys)) == len(keys)):
            return np.arange(table.count), column
        positions = {key: k for k, key in enumerate(given.keys)}
        if not positions.keys() >= set(keys) and all(
            map(str.isdecimal, keys + given.keys)
        ):  # one may have lost its zeros
            keys, positions = [str(as_number(k)) for k in keys], {str(as_number(k)): n for k, n in positions.items()}
        # Keys that may belong to another column must match one for one.
        is_meant = bool(same) or (is_sure and (not is_default or len(keys) != len(given.keys)))
        is_meant |= len(set(keys)) == len(keys) == len(given.keys)
        if is_meant and positions.keys() >= set(keys):
            if len(positions) < len(given.keys):
                twice = next(key for k, key in enumerate(given.keys) if positions.get(key, k) != k)
                raise InputError(f"the file of labels has the row key {twice!r} more than once")
            return np.array([positions[key] for key in keys]), column
    if is_sure and not is_default:
        absent = listing(sorted(set(_keys(table, columns[0])) - set(given.keys)))
        raise InputError(f"the file of labels has no row for these keys of {table.title(columns[0])}: {absent}")
    return None


def _keys(table: Table, column: int) -> list[str]:
    stored = table.stored(column)
    return as_categories(stored).strings() if stored.kind in (Kind.NUMBERS, Kind.TEXT) else [""] * table.count


def _counting(count: int, start: int) -> list[str]:
    return list(map(str, range(start, start + count)))
