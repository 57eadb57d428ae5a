"""CSV and its relatives: which column is the label, and which are features."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.reading import Content, ReadOptions
from hyperrefine.formats.table_cells import Cells, column_name, line_of_row, read_cells
from hyperrefine.formats.table_layout import (
    HEAD_LINES,
    LABEL_NAMES,
    SAMPLE_LINES,
    Layout,
    as_number,
    find_layout,
    is_missing,
    is_number,
)
from hyperrefine.labels import find_label, listing

# A column of whole numbers with more values than this is not taken for the labels unless it is named so.
MOST_CLASSES = 20
# In a shorter table, a column that counts up by one may do so by chance.
FEWEST_COUNTED_ROWS = 6

_ROW_NAME = re.compile(r"(.*[ _.])?id|index|idx|row[ _.]?(names?|number)?|unnamed: 0.*|#|no\.?")


def read_table(file: IO[bytes], options: ReadOptions) -> Content:
    with _as_text(file, options) as text:
        head = list(islice(text, HEAD_LINES))
        layout = find_layout(head, options)
        everything = range(layout.width)
        picked = [_find_column(layout, name) for name in options.columns or ()]
        dropped = {_find_column(layout, name) for name in options.drop or ()}
        candidates = [] if options.labels else _label_candidates(layout, options, dropped | set(picked))
        if len(candidates) > 1 and not options.classes:  # keeping measurements as text would be slow
            candidates = _without_measurements(candidates, layout, head[layout.first_line - 1 :])
        features = picked or [j for j in everything if j not in dropped]
        suspects = [] if picked else [j for j in features if _may_number_rows(layout, j)]

        as_text = {*candidates, *suspects, *(j for j in everything if j not in features)}
        cells = read_cells(text, layout, as_text)
        counters = [j for j in suspects if _numbers_rows(cells, layout, j)]
        label = None
        if not options.labels:
            label = _choose_label(cells, layout, options, [j for j in candidates if j not in counters] or candidates)
        features = [j for j in features if j != label and j not in counters]
        if not features:
            raise InputError("it has no feature columns")
        if not _restore_numbers(cells, [j for j in features if j in as_text]):
            cells = read_cells(text, layout, as_text.difference(features))
        if not layout.names and not picked and len(features) > 1 and features[0] == 0:
            _refuse_counter(cells.matrix[:, 0])
        y = None if label is None else _checked_labels(text, cells, layout, label)

    notes = [f"Left out {column_name(layout, j)}, which numbers the rows." for j in counters if j != label]
    if layout.skipped:
        notes.append(f"Left out {layout.skipped} title or comment line{'s' * (layout.skipped > 1)} above the table.")
    names = layout.names and [layout.names[j] for j in features]
    source = "a table" if label is None else f"labels in {column_name(layout, label)}"
    return Content(cells.matrix.take(features, axis=1), y, source, names, tuple(notes))


def read_label_lines(file: IO[bytes], options: ReadOptions, rows: int) -> NDArray[Any]:
    """One label a line, under a heading if there is one more line than there are rows."""
    with _as_text(file, options) as text:
        lines = [(number, row) for number, row in enumerate(csv.reader(text), 1) if "".join(row).strip()]
    if not lines:
        raise InputError("it is empty")
    if len(lines) == rows + 1 and not is_number(lines[0][1][0]) and sum(r == lines[0][1] for _, r in lines) == 1:
        lines = lines[1:]
    for number, row in lines:
        if len(row) != 1 or is_missing(row[0].strip()):
            raise InputError(f"line {number} holds {','.join(row)[:40]!r}, where one label should be")
    return _typed([row[0].strip() for _, row in lines])


@contextmanager
def _as_text(file: IO[bytes], options: ReadOptions) -> Iterator[IO[str]]:
    try:
        yield io.TextIOWrapper(file, encoding=options.encoding or "utf-8-sig")
    except UnicodeError:
        raise InputError(
            f"it is not {options.encoding or 'UTF-8'} text, nor NPZ, NPY or HDF5; "
            "if it is a table, name its encoding, as in --encoding cp1252 or --encoding utf-16"
        ) from None
    except csv.Error as error:
        raise InputError(f"it cannot be read as a table ({error}); look for a quote that is never closed") from None


def _find_column(layout: Layout, name: str) -> int:
    """By name, or else by number, counting from 1."""
    names = layout.names or []
    exact = [j for j, own in enumerate(names) if own == name]
    matches = exact or [j for j, own in enumerate(names) if own.lower() == name.lower()]
    if len(matches) > 1:
        raise InputError(f"several columns are named {name}; give the column's number, counting from 1")
    if matches:
        return matches[0]
    if name.isdecimal() and 1 <= int(name) <= layout.width:
        return int(name) - 1
    known = f"are {listing(names)}" if names else f"have no names, and are numbered 1 to {layout.width}"
    raise InputError(f"there is no column {name}; the columns {known}")


def _label_candidates(layout: Layout, options: ReadOptions, excluded: set[int]) -> list[int]:
    if options.label is not None:
        return [_find_column(layout, options.label)]
    names = [name.lower() for name in layout.names or [""] * layout.width]
    named = [j for j, name in enumerate(names) if name in LABEL_NAMES and j not in excluded]
    if len(named) > 1:
        raise _ask_for_label(layout, named)
    left = [j for j in range(layout.width) if j not in excluded]
    inner = [j for j in left if not _may_number_rows(layout, j)]
    return named or sorted({*inner[:1], *inner[-1:], *(j for j in left if names[j] == "y")})


def _without_measurements(columns: list[int], layout: Layout, lines: list[str]) -> list[int]:
    """Leave out the columns in which these first lines already show three different fractions."""
    rows = [cells for cells in map(layout.cells, lines[:SAMPLE_LINES]) if len(cells) == layout.width]
    values = {j: {as_number(row[j]) for row in rows if is_number(row[j])} for j in columns}
    return [j for j in columns if sum(value % 1 > 0 for value in values[j]) < 3]


def _choose_label(cells: Cells, layout: Layout, options: ReadOptions, candidates: list[int]) -> int:
    if len(candidates) == 1:
        return candidates[0]
    values = {j: np.unique(_typed(cells.texts[j])) for j in candidates}
    most = max(len(cells.matrix) // 2, 2)

    def can_be_labels(distinct: NDArray[Any]) -> bool:
        if options.classes:
            return len(distinct) <= most and all(find_label(distinct, c) is not None for c in options.classes)
        discrete = distinct.dtype.kind != "f" or not (distinct % 1).any()
        return len(distinct) == 2 or (discrete and 2 < len(distinct) <= min(most, MOST_CLASSES))

    possible = [j for j in candidates if can_be_labels(values[j])]
    # A last column that is constant is better reported as one class than asked about.
    found = possible or [j for j in candidates[-1:] if len(values[j]) == 1]
    if len(found) != 1:
        raise _ask_for_label(layout, found)
    return found[0]


def _ask_for_label(layout: Layout, candidates: list[int]) -> InputError:
    cause = " or ".join(column_name(layout, j) for j in candidates) or "no column looks as if it"
    return InputError(f"{cause} could hold the labels; name the right one with --label")


def _checked_labels(text: IO[str], cells: Cells, layout: Layout, column: int) -> NDArray[Any]:
    codes, texts = cells.matrix[:, column].astype(np.intp), cells.texts[column]
    missing = np.array([is_missing(cell) for cell in texts])[codes]
    if missing.any():
        row = int(missing.argmax())
        found = f"holds {texts[codes[row]]!r}" if texts[codes[row]] else "is empty"
        place = f"line {line_of_row(text, layout, row)}, {column_name(layout, column)}"
        raise InputError(f"{place} {found}, where a label should be")
    return _typed(texts)[codes]


def _typed(texts: list[str]) -> NDArray[Any]:
    """Numbers if all are, so that +1, 1 and 1.0 are one label; else booleans; else text."""
    if all(map(is_number, texts)):
        numbers = np.array([as_number(cell) for cell in texts])
        if numbers.dtype.kind == "i" or np.abs(numbers).max() < 2**53:  # longer ones would merge as floats
            return numbers
    if all(cell.lower() in ("true", "false") for cell in texts):
        return np.array([cell.lower() == "true" for cell in texts])
    spellings: dict[float, str] = {}  # among words too, each number keeps one spelling
    return np.array([spellings.setdefault(as_number(c), c) if is_number(c) and len(c) < 16 else c for c in texts])


def _restore_numbers(cells: Cells, columns: list[int]) -> bool:
    """Turn columns that were kept as text into numbers, if that takes no judgement about decimal marks."""
    for j in columns:
        if not all(is_number(cell) and "," not in cell for cell in cells.texts[j]):
            return False
        values = np.array([as_number(cell) for cell in cells.texts[j]], dtype=np.float64)
        if not np.isfinite(values).all() or (cells.decimal_comma and any("." in cell for cell in cells.texts[j])):
            return False
        cells.matrix[:, j] = values[cells.matrix[:, j].astype(np.intp)]
    return True


def _may_number_rows(layout: Layout, column: int) -> bool:
    if layout.names is None:
        return False
    name = layout.names[column].lower()
    return _ROW_NAME.fullmatch(name) is not None if name else column == 0


def _numbers_rows(cells: Cells, layout: Layout, column: int) -> bool:
    """Such a column makes sorted data falsely separable. One named index may also be a real measurement."""
    name = (layout.names or [])[column].lower()
    values = _typed(cells.texts[column])
    if values.dtype.kind == "f" and (values % 1).any():
        return False
    return name in ("", "id") or name.startswith("unnamed") or len(values) == len(cells.matrix)


def _refuse_counter(column: NDArray[Any]) -> None:
    if len(column) >= FEWEST_COUNTED_ROWS and column[0] in (0, 1) and (np.diff(column) == 1).all():
        raise InputError("column 1 counts the rows; leave it out with --drop 1, or pick it with --columns")
