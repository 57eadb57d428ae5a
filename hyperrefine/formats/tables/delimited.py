"""CSV and its relatives. Python's csv module splits the records, and NumPy parses a regular table at speed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.formats.files import explaining
from hyperrefine.formats.reading import Request
from hyperrefine.formats.tables.cells import is_number, is_value
from hyperrefine.formats.tables.layout import END_COLUMNS, HEAD_RECORDS, SAMPLE_RECORDS, Layout, Record, usual_length
from hyperrefine.formats.tables.names import LABEL_NAMES
from hyperrefine.formats.tables.records import Cells, RecordTable, new_positions
from hyperrefine.formats.tables.table import Column, Kind
from hyperrefine.formats.text import as_text

SPACES = " "  # as a separator, any run of spaces and tabs
SEPARATORS = ("\t", ";", ",", "|", SPACES)  # on a tie the first wins
_SPELT_OUT = {"\\t": "\t", "tab": "\t", "space": SPACES}
# The separator is judged on about this many characters.
HEAD_CHARACTERS = 2**16
MOSTLY = 0.8
# NumPy reads no gap but NaN. Each usual gap gets an odd spelling of NaN, by which it is restored in a column of text.
_STAND_INS = {"": "+nAn", "NA": "+nAN", "?": "+NAn", "NULL": "+naN"}


class DelimitedTable(RecordTable):
    def __init__(self, file: IO[bytes], request: Request) -> None:
        self._source, self._encoding = request.path or file.read(), request.options.encoding
        given = request.options.separator
        with self._text() as text:
            self._separator = find_separator(text) if given is None else _SPELT_OUT.get(given.lower(), given)
        if len(self._separator) != 1 or self._separator in '"\r\n':
            raise InputError(f"the separator must be one character, or the word tab or space; got {given!r}")
        super().__init__(self._all_records, request, "," if self._separator == ";" else ".", self._read_regular)

    @contextmanager
    def _text(self) -> Iterator[IO[str]]:
        source = self._source
        with (
            explaining("read", "it"),
            Path(source).open("rb") if isinstance(source, str) else io.BytesIO(source) as file,
            as_text(file, self._encoding) as text,
        ):
            yield text

    def _all_records(self) -> Iterator[Record]:
        with self._text() as text:
            yield from split_records(text, self._separator)

    def _is_short(self, cells: list[str]) -> bool:
        return self._separator == SPACES and len(cells) < self._layout.width

    def _read_regular(self, layout: Layout, as_text: Collection[int]) -> Cells | None:
        """The cells, if every line is one full row with numbers or gaps in all but the columns kept `as_text`."""
        if any(len(row) != layout.width for row in self._sample if row):
            return None
        seen = {cell for row in self._sample for j, cell in enumerate(row) if j not in as_text}
        gaps = [gap for gap in _STAND_INS if gap in seen]
        cells = self._read_by_numpy(layout, as_text, gaps)
        if cells is None and self._separator in SEPARATORS:  # a gap may first occur below the sample
            cells = self._read_by_numpy(layout, as_text, list(_STAND_INS))
        return cells

    def _read_by_numpy(self, layout: Layout, as_text: Collection[int], gaps: list[str]) -> Cells | None:
        positions, last, separator = {j: new_positions() for j in as_text}, 0, self._separator
        gaps = [gap for gap in gaps if separator in SEPARATORS and (gap or separator != SPACES)]

        def lines(text: IO[str]) -> Iterator[str]:
            nonlocal last
            for number, line in enumerate(islice(text, layout.first_line - 1, None), 1):
                if not line.isspace():
                    last = number
                    yield _with_stand_ins(line, separator, gaps) if gaps else line

        with self._text() as text:
            try:
                matrix = np.loadtxt(
                    lines(text),
                    delimiter=None if separator == SPACES else separator,
                    converters={j: known.__getitem__ for j, known in positions.items()},
                    comments=None,
                    quotechar='"',
                    ndmin=2,
                )
            except ValueError:
                return None
        if any(_may_be_misread(cell) for known in positions.values() for cell in known):
            return None
        if matrix.shape != (last, layout.width):
            return None
        texts = {j: Column(Kind.TEXT, matrix[:, j].astype(np.int32), list(known)) for j, known in positions.items()}
        for gap in gaps:
            texts = {
                j: text.renamed(level.replace(_STAND_INS[gap], gap) for level in text.levels)
                if any(_STAND_INS[gap] in level for level in text.levels)
                else text
                for j, text in texts.items()
            }
        return Cells(matrix, texts, np.arange(last) + layout.first_line, Counter())


def _with_stand_ins(line: str, separator: str, gaps: list[str]) -> str:
    """A line that may be a comment or a row of empty cells stays as it is, so that NumPy refuses it."""
    if line.lstrip(separator + ' \t"')[:1] in "#\n":
        return line
    line = separator + line.removesuffix("\n") + separator
    for gap in gaps:
        while (cell := separator + gap + separator) in line:  # neighbouring gaps share a separator
            line = line.replace(cell, separator + _STAND_INS[gap] + separator)
    return line[1:-1] + "\n"


def _may_be_misread(cell: str) -> bool:
    """NumPy leaves the quotes on a cell that starts with a space, ignores an open one, and knows no escapes."""
    return "\n" in cell or cell.lstrip()[:1] == '"' or ("\\" in cell and '"' in cell)


def split_records(lines: Iterable[str], separator: str, *, checking: bool = True) -> Iterator[Record]:
    """With `checking`, a quote that is left open is an error."""
    csv.field_size_limit(2**31 - 1)  # an embedding is one cell
    taken: list[str] = []  # the lines of the record that is being split

    def feed() -> Iterator[str]:
        for line in lines:
            if separator == SPACES:
                line = line.replace("\t", " ").strip(" \n") + "\n"
            if not taken and "#" in line and _is_prose(line, separator):
                line = line.replace('"', "'")
            elif not taken and '\\"' in line and _has_escaped_quotes(line, separator):
                line = _unescaped(line)
            taken.append(line)
            yield line

    number = 1
    for cells in csv.reader(feed(), delimiter=separator, skipinitialspace=True):
        if checking and (len(taken) > 1 or (cells and cells[-1].endswith("\n"))):
            _check_quotes(taken, cells, separator, number)
        yield Record(number, cells, taken[0].lstrip().startswith("#"))
        number += len(taken)
        taken.clear()


def find_separator(lines: Iterable[str], choices: Sequence[str] = SEPARATORS) -> str:
    """The separator that splits the first lines most evenly and most cleanly. A table of one column gets a tab."""
    head, size = [], 0
    for line in islice(lines, HEAD_RECORDS):
        head.append(line)
        if (size := size + len(line)) > HEAD_CHARACTERS and len(head) >= SAMPLE_RECORDS:
            break
    present = [mark for mark in choices if any(mark in line or (mark == SPACES and "\t" in line) for line in head)]
    merits = {mark: merit for mark in present if (merit := _merit(head, mark))}
    if (tabs := merits.get("\t")) and (spaces := merits.get(SPACES)):
        # Between regular tabs, the spaces are within the cells unless they part numbers.
        is_regular = tabs.is_even and (tabs.names_label or spaces.value_share < MOSTLY)
        # Taking a run of tabs for one separator loses the empty cells, and leaves the rows less even.
        if is_regular or tabs.even_share > spaces.even_share:
            del merits[SPACES]
    best = [mark for mark, merit in merits.items() if merit == max(merits.values())]
    if len(tied := [mark for mark in best if mark != SPACES]) > 1 and not merits[tied[0]].is_clean:
        raise InputError(f"its cells could be separated by {tied[0]!r} or by {tied[1]!r}; choose with --separator")
    return best[0] if best else "\t"


class _Merit(NamedTuple):
    """How well a separator splits the first lines, with the weightiest sign first."""

    names_label: bool  # a full row has a cell such as "label"
    has_values: bool
    is_well_quoted: bool
    is_even: bool
    is_clean: bool  # most rows have no other separator left in their cells
    even_share: float
    value_share: float


def _merit(head: list[str], separator: str) -> _Merit | None:
    """None if the separator leaves most of these lines whole."""
    records = [r for r in split_records(head, separator, checking=False) if any(map(str.strip, r.cells))]
    plain = [record for record in records if not record.is_marked]
    if not records or (length := usual_length((plain if len(plain) > 1 else records)[-SAMPLE_RECORDS:])) < 2:
        return None
    even = [record.cells for record in records if len(record.cells) == length]
    even_share = len(even) / sum(len(record.cells) == length or not record.is_marked for record in records)
    rows = [[cell.strip() for cell in row[:END_COLUMNS]] for row in even[-SAMPLE_RECORDS:]]
    words = [[cell for cell in row if not is_value(cell)] for row in rows]
    value_share = 1 - sum(map(len, words)) / sum(map(len, rows))
    if separator == SPACES and not value_share and even_share < 1:  # one column of phrases
        return None
    others = re.compile(f"[{re.escape(''.join(mark for mark in SEPARATORS[:-1] if mark != separator))}]")
    # A cell that holds this separator was quoted, so it may hold any other too.
    is_clean = 2 * sum(any(others.search(cell) and separator not in cell for cell in row) for row in words) < len(rows)
    names_label = any(cell.strip().lower() in LABEL_NAMES for cell in even[0])
    is_even = even_share == 1 and (is_clean or separator != SPACES)
    whole = head[: records[-1].line - 1]  # the last record may be cut short
    is_well_quoted = _is_well_quoted(whole, separator) or _is_well_quoted(list(map(_unescaped, whole)), separator)
    return _Merit(names_label, value_share > 0, is_well_quoted, is_even, is_clean, even_share, value_share)


def _is_well_quoted(lines: list[str], separator: str) -> bool:
    """Whether each quoted cell is closed, and ends there."""
    if not any('"' in line for line in lines):
        return True
    padding = re.compile(f'" +(?=[{re.escape(separator)}\\n])')
    lines = [line.replace("\t", " ") if separator == SPACES else padding.sub('"', line) for line in lines]
    try:
        list(csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        return False
    return True


def _has_escaped_quotes(line: str, separator: str) -> bool:
    """Whether a line makes sense only if \\" is a quote within a cell, as R's write.table and Spark write it."""
    as_it_is = ([line], [line, '"\n'])  # its last cell may go on in the next line
    is_sound = any(_is_well_quoted(lines, separator) for lines in as_it_is)
    return not is_sound and _is_well_quoted([_unescaped(line)], separator)


def _unescaped(line: str) -> str:
    return line.replace('\\"', '""')


def _is_prose(line: str, separator: str) -> bool:
    """Whether a line is a comment, in which a lone quote opens no cell."""
    is_marked = line.lstrip().startswith("#")
    return is_marked and line.count('"') % 2 == 1 and (separator == SPACES or f'{separator}"' not in line)


def _check_quotes(lines: list[str], cells: list[str], separator: str, number: int) -> None:
    """A cell may hold line breaks, but one that takes in whole rows comes of a stray quote."""
    broken = [cell.split("\n") for cell in cells if "\n" in cell]
    inner = [line.split(separator) for parts in broken for line in parts[1:]] if separator != SPACES else []
    has_row = any(len(row) == len(cells) > 1 and 2 * sum(map(is_number, row)) > len(row) for row in inner)
    is_vector = any(is_value("\n".join(parts)) for parts in broken)
    if broken and ((has_row and not is_vector) or not _is_well_quoted(lines, separator)):
        raise InputError(f"on line {number}, the quote before {broken[0][0][:40]!r} is not closed")
