"""CSV and its relatives."""

import csv
from itertools import islice
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.errors import InputError
from hyperrefine.formats.columns import Columns, column_name
from hyperrefine.formats.reading import Content, Request
from hyperrefine.formats.table_cells import Cells, line_of_row, read_cells
from hyperrefine.formats.table_layout import (
    HEAD_LINES,
    SAMPLE_LINES,
    Layout,
    as_number,
    find_layout,
    is_missing,
    is_number,
)
from hyperrefine.formats.text import as_text

# In a shorter table, a column that counts up by one may do so by chance.
FEWEST_COUNTED_ROWS = 6


def read_table(file: IO[bytes], request: Request) -> Content:
    options = request.options
    with as_text(file, options.encoding) as text:
        head = list(islice(text, HEAD_LINES))
        layout = find_layout(head, request)
        columns = Columns(layout.names, layout.width, request)
        if len(columns.candidates) > 1 and not options.classes:  # keeping measurements as text would be slow
            columns.candidates = _without_measurements(columns.candidates, layout, head[layout.first_line - 1 :])

        kept_as_text = columns.doubtful | (set(range(layout.width)) - {*columns.features, columns.weights})
        cells = read_cells(text, layout, kept_as_text)
        features, label, weights, notes = columns.roles(lambda j: np.unique(_typed(cells.texts[j])), len(cells.matrix))
        if not _restore_numbers(cells, [j for j in features if j in kept_as_text]):
            cells = read_cells(text, layout, kept_as_text.difference(features))
        if (
            not layout.names
            and not columns.picked
            and not request.predicting
            and len(features) > 1
            and features[0] == 0
        ):
            _refuse_counter(cells.matrix[:, 0])
        if label is not None and request.predicting and any(map(is_missing, cells.texts[label])):
            notes, label = (*notes, f"Left out {columns.name(label)}, in which labels are missing."), None
        y = None if label is None else _checked_labels(text, cells, layout, label)

    if layout.skipped:
        notes += (f"Left out {layout.skipped} title or comment line{'s' * (layout.skipped > 1)} above the table.",)
    return Content(
        cells.matrix.take(features, axis=1),
        y,
        "a table" if label is None else f"labels in {columns.name(label)}",
        layout.names and [layout.names[j] for j in features],
        notes,
        None if weights is None else cells.matrix[:, weights].copy(),
        None if weights is None else columns.name(weights),
        None if label is None else columns.key(label),
        columns=None if layout.names else layout.width,
    )


def read_label_lines(file: IO[bytes], encoding: str | None, rows: int) -> NDArray[Any]:
    """One label a line, under a heading if there is one more line than there are rows."""
    with as_text(file, encoding) as text:
        lines = [(number, row) for number, row in enumerate(csv.reader(text), 1) if "".join(row).strip()]
    if not lines:
        raise InputError("it is empty")
    if len(lines[0][1]) == 2 and not lines[0][1][0]:  # pandas writes a series beside its index
        lines = [(number, row[1:]) for number, row in lines[1:]]
    elif len(lines) == rows + 1 and lines[0][1] == ["0"]:
        raise InputError(
            f"it has one line more than the {rows:,} rows; if its first is the heading 0, save it with header=False"
        )
    elif len(lines) == rows + 1 and not is_number(lines[0][1][0]) and sum(r == lines[0][1] for _, r in lines) == 1:
        lines = lines[1:]
    for number, row in lines:
        if len(row) != 1 or is_missing(row[0].strip()):
            raise InputError(f"line {number} holds {','.join(row)[:40]!r}, where one label should be")
    return _typed([row[0].strip() for _, row in lines])


def _without_measurements(columns: list[int], layout: Layout, lines: list[str]) -> list[int]:
    """Leave out the columns in which these first lines already show three different fractions."""
    rows = [cells for cells in map(layout.cells, lines[:SAMPLE_LINES]) if len(cells) == layout.width]
    values = {j: {as_number(row[j]) for row in rows if is_number(row[j])} for j in columns}
    return [j for j in columns if sum(value % 1 > 0 for value in values[j]) < 3]


def _checked_labels(text: IO[str], cells: Cells, layout: Layout, column: int) -> NDArray[Any]:
    codes, texts = cells.matrix[:, column].astype(np.intp), cells.texts[column]
    missing = np.array([is_missing(cell) for cell in texts])[codes]
    if missing.any():
        row = int(missing.argmax())
        found = f"holds {texts[codes[row]]!r}" if texts[codes[row]] else "is empty"
        place = f"line {line_of_row(text, layout, row)}, {column_name(layout.names, column)}"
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


def _refuse_counter(column: NDArray[Any]) -> None:
    if len(column) >= FEWEST_COUNTED_ROWS and column[0] in (0, 1) and (np.diff(column) == 1).all():
        raise InputError("column 1 counts the rows; leave it out with --drop 1, or pick it with --columns")
