"""Working out from its first lines how a text table is laid out."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from hyperrefine.errors import InputError, NoRowsError
from hyperrefine.formats.columns import LABEL_NAMES
from hyperrefine.formats.reading import ReadOptions, Request

SEPARATORS = ("\t", ";", ",", "|", " ")  # on a tie the first wins; " " stands for any run of blanks
HEAD_LINES = 100  # lines that the layout is judged on
SAMPLE_LINES = 12  # data lines that the separator is judged on

_NUMBER = re.compile(r"[-+−]?(\d+([.,]\d+|\.)?|[.,]\d+)([eE][-+−]?\d+)?")
# How R, pandas, databases and spreadsheets write a value that they do not have
_MISSING = re.compile(r"|na|n/a|#n/a|nan|null|\?|#[a-z/0]+[!?]|#{3,}", re.IGNORECASE)


class Layout(NamedTuple):
    separator: str
    width: int  # cells in a row, without the empty ones that trailing separators make
    names: list[str] | None
    first_line: int  # the number, from 1, of the line on which the data starts
    skipped: int  # title and comment lines above it

    def cells(self, line: str) -> list[str]:
        return next(split_rows([line], self.separator), [])

    def holds_data(self, line: str) -> bool:
        """False for blank lines, lines of separators and comments."""
        start = line.lstrip(' \t\r\n"' + self.separator)[:1]
        if start != "#":
            return bool(start)
        # A row may begin with a cell such as #N/A or #ff0000.
        first, *rest = self.cells(line)
        is_prose = first == "#" or first.startswith("# ")
        return not is_prose and 1 + len(rest) == self.width and (is_missing(first) or any(map(is_number, rest)))


def split_rows(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    """The stripped cells of each row, without any empty ones at its end."""
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    for row in csv.reader(lines, delimiter=separator, skipinitialspace=True):
        cells = [cell.strip() for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        yield cells


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return _MISSING.fullmatch(cell) is not None


def as_number(cell: str) -> int | float:
    """The value of a cell that `is_number`."""
    plain = cell.replace(",", ".").replace("−", "-")
    return int(plain) if plain.lstrip("+-").isdecimal() and len(plain) < 19 else float(plain)


class _Line(NamedTuple):
    number: int
    cells: list[str]
    is_comment: bool
    numbers: int  # how many of the columns that hold numbers in the data hold one here


def find_layout(head: list[str], request: Request) -> Layout:
    options, model = request.options, request.model
    filled = [(number, line) for number, line in enumerate(head, 1) if line.strip(' \t\r\n",;|')]
    sample = [line for _, line in filled if not line.lstrip().startswith("#")] or [line for _, line in filled]
    layout, numeric = _find_columns(sample[-SAMPLE_LINES:])

    opening = []  # the lines down to the first clean row
    for number, line in filled:
        is_comment = not layout.holds_data(line)
        cells = layout.cells(line.lstrip("# ") if is_comment else line)
        numbers = sum(is_number(cells[j]) for j in numeric if j < len(cells))
        if len(cells) == layout.width and all(is_missing(cells[j]) for j in numeric):
            numbers = len(numeric)  # a row with every number missing is still a row
        opening.append(_Line(number, cells, is_comment, numbers))
        if not is_comment and len(cells) == layout.width and numbers == len(numeric):
            break

    known = {
        *LABEL_NAMES,
        *([options.label.lower()] if options.label and not is_number(options.label) else []),
    }
    if not known.isdisjoint(cell.lower() for cell in opening[-1].cells):
        # A word that comes again further down is a label, as in target/decoy, and not a column's name.
        known = {word for word in known if not any(word in line.lower() for _, line in filled[len(opening) :])}
    if options.header is not False and (header := _find_header(opening, layout, known, options)):
        # R's write.table leaves the row names without a heading.
        names = [""] * (layout.width - len(header.cells)) + header.cells
        return Layout(layout.separator, len(names), names, header.number + 1, opening.index(header))

    # A line with a number where the data has one is data, so that a faulty first row is not taken for a title.
    first = next((line for line in opening if line.numbers and not line.is_comment), opening[-1])
    if options.header is None and model and first.cells == model.names:
        return Layout(layout.separator, layout.width, first.cells, first.number + 1, opening.index(first))
    if options.header is None and layout.width > 2 and first.cells == list(map(str, range(layout.width))):
        raise InputError(f"line {first.number} could be a row or the columns' numbers; say --header or --no-header")
    return layout._replace(first_line=first.number, skipped=opening.index(first))


def _find_columns(sample: list[str]) -> tuple[Layout, list[int]]:
    """The separator that yields the most numbers, the usual width, and the columns that hold numbers."""
    if not sample:
        raise InputError("it is empty")
    separator = max(SEPARATORS, key=lambda mark: sum(sum(map(is_number, row)) for row in split_rows(sample, mark)))
    rows = [row for row in split_rows(sample, separator) if any(map(is_number, row))]
    if not rows:
        raise (NoRowsError if len(sample) == 1 else InputError)("it has no rows of numbers")
    widths = Counter(map(len, rows))
    width = max(widths, key=lambda width: (widths[width], width))
    rows = [row for row in rows if len(row) == width]
    numeric = [j for j in range(width) if 2 * sum(is_number(row[j]) for row in rows) >= len(rows)]
    return Layout(separator, width, None, 1, 0), numeric


def _find_header(opening: list[_Line], layout: Layout, known: set[str], options: ReadOptions) -> _Line | None:
    """The opening line that names the columns, trying the surest signs first."""
    full = [line for line in opening if len(line.cells) == layout.width and all(line.cells[1:])]
    above = [line for line in opening[:-1] if not line.numbers or _counts_columns(line.cells)]
    named = [line for line in full if not known.isdisjoint(cell.lower() for cell in line.cells)]
    if found := [line for line in named if not line.is_comment] or named:
        return found[-1]
    # Of two headers the first is taken, so that the second is reported as a faulty row and not lost.
    if found := [line for line in full if line in above and not line.is_comment]:
        return found[0]
    if above and (last := above[-1]) == opening[-2] and all(last.cells[1:]):
        extra = len(last.cells) - layout.width
        uneven = (extra == -1 and len(last.cells) > 1) or (extra > 0 and layout.separator != " ")
        if extra == 0 or (uneven and not last.is_comment):
            return last
        if not last.is_comment and len(last.cells) > 1 and not known.isdisjoint(map(str.lower, last.cells)):
            raise InputError(f"line {last.number} names {len(last.cells)} columns, but the rows have {layout.width}")
    return next((line for line in full if options.header), None)


def _counts_columns(cells: list[str]) -> bool:
    """Whether the numbers in a row are 0, 1, 2, ..., which is how pandas names unnamed columns."""
    numbers = [cell for cell in cells if is_number(cell)]
    return len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))
