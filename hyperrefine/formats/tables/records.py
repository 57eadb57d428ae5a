"""From the records of a text file or a sheet to a table."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from itertools import count, islice
from typing import NamedTuple

import numpy as np

from hyperrefine.errors import InputError, NoRowsError
from hyperrefine.formats.reading import Request
from hyperrefine.formats.tables.cells import decimal_marks, is_missing, is_missing_number, is_number
from hyperrefine.formats.tables.held import HeldTable
from hyperrefine.formats.tables.layout import HEAD_RECORDS, SAMPLE_RECORDS, Layout, Record, find_layout
from hyperrefine.formats.tables.names import LABEL_NAMES
from hyperrefine.formats.tables.table import Column, Kind
from hyperrefine.numerics.arithmetic import Floats, Indices

# Cells that are held as Python strings at one time.
BATCH_CELLS = 2**17

# Gives all the records, each time that it is called.
Records = Callable[[], Iterator[Record]]


class Cells(NamedTuple):
    matrix: Floats  # its columns mean nothing where there are `texts`
    texts: dict[int, Column]
    lines: Indices  # on which each row starts
    skipped: Counter[str]  # the lines that are no rows, by kind


# Given the layout and the columns to keep as text, a fast way to the cells, which gives None for an irregular table.
Shortcut = Callable[[Layout, Collection[int]], Cells | None]


def new_positions() -> dict[str, int]:
    """A mapping that numbers its keys in the order in which they are first looked up."""
    return defaultdict(count().__next__)


class RecordTable(HeldTable):
    """Columns of plain numbers are parsed as they are read. The others are kept as text, and typed when needed."""

    is_text = True

    def __init__(
        self, records: Records, request: Request, usual_mark: str = ".", shortcut: Shortcut | None = None
    ) -> None:
        self._records, self._usual_mark = records, usual_mark
        head = _head(records())
        self._layout = layout = find_layout(head, request)
        self._empty_lines: set[int] = set()
        self._keeps_empty_rows = request.predicting or request.options.missing in ("drop", "mean")
        rows = [r.cells for r in head if r.line >= layout.first_line and not layout.is_comment(r)]
        self._sample = rows[: max(BATCH_CELLS // 8 // layout.width, 1)]
        as_text = _likely_text(self._sample, layout, request)
        if usual_mark == "," and "." not in self._marks:  # a point may then separate thousands
            as_text |= {j for row in rows for j, cell in enumerate(row[: layout.width]) if "." in cell}
        cells = (shortcut and len(as_text) < layout.width and shortcut(layout, as_text)) or self._read(as_text)
        super().__init__(layout.names, cells.texts, cells.matrix)
        self._lines, self._spelt = cells.lines, dict(cells.texts)
        self.empty_rows = cells.lines.searchsorted(sorted(self._empty_lines)).tolist()
        unparsed = np.flatnonzero(np.isinf(cells.matrix).any(axis=0)).tolist()  # see `_parse`
        self._columns |= zip(unparsed, self.all_stored(unparsed), strict=True)
        counts = {"title or comment line{} above the table": layout.skipped, **cells.skipped}
        self.notes = tuple(f"Left out {n:,} {what.format('s' * (n > 1))}." for what, n in counts.items() if n)

    def stored(self, column: int) -> Column:
        return self.all_stored([column])[0]

    def all_stored(self, columns: list[int]) -> list[Column]:
        if unread := set(columns) - self._spelt.keys():
            self._spelt |= self._read(unread, with_numbers=False).texts
        return [self._spelt[j] for j in columns]

    def is_spelt_out(self, column: int) -> bool:
        return column in self._spelt

    def place(self, row: int) -> str:
        return f"line {self._lines[row]}"

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the first rows show."""
        return decimal_marks(cell.strip() for row in self._sample for cell in row)

    @cached_property
    def _all_marks(self) -> set[str]:
        return self._marks | decimal_marks(level.strip() for text in self._columns.values() for level in text.levels)

    def _is_decimal(self, mark: str) -> bool:
        return self._all_marks == {mark} if self._all_marks else mark == self._usual_mark == "."

    def _read(self, as_text: Collection[int], *, with_numbers: bool = True) -> Cells:
        width, skipped = self._layout.width, Counter[str]()
        positions = {j: new_positions() for j in as_text}
        rows, parts, lines = self._rows(skipped), [], list[int]()
        wanted = range(width) if with_numbers else sorted(as_text)
        while batch := list(islice(rows, max(BATCH_CELLS // width, 64))):
            lines += [record.line for record in batch]
            columns = list(zip(*(record.cells for record in batch), strict=False))
            parts.append(part := np.empty((len(batch), len(wanted))))
            for k, j in enumerate(wanted):
                part[:, k] = (
                    list(map(positions[j].__getitem__, columns[j])) if j in positions else self._parse(columns[j])
                )
        if not parts:
            raise NoRowsError("it has a header but no rows")
        matrix = np.concatenate(parts)
        texts = {
            j: Column(Kind.TEXT, matrix[:, k].astype(np.int32), list(positions[j]))
            for k, j in enumerate(wanted)
            if j in positions
        }
        return Cells(matrix, texts, np.array(lines), skipped)

    def _parse(self, cells: tuple[str, ...]) -> list[float]:
        """A missing number is NaN. Anything else that is no plain number is infinite."""
        joined = "\0".join(cells)
        if "_" in joined or ("." in joined and self._marks == {","}):  # Python would read 1_0 as ten
            return [math.inf] * len(cells)
        if self._marks == {","}:
            cells = tuple(cell.replace(",", ".") for cell in cells)
        try:
            return list(map(float, cells))
        except ValueError:
            return list(map(_number_or_gap, cells))

    def _rows(self, skipped: Counter[str]) -> Iterator[Record]:
        """The records that are rows, each with at least a cell for every column. The others are counted."""
        layout, width, empty = self._layout, self._layout.width, list[Record]()
        for record in self._records():
            line, cells, _ = record
            if line < layout.first_line:
                continue
            if not any(map(str.strip, cells)):
                empty.append(record)
            elif layout.is_comment(record):
                skipped["comment line{}"] += 1
            else:
                for blank in empty:
                    is_row = len(blank.cells) > 1 or width == 1
                    if is_row and self._keeps_empty_rows:
                        self._empty_lines.add(blank.line)
                        yield Record(blank.line, [""] * width)
                    else:
                        skipped["row{} of empty cells" if is_row else "blank line{}"] += 1
                empty.clear()
                if len(cells) != width and (any(map(str.strip, cells[width:])) or self._is_short(cells)):
                    raise InputError(f"line {line} has {len(cells)} cells, but the other rows have {width}")
                yield record if len(cells) >= width else Record(line, cells + [""] * (width - len(cells)))
        skipped["row{} of empty cells below the table"] += sum(len(blank.cells) > 1 for blank in empty)

    def _is_short(self, cells: list[str]) -> bool:
        """Whether a row has too few cells to tell which are missing. Spreadsheets leave out only the last ones."""
        return False


def _head(records: Iterator[Record]) -> list[Record]:
    head, cells = [], 0
    for record in islice(records, HEAD_RECORDS):
        head.append(record)
        if (cells := cells + len(record.cells)) > BATCH_CELLS // 8 and len(head) >= SAMPLE_RECORDS:
            break
    return head


def _likely_text(sample: list[list[str]], layout: Layout, request: Request) -> set[int]:
    """The columns whose text will probably be needed. Any other that is needed costs a second pass."""
    options, coding = request.options, request.model and request.model.coding
    named = {*LABEL_NAMES, "y", options.label or "", *(options.categorical or ())}
    named |= {column.name for column in coding.columns if column.levels is not None} if coding else set()
    named = {name.lower() for name in named}
    likely = {j for j, name in enumerate(layout.names or ()) if name and name.lower() in named}
    likely |= {int(name) - 1 for name in named if name.isdecimal() and 0 < int(name) <= layout.width}
    for j in () if likely or options.labels else (0, layout.width - 1):  # unnamed labels are at one end
        if 2 * len({row[j] for row in sample if j < len(row)}) <= max(len(sample), 40):
            likely.add(j)
    for row in sample:
        cells = enumerate(map(str.strip, row[: layout.width]))
        likely.update(j for j, cell in cells if (_is_code(cell) if cell.isdecimal() else _is_word(cell)))
    return likely


def _is_code(digits: str) -> bool:
    return len(digits) > 15 or (len(digits) > 1 and digits[0] == "0")


def _is_word(cell: str) -> bool:
    return not is_number(cell) and not is_missing_number(cell)


def _number_or_gap(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        # None and - are missing only among numbers, which the whole column must show.
        return math.nan if is_missing(cell.strip()) else math.inf
