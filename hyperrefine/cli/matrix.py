"""The margins of a model of several classes, as a table on standard error."""

import sys

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from hyperrefine.model.labels import printable
from hyperrefine.model.result import Pairs, Result, Status

# With more classes than this, or on a terminal too narrow for the matrix, the closest results are listed.
MOST_COLUMNS = 24
LISTED = 30


def show_matrix(model: Pairs) -> None:
    console = Console(stderr=True, width=None if sys.stderr.isatty() else 400, highlight=False)
    names, cells = [Text(printable(str(label))) for label in model.classes], model.cells()
    if not model.one_vs_rest and len(names) <= MOST_COLUMNS:
        table = _table(Text("margin"), *names[1:])
        for row, name in enumerate(names[:-1]):
            table.add_row(name, *(_cell(cells.get((row, k))) if k > row else "" for k in range(1, len(names))))
        if console.measure(table, options=console.options.update_width(10**4)).maximum <= console.width:
            console.print(table)
            return
    table = _table(Text("class"), Text("against"), Text("margin"))
    for result in sorted(model.pairs, key=lambda result: result.margin or 0.0)[:LISTED]:
        sides = (
            Text("the rest" if label is None else printable(str(label))) for label in reversed(result.labels or ())
        )
        table.add_row(*sides, _cell(result))
    table.caption = f"the {LISTED} least margins" if len(model.pairs) > LISTED else None
    console.print(table)


def _table(*headings: Text) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading in headings:
        table.add_column(heading, justify="right")
    return table


def _cell(result: Result | None) -> Text:
    if result is None or result.status in (None, Status.UNDECIDED):
        return Text("?", "dim")
    if result.status is Status.NOT_SEPARABLE:
        return Text("overlap", "red")
    text = "w = 0" if result.margin is None else f"{result.margin:.4g}"
    return Text(text) if result.status is Status.OPTIMAL else Text(f"~{text}", "yellow")
