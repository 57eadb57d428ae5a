"""Work as it happens: live on a terminal, plain lines in a log, JSON in a trace."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from hyperrefine.cli.messages import say
from hyperrefine.engine.settings import Progress
from hyperrefine.formats.files import explaining, is_stream
from hyperrefine.margins.margin import Margin
from hyperrefine.model.result import Result

Listener = Callable[[Progress], None]
# Each column's field, format and width
Columns = tuple[tuple[str, str, int], ...]

TRACED = ("iteration", "margin", "upper_bound", "active", "alpha", "seconds")
# The format and width of each column of the table. The two bounds, whatever they are, have the default.
FORMATS = {"iteration": ("d", 9), "gap": (".1e", 8), "active": ("d", 8), "alpha": (".3g", 9), "seconds": (".3f", 8)}
BOUND_FORMAT = (".11g", 17)
# In a log, a count is written at most this often.
LOG_SECONDS = 2.0


class Watcher:
    def __init__(self, listeners: list[Listener]) -> None:
        self._listeners = listeners
        self._start = time.perf_counter()
        self.callback = self._tell if listeners else None

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self._start

    def _tell(self, progress: Progress) -> None:
        for listener in self._listeners:
            listener(progress)


@contextmanager
def watching(
    trace: Path | None, quiet: bool, others: list[Listener], start: Result | None, margin: Margin
) -> Iterator[Watcher]:
    columns = tuple(
        (name, *FORMATS.get(name, BOUND_FORMAT)) for name in ("iteration", *margin.bounds, *margin.progress, "seconds")
    )
    headings = " ".join(field.replace("_", " ").rjust(width) for field, _, width in columns)
    with ExitStack() as stack:
        listeners = [*others, stack.enter_context(_tracing(trace, start, margin))] if trace else [*others]
        if not quiet and sys.stderr.isatty():
            from hyperrefine.cli.live import live_table  # Rich is slow to import

            listeners.append(stack.enter_context(live_table(headings, partial(_as_line, columns))))
        elif not quiet:
            first = iter([headings])
            listeners.append(lambda step: say(*first, _as_line(columns, step)))
        yield Watcher(listeners)


@contextmanager
def counting(what: str) -> Iterator[Callable[[int, int], None]]:
    """A function to tell how many are done, and of how many. It shows nothing until it is called."""
    due, bar = time.monotonic() + LOG_SECONDS, None

    def count(done: int, total: int) -> None:
        nonlocal due, bar
        if sys.stderr.isatty():
            from hyperrefine.cli.live import Bar

            bar = bar or Bar(what)
            bar.show(done, total)
        elif time.monotonic() >= due:
            due = time.monotonic() + LOG_SECONDS
            say(f"{what}: {done:,} of {total:,}")

    try:
        yield count
    finally:
        if bar:
            bar.hide()


def _as_line(columns: Columns, progress: Progress) -> str:
    values = ((getattr(progress, field), form, width) for field, form, width in columns)
    return " ".join(("-" if value is None else format(value, form)).rjust(width) for value, form, width in values)


@contextmanager
def _tracing(path: Path, start: Result | None, margin: Margin) -> Iterator[Listener]:
    """The file is opened at the first iteration, so that input refused before then leaves an old trace whole."""
    started, last = False, 0

    def write(text: str) -> None:
        nonlocal started
        with explaining("write", path), path.open("a" if started or is_stream(path) else "w", encoding="utf-8") as file:
            file.write(text)
        started = True

    def record(progress: Progress) -> None:
        nonlocal last
        if progress.iteration == last:  # a long iteration reports more than once
            return
        line, last = {name: getattr(progress, name) for name in (*TRACED, *margin.bounds)}, progress.iteration
        if progress.w is not None and progress.w.shape == (2,):  # for `plot`
            line |= {"w": progress.w.tolist(), "b": progress.b}
        if not started and start is not None and start.w is not None and start.w.shape == (2,):
            line["start"] = {"w": start.w.tolist(), "b": start.b}
        write(json.dumps(line) + "\n")

    yield record
    if not started:
        write("")
