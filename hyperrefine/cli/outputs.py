"""Where a command writes: checked before any long work, and never over one of its inputs."""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from hyperrefine.engine.settings import Progress
from hyperrefine.errors import InputError
from hyperrefine.formats.files import check_writable, explaining, is_stream, would_replace, write_atomically
from hyperrefine.formats.result_file import dumps
from hyperrefine.formats.source import Source
from hyperrefine.model.result import Result, Status

EXIT_CODES = {
    Status.SEPARATING: 0,
    Status.OPTIMAL: 0,
    Status.NOT_SEPARABLE: 1,
    Status.APPROXIMATE: 3,
    Status.UNDECIDED: 3,
}
INTERRUPTED = 130
# A solve saves its best hyperplane once it has run this long, and then at most this often.
CHECKPOINT_SECONDS = 2.0


def exit_code(*results: Result) -> int:
    return max((EXIT_CODES[result.status or Status.UNDECIDED] for result in results), default=0)


def checked(path: Path | None, *others: str | Path | None) -> Path | None:
    """The file to write, or None for standard output."""
    if path is None or str(path) == "-":
        return None
    protect(path, *others)
    check_writable(path)
    return path


def protect(path: Path | None, *others: str | Path | None) -> None:
    if path and _is_in_use(path, *others):
        raise InputError(f"cannot write {path}: this command already uses that file")
    if path and any(Source(str(name)).would_take_in(path) for name in filter(None, others)):
        raise InputError(f"cannot write {path}: it would lie among the shards, and be taken for one")


def _is_in_use(path: Path, *others: str | Path | None) -> bool:
    sources = [Source(str(name)) for name in filter(None, others)]
    return any(would_replace(path, part.path or "-") for source in sources for part in source.shards or [source])


def write(text: str, output: Path | None) -> None:
    if output:
        write_atomically(output, text)
        return
    with explaining("write", "standard output"):
        sys.stdout.write(text)
        sys.stdout.flush()


class Checkpoint:
    """The best hyperplane of a long solve, kept beside its output until that is written. It claims no status."""

    def __init__(self, output: Path | None, about: Result, *others: str | Path | None) -> None:
        path = None if output is None or is_stream(output) else output.with_name(output.name + ".partial")
        self._path = None if path is None or _is_in_use(path, *others) else path
        self._about, self._due = about, time.monotonic() + CHECKPOINT_SECONDS
        self._is_written = False
        self.listeners: list[Callable[[Progress], None]] = [self._save] if self._path else []

    def remove(self, init: str | None) -> None:
        """Also that of the run which this one resumed."""
        if self._path and (self._is_written or (init and would_replace(self._path, init))):
            self._path.unlink(missing_ok=True)

    def _save(self, progress: Progress) -> None:
        if self._path and progress.w is not None and time.monotonic() >= self._due:
            saved = replace(self._about, w=progress.w, b=progress.b, iterations=progress.iteration)
            write_atomically(self._path, dumps(saved))
            self._is_written, self._due = True, time.monotonic() + CHECKPOINT_SECONDS
