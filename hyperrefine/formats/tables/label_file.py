"""Labels in a file of their own, and pairing them with the rows."""

from functools import partial
from typing import IO

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.formats.reading import GivenLabels, Request, RowKeys
from hyperrefine.formats.tables.cells import as_categories, as_number, is_number
from hyperrefine.formats.tables.delimited import SEPARATORS, SPACES, find_separator, split_records
from hyperrefine.formats.tables.held import HeldTable
from hyperrefine.formats.tables.identifiers import FEWEST_ROWS, counts_rows, is_named_identifier, is_saved_index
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
    if len(left) > 1 and not named:
        left = [j for j in left if not _holds_distinct_words(table, j)] or left
    if len(left) > 1 and not keys and table.width == 2:
        left = [1]
    if len(left) != 1:
        raise InputError(
            f"it has {table.width} columns, and which holds the labels is unclear; name that one label, "
            "or keep only it and a row key"
        )
    labels = label_column(table, left[0], request.model.classes if request.model else ())
    if labels.gaps.any():
        raise InputError(f"{table.place(int(labels.gaps.argmax()))} has no label")
    others = [j for j in columns if j != left[0]]
    keys = [j for j in others if j in keys or _holds_distinct_words(table, j)] or others[:1]
    if len(beside := [j for j in others if not is_saved_index(table, j)]) == 1 and beside[0] not in keys:
        keys += beside * (len(set(_keys(table, beside[0]))) == table.count)
    # A saved index comes last, since it may only count the lines of a file that was sorted or shuffled.
    found = [RowKeys(_key_name(table, j), _keys(table, j)) for j in sorted(keys, key=partial(is_saved_index, table))]
    if not found:
        return GivenLabels(labels.values, notes=labels.notes)
    return GivenLabels(labels.values, found[0].values, found[0].name, labels.notes, tuple(found[1:]))


def _key_name(table: Table, column: int) -> str:
    return table.names[column] if table.names and not is_saved_index(table, column) else ""


def _holds_distinct_words(table: Table, column: int) -> bool:
    whole = table.column(column)
    return whole.kind is Kind.TEXT and len(whole.levels) == table.count


def paired(given: GivenLabels, table: Table) -> tuple[Indices, int] | None:
    """The position of each row's label, and the table's column of keys. None if they can only pair by position."""
    if given.keys is None:
        return None
    choices = [RowKeys(given.key_name, given.keys), *given.other_keys]
    for keys in choices:
        if columns := table.matches(keys.name)[:1] or _columns_sharing_words(table, keys):
            return _joined(keys, table, columns, is_sure=True, is_required=True)

    identifiers = [j for j in range(table.width) if j in table.index or is_named_identifier(table, j)]
    for keys in choices:
        # A saved index is for a saved index, and a named key is for a named identifier.
        columns = sorted(identifiers, key=lambda j: is_saved_index(table, j) == bool(keys.name))
        if not _count_lines(keys):
            numbers = {as_number(key) for key in keys.values if is_number(key)}
            columns += [j for j in range(table.width) if j not in identifiers and _starts_among(table, j, numbers)]
        elif not columns and (table.names is None or counts_rows(table, 0)):
            columns = [0]
        is_required = bool(identifiers) and keys is choices[-1] and not _only_count(keys)
        if pairing := _joined(keys, table, columns, is_sure=bool(identifiers), is_required=is_required):
            return pairing
    return None


def _columns_sharing_words(table: Table, keys: RowKeys) -> list[int]:
    """The columns of text that hold some of these keys. Words do not agree by chance, as numbers may."""
    words = {key for key in keys.values if key and not is_number(key)}
    if 2 * len(words) <= len(keys.values):
        return []
    texts = (j for j in range(table.width) if table.leading(j).kind is Kind.TEXT)
    return [j for j in texts if not words.isdisjoint(as_categories(table.leading(j)).levels)]


def _starts_among(table: Table, column: int, numbers: set[float]) -> bool:
    """A quick test, which spares most columns of a wide table from being compared whole."""
    leading = table.leading(column)
    if leading.kind is not Kind.NUMBERS:
        return leading.kind is Kind.TEXT and column == 0  # such as ticket numbers, of which some have letters
    first = leading.values[:FEWEST_ROWS].tolist()
    return len(set(first)) == len(first) and all(value % 1 == 0 for value in first) and numbers.issuperset(first)


def _joined(
    keys: RowKeys, table: Table, columns: list[int], *, is_sure: bool, is_required: bool
) -> tuple[Indices, int] | None:
    """Join on the first of these columns whose cells are all among the keys.

    With `is_sure`, the first column is known to name the rows. Any other must match the keys one for one.
    """
    for column in columns:
        own, given = _keys(table, column), keys.values
        is_one_for_one = len(set(own)) == len(own) == len(given)
        names_rows = is_sure and (column == columns[0] or is_named_identifier(table, column))
        if own == given and (names_rows or is_one_for_one):
            return np.arange(table.count), column
        if not set(given) >= set(own) and all(map(str.isdecimal, own + given)):  # one may have lost its zeros
            own, given = ([str(as_number(key)) for key in side] for side in (own, given))
        positions = {key: k for k, key in enumerate(given)}
        is_meant = is_one_for_one or (names_rows and (not _only_count(keys) or len(own) != len(given)))
        if is_meant and positions.keys() >= set(own):
            if len(positions) < len(given):
                twice = next(key for k, key in enumerate(given) if positions[key] != k)
                raise InputError(f"the file of labels has the row key {twice!r} more than once")
            return np.array([positions[key] for key in own]), column
    if is_required:
        absent = listing(sorted(set(_keys(table, columns[0])) - set(keys.values)))
        raise InputError(f"the file of labels has no row for these keys of {table.title(columns[0])}: {absent}")
    return None


def _only_count(keys: RowKeys) -> bool:
    """Whether the keys are the unnamed line numbers that pandas and R write by default."""
    return not keys.name and _count_lines(keys)


def _count_lines(keys: RowKeys) -> bool:
    return keys.values in (_counting(len(keys.values), start) for start in (0, 1))


def _keys(table: Table, column: int) -> list[str]:
    stored = table.stored(column)
    return as_categories(stored).strings() if stored.kind in (Kind.NUMBERS, Kind.TEXT) else [""] * table.count


def _counting(count: int, start: int) -> list[str]:
    return list(map(str, range(start, start + count)))
