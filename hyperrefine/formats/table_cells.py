"""The cells of a text table as one float64 matrix.

NumPy parses a regular table. One that it refuses is read again row by row, which copes with decimal commas
and uneven trailing separators, and can say exactly where a fault is.
"""

import math
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from itertools import count, islice
from typing import IO, NamedTuple

import numpy as np

from hyperrefine.errors import InputError, NoRowsError
from hyperrefine.formats.columns import column_name
from hyperrefine.formats.table_layout import HEAD_LINES, Layout, as_number, is_number, split_rows
from hyperrefine.numerics.arithmetic import Floats

_THOUSANDS = re.compile(r"[-+−]?[1-9]\d{0,2}[.,]\d{3}")


class Cells(NamedTuple):
    """In a column that was kept as text, each entry of `matrix` is a position in that column's `texts`."""

    matrix: Floats
    texts: dict[int, list[str]]
    decimal_comma: bool = False


def read_cells(text: IO[str], layout: Layout, as_text: Collection[int]) -> Cells:
    """Every column must hold finite numbers, except those kept `as_text`."""
    head = list(islice(_data_lines(text, layout, []), HEAD_LINES))
    if not head:
        raise NoRowsError("it has a header but no rows")
    pointed = re.findall(r"\S*\d\.\d\S*", re.sub('[;"]', " ", "".join(head))) if layout.separator == ";" else []
    if pointed and all(map(_THOUSANDS.fullmatch, pointed)):  # where semicolons are usual, 1.250 often means 1250
        return _read_by_row(text, layout, as_text)
    codes: dict[int, dict[str, int]] = {j: defaultdict(count().__next__) for j in as_text}
    try:
        matrix = np.loadtxt(
            _data_lines(text, layout, []),
            delimiter=None if layout.separator == " " else layout.separator,
            converters={j: known.__getitem__ for j, known in codes.items()},
            comments=None,
            quotechar='"',
            ndmin=2,
        )
        texts = {j: [cell.strip() for cell in known] for j, known in codes.items()}
        # NumPy leaves the quotes on a cell that starts with a space, and lets an open quote swallow rows.
        quoted = any(cell.startswith('"') or "\n" in cell for column in texts.values() for cell in column)
        if matrix.shape[1] == layout.width and math.isfinite(matrix.max() - matrix.min()) and not quoted:
            return Cells(matrix, texts)
    except ValueError:
        pass
    return _read_by_row(text, layout, as_text)


def line_of_row(text: IO[str], layout: Layout, row: int) -> int:
    return next(islice(_rows(text, layout), row, None))[0]


def _data_lines(text: IO[str], layout: Layout, numbers: list[int]) -> Iterator[str]:
    """The lines that hold rows. `numbers` is left holding the number of the latest."""
    text.seek(0)
    for number, line in islice(enumerate(text, 1), layout.first_line - 1, None):
        if line[0].isdigit() or layout.holds_data(line):
            numbers[:] = [number]
            yield line


def _rows(text: IO[str], layout: Layout) -> Iterator[tuple[int, list[str]]]:
    numbers: list[int] = []
    return ((numbers[0], row) for row in split_rows(_data_lines(text, layout, numbers), layout.separator))


def _read_by_row(text: IO[str], layout: Layout, as_text: Collection[int]) -> Cells:
    codes: dict[int, dict[str, int]] = {j: defaultdict(count().__next__) for j in as_text}
    marks = _DecimalMarks()
    rows = []
    for line, cells in _rows(text, layout):
        _refuse_open_quote(cells, layout)
        if len(cells) > layout.width or (len(cells) < layout.width and layout.separator == " "):
            raise InputError(f"line {line} has {len(cells)} cells, but the other rows have {layout.width}")
        cells += [""] * (layout.width - len(cells))
        for j, known in codes.items():
            cells[j] = str(known[cells[j]])
        joined = "\0".join(cells).replace("−", "-")  # a typeset minus
        marks.see(joined, cells, line)
        try:
            row = np.array(joined.replace(",", ".").split("\0"), dtype=np.float64)
        except ValueError:
            row = np.full(1, np.nan)
        if "_" in joined or len(row) != layout.width or not np.isfinite(row).all():
            raise _bad_cell(cells, line, layout)
        rows.append(row)
    return Cells(np.array(rows), {j: list(known) for j, known in codes.items()}, marks.is_comma(layout.separator))


def _refuse_open_quote(cells: list[str], layout: Layout) -> None:
    for cell in cells:
        if "\n" in cell and any(len(layout.cells(line)) >= layout.width for line in cell.split("\n")[1:]):
            raise InputError(f"the quote before {cell.splitlines()[0][:40]!r} is not closed, so it takes in other rows")


class _DecimalMarks:
    """Collects the evidence on which of comma and point is the decimal mark."""

    def __init__(self) -> None:
        self._first: dict[str, str] = {}  # where each mark was first seen
        self._is_decimal: set[str] = set()  # marks seen where they cannot be separating thousands

    def see(self, joined: str, cells: list[str], line: int) -> None:
        for mark in ",.":
            if mark in joined and mark not in self._is_decimal:
                marked = [cell for cell in cells if mark in cell]
                self._first.setdefault(mark, f"{marked[0]!r} on line {line}")
                if not all(map(_THOUSANDS.fullmatch, marked)):
                    self._is_decimal.add(mark)

    def is_comma(self, separator: str) -> bool:
        if len(self._first) == 2:
            found = " and ".join(self._first.values())
            raise InputError(f"its numbers have both commas and points, as in {found}; save them with one mark")
        unusual = "." if separator == ";" else ","
        if unusual in self._first and unusual not in self._is_decimal:
            raise InputError(
                f"the {unusual!r} in {self._first[unusual]} could mark decimals or thousands; "
                "save the table with commas between cells, decimal points, and no thousands separators"
            )
        return "," in self._first


def _bad_cell(cells: list[str], line: int, layout: Layout) -> InputError:
    column = next(j for j, cell in enumerate(cells) if not is_number(cell) or math.isinf(as_number(cell)))
    cell, place = cells[column], f"line {line}, {column_name(layout.names, column)}"
    if not cell:
        return InputError(f"{place} is empty")
    return InputError(
        f"{place} holds {cell[:40]!r}, which is not a finite number; "
        "mend it, leave the column out with --drop, or make it the labels with --label"
    )
