"""Each iteration as it happens: live on a terminal, plain lines in a log, JSON in a trace."""

import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from hyperrefine.cli.messages import say
from hyperrefine.formats.files import explaining, is_stream
from hyperrefine.solver.settings import Progress

TRACED = ("iteration", "margin", "upper_bound", "active", "alpha", "seconds")
# Each column's heading, field, format and width
COLUMNS = (
    ("iteration", "iteration", "d", 9),
    ("margin", "margin", ".10g", 16),
    ("upper bound", "upper_bound", ".10g", 16),
    ("gap", "gap", ".1e", 8),
    ("active", "active", "d", 7),
    ("alpha", "alpha", ".3g", 9),
    ("seconds", "seconds", ".3f", 8),
)
HEADINGS = " ".join(heading.rjust(width) for heading, _, _, width in COLUMNS)


class Watcher:
    def __init__(self, listeners: list[Callable[[Progress], None]]) -> None:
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
def watching(trace: Path | None, quiet: bool) -> Iterator[Watcher]:
    with ExitStack() as stack:
        listeners = [stack.enter_context(_tracing(trace))] if trace else []
        if not quiet and sys.stderr.isatty():
            from hyperrefine.cli.live import live_table  # Rich is slow to import

            listeners.append(stack.enter_context(live_table(HEADINGS, as_line)))
        elif not quiet:
            listeners.append(_log)
        yield Watcher(listeners)


def as_line(progress: Progress) -> str:
    values = ((getattr(progress, field), form, width) for _, field, form, width in COLUMNS)
    return " ".join(("-" if value is None else format(value, form)).rjust(width) for value, form, width in values)


def _log(progress: Progress) -> None:
    say(*([HEADINGS] if progress.iteration == 1 else []), as_line(progress))


@contextmanager
def _tracing(path: Path) -> Iterator[Callable[[Progress], None]]:
    """The file is opened at the first iteration, so that input refused before then leaves an old trace whole."""
    started = False

    def write(text: str) -> None:
        nonlocal started
        with explaining("write", path), path.open("a" if started or is_stream(path) else "w", encoding="utf-8") as file:
            file.write(text)
        started = True

    yield lambda progress: write(json.dumps({name: getattr(progress, name) for name in TRACED}) + "\n")
    if not started:
        write("")
