"""The live display on a terminal."""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from hyperrefine.solver.settings import Progress

SHOWN = 15  # the latest iterations


@contextmanager
def live_table(headings: str, as_line: Callable[[Progress], str]) -> Iterator[Callable[[Progress], None]]:
    latest: deque[Progress] = deque(maxlen=SHOWN)
    spinner: Spinner | None = Spinner("dots", Text("Solving. Ctrl-C stops and keeps the best so far.", "dim"))

    def render() -> Group:
        rows = list(latest)
        lines = [Text(headings, "bold", no_wrap=True)] if rows else []
        lines += [Text(as_line(row), "dim" if row.margin is None else "", no_wrap=True) for row in rows]
        return Group(*lines, *([spinner] if spinner else []))

    console = Console(stderr=True)
    with Live(console=console, get_renderable=render, refresh_per_second=8, redirect_stdout=False):
        try:
            yield latest.append
        finally:
            spinner = None
