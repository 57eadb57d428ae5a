"""A report as plain text for a terminal."""

import textwrap
import unicodedata

from hyperrefine.api.reporting.sections import Figure, Section, Table
from hyperrefine.model.labels import printable

WIDTH = 100


def as_text(sections: list[Section]) -> str:
    blocks = []
    for title, text, table, is_warning in sections:
        lines = [f"Warning: {title[0].lower()}{title[1:]}" if is_warning else title] * bool(title)
        lines += textwrap.wrap(
            printable(text), WIDTH, initial_indent="  " * bool(title), subsequent_indent="  " * bool(title)
        )
        blocks.append("\n".join(lines + (_as_lines(table) if table else [])))
    return "\n\n".join(blocks)


def _as_lines(table: Table) -> list[str]:
    """Numbers are aligned to the right, and text to the left."""
    rows = [table.headings, *table.rows]
    cells = [[printable(cell.text if isinstance(cell, Figure) else cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]

    def padded(text: str, width: int, model: str | Figure) -> str:
        space = " " * (width - _width(text))
        return space + text if isinstance(model, Figure) else text + space

    return ["    " + "  ".join(map(padded, row, widths, table.rows[0])).rstrip() for row in cells]


def _width(text: str) -> int:
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))
