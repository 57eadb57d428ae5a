"""CSV and its relatives. Python's csv module splits the records, and NumPy parses a regular table at speed."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import IO

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.formats.files import explaining
from hyperrefine.formats.reading import Request
from hyperrefine.formats.tables.cells import is_number
from hyperrefine.formats.tables.layout import END_COLUMNS, HEAD_RECORDS, SAMPLE_RECORDS, Layout, Record, usual_length
from hyperrefine.formats.tables.records import Cells, RecordTable, new_positions
from hyperrefine.formats.tables.table import Column, Kind
from hyperrefine.formats.text import as_text

SPACES = " "  # as a separator, any run of spaces and tabs
SEPARATORS = ("\t", ";", ",", "|", SPACES)  # on a tie the first wins
_SPELT_OUT = {"\\t": "\t", "tab": "\t", "space": SPACES}
# The separator is judged on about this many characters.
HEAD_CHARACTERS = 2**16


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
        """The cells, if every line is one full row with plain numbers in all but the columns kept `as_text`."""
        positions, last = {j: new_positions() for j in as_text}, 0

        def lines(text: IO[str]) -> Iterator[str]:
            nonlocal last
            for number, line in enumerate(islice(text, layout.first_line - 1, None), 1):
                if not line.isspace():
                    last = number
                    yield line

        with self._text() as text:
            try:
                matrix = np.loadtxt(
                    lines(text),
                    delimiter=None if self._separator == SPACES else self._separator,
                    converters={j: known.__getitem__ for j, known in positions.items()},
                    comments=None,
                    quotechar='"',
                    ndmin=2,
                )
            except ValueError:
                return None
        # NumPy leaves the quotes on a cell that starts with a space, and does not mind one that is never closed.
        is_quoted = any("\n" in cell or cell.lstrip()[:1] == '"' for known in positions.values() for cell in known)
        if is_quoted or matrix.shape != (last, layout.width):
            return None
        texts = {j: Column(Kind.TEXT, matrix[:, j].astype(np.int32), list(known)) for j, known in positions.items()}
        return Cells(matrix, texts, np.arange(last) + layout.first_line, Counter())


def split_records(lines: Iterable[str], separator: str, *, checking: bool = True) -> Iterator[Record]:
    """With `checking`, a quote that is left open is an error."""
    csv.field_size_limit(2**31 - 1)  # an embedding is one cell
    taken: list[str] = []  # the lines of the record that is being split

    def feed() -> Iterator[str]:
        for line in lines:
            if separator == SPACES:
                line = line.replace("\t", " ").strip(" \n") + "\n"
            if not taken and line.lstrip().startswith("#") and line.count('"') % 2 and _is_prose(line, separator):
                line = line.replace('"', "'")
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
    best = [mark for mark, merit in merits.items() if merit == max(merits.values())]
    if len(tied := [mark for mark in best if mark != SPACES]) > 1 and not merits[tied[0]][1]:
        raise InputError(f"its cells could be separated by {tied[0]!r} or by {tied[1]!r}; choose with --separator")
    return best[0] if best else "\t"


def _merit(head: list[str], separator: str) -> tuple[bool, bool, int, float] | None:
    """How well a separator splits these lines, or None if it leaves most of them whole."""
    records = [r for r in split_records(head, separator, checking=False) if any(map(str.strip, r.cells))]
    if len(plain := [record for record in records if not record.is_marked]) > 1:
        records = plain
    if not records or (length := usual_length(records[-SAMPLE_RECORDS:])) < 2:
        return None
    even = [record.cells for record in records if len(record.cells) == length]
    rows = [[cell.strip() for cell in row[:END_COLUMNS]] for row in even[-SAMPLE_RECORDS:]]
    words = [[cell for cell in row if not is_number(cell)] for row in rows]
    numbers = 1 - sum(map(len, words)) / sum(map(len, rows))
    if separator == SPACES and not numbers and len(even) < len(records):  # one column of phrases
        return None
    others = re.compile(f"[{re.escape(''.join(mark for mark in SEPARATORS[:-1] if mark != separator))}]")
    # A cell that holds this separator was quoted, so it may hold any other too.
    mixed = sum(any(others.search(cell) and separator not in cell for cell in row) for row in words)
    return numbers > 0, 2 * mixed < len(rows), len(even), numbers


def _is_prose(line: str, separator: str) -> bool:
    return separator == SPACES or not any(is_number(cell.strip()) for cell in line.split(separator))


def _check_quotes(lines: list[str], cells: list[str], separator: str, number: int) -> None:
    """A cell may hold line breaks, but one that takes in whole rows comes of a stray quote."""
    broken = [cell.split("\n") for cell in cells if "\n" in cell]
    inner = [line.split(separator) for parts in broken for line in parts[1:]] if separator != SPACES else []
    has_row = any(len(row) == len(cells) > 2 and is_number(row[0]) for row in inner)
    try:
        unpadded = (re.sub(r'" +(?=[,;|\t\n])', '"', line) for line in lines)
        list(csv.reader(unpadded, delimiter=separator, skipinitialspace=True, strict=True))
    except csv.Error:
        has_row = True
    if has_row and broken and not any(parts[0].startswith("[") and parts[-1].endswith("]") for parts in broken):
        raise InputError(f"on line {number}, the quote before {broken[0][0][:40]!r} is not closed")
