"""Finding the header and the first row among the first records of a text file or a sheet."""

from collections import Counter
from itertools import pairwise
from typing import NamedTuple

from hyperrefine.errors import InputError, NoRowsError
from hyperrefine.formats.reading import Request
from hyperrefine.formats.tables.cells import as_number, is_missing, is_missing_number, is_number, is_value
from hyperrefine.formats.tables.names import LABEL_NAMES

# The layout is judged on this many records, and a column's type on the last few of them.
HEAD_RECORDS = 100
SAMPLE_RECORDS = 12
# Of a wide table, only this many columns at each end are looked at.
END_COLUMNS = 50


class Record(NamedTuple):
    line: int  # on which it starts, counting from 1
    cells: list[str]
    is_marked: bool = False  # it starts with an unquoted #, so it is a comment unless it has the form of a row


class Layout(NamedTuple):
    width: int  # the cells in a row, without the empty ones that trailing separators make
    names: list[str] | None
    first_line: int  # of the rows
    skipped: int  # title and comment lines above them
    valued: list[int]  # columns that hold numbers, booleans or vectors

    def is_comment(self, record: Record) -> bool:
        """A row may start with # too, in a cell such as #N/A, #ff0000 or # 7."""
        if not record.is_marked:
            return False
        if len(record.cells) < self.width or any(map(str.strip, record.cells[self.width :])):
            return True
        cells = [record.cells[j].strip() for j in self.valued]
        is_padded = self.width > 1 and not any(map(str.strip, record.cells[1:]))
        return is_padded or (bool(cells) and not any(is_value(c.lstrip("# ")) or is_missing_number(c) for c in cells))


def trimmed(cells: list[str]) -> list[str]:
    """Without padding, and without the empty cells at the end."""
    cells = list(map(str.strip, cells))
    while cells and not cells[-1]:
        cells.pop()
    return cells


def usual_length(records: list[Record]) -> int:
    lengths = Counter(len(record.cells) for record in records)
    return max(lengths, key=lambda length: (lengths[length], length))


def find_layout(head: list[Record], request: Request) -> Layout:
    options = request.options
    if not (filled := [record for record in head if any(map(str.strip, record.cells))]):
        raise InputError("it is empty")
    layout = _find_columns(filled)
    comments = {record.line for record in filled if layout.is_comment(record)}
    lines = [
        Record(r.line, _uncommented(r.cells, layout.width, request) if r.line in comments else cells)
        for r, cells in zip(filled, _without_padding(filled, layout.width), strict=True)
    ]

    def values(record: Record) -> int:
        """How many of the columns that hold values in the rows hold one here. A row may lack them all."""
        cells = [record.cells[j] for j in layout.valued if j < len(record.cells)]
        if len(record.cells) == layout.width and all(map(is_missing_number, cells)):
            return len(layout.valued)
        return sum(map(is_value, cells))

    rows = [record for record in lines if record.line not in comments]
    clean = max(rows or lines, key=lambda record: (values(record), len(record.cells) == layout.width))  # the first such
    opening = lines[: lines.index(clean) + 1]
    above = [
        record
        for k, record in enumerate(opening[:-1])
        if not values(record)
        or (_counts_columns(record.cells) and not _has_recurring_word(record.cells, lines[k + 1 :]))
    ]

    header = None
    if options.header is not False:
        header = _named_header(opening, above, lines, comments, layout, request)
        header = header or _header_above(above, opening, comments, layout)
    # A line with a value where the rows have one is a row, so that a faulty first row is not taken for a title.
    first = next((record for record in opening if values(record) and record.line not in comments), clean)
    if header is None and options.header is not False and _is_header(first, rows, layout, request):
        header = first
    if header is None:
        if not rows:
            raise InputError("it has no rows")
        # Rows of empty cells just above the first filled one are rows too, unless a title is above them.
        start = first.line if opening.index(first) else head[0].line
        return layout._replace(first_line=start, skipped=opening.index(first))
    if header == lines[-1]:
        raise NoRowsError("it has a header but no rows")
    # R's write.table leaves the row names without a heading.
    if len(header.cells) < layout.width and not _are_row_names([r.cells[0] for r in rows if r.line > header.line]):
        raise InputError(f"line {header.line} names {len(header.cells)} columns, but the rows have {layout.width}")
    names = [""] * (layout.width - len(header.cells)) + header.cells
    after = next(record.line for record in head if record.line > header.line)
    return Layout(len(names), names, after, opening.index(header), layout.valued)


def _without_padding(records: list[Record], width: int) -> list[list[str]]:
    """A spreadsheet pads every line to its longest. A title loses its empty cells, but a header or a row keeps them.

    So a remark beside the table makes columns with no name, and the names of the others stay in their places.
    """
    cut = [record._replace(cells=trimmed(record.cells)) for record in records]
    full, fewest = usual_length(records[-SAMPLE_RECORDS:]), max(min(usual_length(cut[-SAMPLE_RECORDS:]), width - 1), 2)

    def is_title(k: int) -> bool:
        cells, below = cut[k].cells, cut[k + 1 :]
        if _has_recurring_word(cells, below):
            return False
        after = below[0].cells if below else []
        is_above_names = len(after) > len(cells) and not any(map(is_value, after))
        return len(cells) < fewest or (is_above_names and not _has_recurring_word(after, below[1:]))

    return [
        cells + [""] * (width - len(cells))
        if len(cells) < width <= full <= len(record.cells) and not is_title(k)
        else cells
        for k, (record, (_, cells, _)) in enumerate(zip(records, cut, strict=True))
    ]


def _has_recurring_word(cells: list[str], below: list[Record]) -> bool:
    """A level or a label comes again in its column. A title or a column's name does not."""
    words = [(j, cell) for j, cell in enumerate(cells[:END_COLUMNS]) if cell and not is_value(cell)]
    return any(record.cells[j : j + 1] == [word] for j, word in words for record in below)


def _are_row_names(cells: list[str]) -> bool:
    """Names do not repeat. R makes up ones such as 7.1 for copies of a row, but they are not all fractions."""
    is_measured = all(is_number(cell) and as_number(cell) % 1 for cell in cells)
    return len(set(cells)) == len(cells) and not is_measured


def _uncommented(cells: list[str], width: int, request: Request) -> list[str]:
    """NumPy writes "# " before a header. Any other # is part of the first name, unless a result knows better."""
    cells, coding = trimmed(cells), request.model.coding if request.model else None
    bare = cells[0].lstrip("# ")
    if not bare:
        return cells if len(cells) == width else cells[1:]
    is_known = coding is not None and any(column.name == bare for column in coding.columns)
    return [bare, *cells[1:]] if cells[0].startswith("# ") or is_known or bare.lower() in LABEL_NAMES else cells


def _find_columns(filled: list[Record]) -> Layout:
    plain = [record for record in filled if not record.is_marked]
    # Where every row starts with #, as colours do, the header is the only plain record.
    candidates = plain if len(plain) > 1 or any(is_value(c.strip()) for r in plain for c in r.cells) else filled
    length = usual_length(candidates[-SAMPLE_RECORDS:])
    rows = [trimmed(record.cells) for record in candidates if len(record.cells) == length]
    width = max(map(len, rows))
    valued = []
    for j in sorted({*range(min(width, END_COLUMNS)), *range(max(width - END_COLUMNS, 0), width)}):
        cells = [row[j] for row in rows if j < len(row) and not is_missing_number(row[j])][-SAMPLE_RECORDS:]
        if cells and 2 * sum(map(is_value, cells)) >= len(cells):
            valued.append(j)
    return Layout(width, None, 1, 0, valued)


def _named_header(
    opening: list[Record],
    above: list[Record],
    lines: list[Record],
    comments: set[int],
    layout: Layout,
    request: Request,
) -> Record | None:
    """The line that has the label column's name, which is the surest sign."""
    label = request.options.label
    known = {*LABEL_NAMES, *([label.lower()] if label and not is_number(label) else [])}
    if request.options.transpose:
        return None

    def names_label(record: Record) -> bool:
        # A word that comes again further down is a label, as in target and decoy, and not a column's name.
        named = [(j, cell) for j, cell in enumerate(record.cells) if cell.lower() in known]
        return any(record in above or sum(r.cells[j : j + 1] == [cell] for r in lines) == 1 for j, cell in named)

    named = [record for record in opening if len(record.cells) == layout.width and names_label(record)]
    named = [record for record in named if all(record.cells[1:])]
    found = [record for record in named if record.line not in comments] or named
    return found[-1] if found else None


def _header_above(above: list[Record], opening: list[Record], comments: set[int], layout: Layout) -> Record | None:
    """The header among the lines of words `above` the first row."""
    # Of two headers the first is taken, so that the second is reported as a faulty row and is not lost.
    for record in above:
        if len(record.cells) == layout.width and all(record.cells[1:]) and record.line not in comments:
            return record
    if not above:
        return None
    last, extra = above[-1], len(above[-1].cells) - layout.width
    if last.line in comments:
        return last if extra == 0 and last == opening[-2] else None
    if extra == 0 or (len(last.cells) > 1 and all(last.cells[1:]) and extra == -1):
        return last
    if len(last.cells) > 1 and not set(LABEL_NAMES).isdisjoint(map(str.lower, last.cells)):
        if extra > 0:  # the rows leave out their last cells
            return last
        raise InputError(f"line {last.line} names {len(last.cells)} columns, but the rows have {layout.width}")
    return None


def _is_header(first: Record, rows: list[Record], layout: Layout, request: Request) -> bool:
    """Whether a line that has the form of a row names the columns all the same."""
    model = request.model
    if request.options.header:
        return True
    if model and model.coding and not model.columns:
        names = {column.name.lower() for column in model.coding.columns}
        if names <= set(map(str.lower, first.cells)):
            return True
    if model and model.columns and request.predicting and model.coding and model.coding.has_levels:
        return False
    later = [record.cells for record in rows if record.line > first.line and len(record.cells) == layout.width]
    words = [j for j, cell in enumerate(first.cells[: layout.width]) if cell and not is_value(cell)]
    recurring = sum(any(row[j] == first.cells[j] for row in later) for j in words)
    if not layout.valued:  # a name does not come again in its own column, and most levels do
        if not recurring or 2 * recurring >= len(words):
            return not recurring
    elif not _has_numbers_for_names(first, later, words, layout) or recurring:
        return False
    raise InputError(f"line {first.line} could be a row or the columns' names; say --header or --no-header")


def _has_numbers_for_names(first: Record, later: list[list[str]], words: list[int], layout: Layout) -> bool:
    """Such as pandas' 0, 1, 2, or rising years or wavelengths beside a word that heads a column of classes."""
    if layout.width > 2 and len(first.cells) == layout.width and not words and _counts_columns(first.cells):
        return True
    numbers = [as_number(cell) for cell in first.cells if is_number(cell)]
    heads_classes = any(4 * len({row[j] for row in later}) <= len(later) for j in words) and bool(later)
    return heads_classes and len(numbers) > 2 and all(a < b for a, b in pairwise(numbers))


def _counts_columns(cells: list[str]) -> bool:
    """Whether the numbers in a row are 0, 1, 2, ..., which is how pandas names unnamed columns."""
    numbers = [cell for cell in cells if is_number(cell)]
    is_counting = len(numbers) > 1 and numbers == list(map(str, range(len(numbers))))
    return is_counting and not any(map(is_missing, cells[1:]))
