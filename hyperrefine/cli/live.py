"""The live display on a terminal. There is one at a time: a solve's table, with any bars under it, or bars alone."""

import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from hyperrefine.engine.settings import Progress

SHOWN = 15  # the latest iterations
BAR_WIDTH = 30

_parts: dict[object, Callable[[], RenderableType]] = {}
_lock = threading.RLock()
_displays: list[Live] = []


def _add(key: object, render: Callable[[], RenderableType]) -> None:
    with _lock:
        _parts[key] = render
        if not _displays:
            live = Live(console=Console(stderr=True), get_renderable=_render, transient=True, redirect_stdout=False)
            live.refresh_per_second = 8
            _displays.append(live)
            live.start()


def _remove(key: object) -> None:
    with _lock:
        if _parts.pop(key, None) and not _parts:
            _displays.pop().stop()


def _render() -> Group:
    return Group(*(render() for render in list(_parts.values())))


class Bar:
    """Shown for as long as its count is short of the total."""

    def __init__(self, what: str) -> None:
        self._what = what

    def show(self, done: int, total: int) -> None:
        filled = BAR_WIDTH * done // total
        line = Text.assemble(
            ("━" * filled, "green"), ("━" * (BAR_WIDTH - filled), "dim"), f" {done:,} of {total:,} {self._what}"
        )
        _add(self, lambda: line)
        if done == total:
            self.hide()

    def hide(self) -> None:
        _remove(self)


@contextmanager
def live_table(headings: str, as_line: Callable[[Progress], str]) -> Iterator[Callable[[Progress], None]]:
    latest: deque[Progress] = deque(maxlen=SHOWN)
    spinner = Spinner("dots", Text("Solving. Ctrl-C stops and keeps the best so far.", "dim"))

    def lines() -> list[Text]:
        rows = list(latest)
        head = [Text(headings, "bold", no_wrap=True)] if rows else []
        return head + [Text(as_line(row), "dim" if row.gap is None else "", no_wrap=True) for row in rows]

    _add(spinner, lambda: Group(*lines(), spinner))
    try:
        yield latest.append
    finally:
        _remove(spinner)
        Console(stderr=True).print(Group(*lines()), end="")
