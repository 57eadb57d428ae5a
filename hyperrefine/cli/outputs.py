"""Where a command writes: checked before any long work, and never over one of its inputs."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

from hyperrefine.cli.messages import say
from hyperrefine.cli.process import uninterrupted
from hyperrefine.errors import InputError
from hyperrefine.formats.files import check_writable, is_stream, would_replace, write_atomically
from hyperrefine.formats.result_file import dumps
from hyperrefine.formats.source import Source
from hyperrefine.model.result import Pairs, Result, Status

EXIT_CODES = {
    Status.SEPARATING: 0,
    Status.OPTIMAL: 0,
    Status.NOT_SEPARABLE: 1,
    Status.APPROXIMATE: 3,
    Status.UNDECIDED: 3,
}
# A solve saves its best hyperplane once it has run this long, and then at most this often.
CHECKPOINT_SECONDS = 2.0
# Saving a large model takes at most this share of the time.
CHECKPOINT_SHARE = 0.1
# Output that would fill more lines of a terminal than this is cut to so many, which hold every field of a result.
MOST_SCREEN_LINES, SHOWN_LINES = 60, 26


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
    """A text that would flood a terminal is shortened there, and saved whole in a temporary file."""
    if output:
        write_atomically(output, text)
    elif sys.stdout.isatty() and (shortened := _shortened(text)) and (path := _saved(text)):
        sys.stdout.write(shortened)
        sys.stdout.flush()
        say(f"Shortened for the terminal. All of it is in {path}; choose the file with -o, or pipe the output.")
    else:
        sys.stdout.write(text)


def _shortened(text: str) -> str | None:
    """The first lines, each cut to the terminal's width, or None if the text is short enough as it is."""
    import shutil

    width, lines = shutil.get_terminal_size().columns, text.split("\n", MOST_SCREEN_LINES + 1)
    if sum(-(-len(line) // width) for line in lines) <= MOST_SCREEN_LINES:
        return None
    count = text.count("\n")
    shown = [line if len(line) <= width else line[: width - 3] + "..." for line in lines[: min(count, SHOWN_LINES)]]
    return "\n".join(shown + [f"... and {count - SHOWN_LINES:,} more lines"] * (count > SHOWN_LINES)) + "\n"


def _saved(text: str) -> str | None:
    """The name of a new file that holds the text, or None if there is nowhere to write one."""
    import tempfile

    suffix = ".json" if text.startswith("{") else ".txt"
    try:
        with tempfile.NamedTemporaryFile(prefix="hyperrefine-", suffix=suffix, delete=False) as file:
            file.write(text.encode())
    except OSError:
        return None
    return file.name


def is_terminal(output: Path | None) -> bool:
    return sys.stdout.isatty() if output is None else output.is_char_device()


class Saver:
    """Writes the output of a solve, and until then keeps a checkpoint beside it."""

    def __init__(self, output: Path | None, init: str | None, *others: str | Path | None) -> None:
        """`init` is the file that the solve starts from, and `others` are its other files."""
        path = None if output is None or is_stream(output) else output.with_name(output.name + ".partial")
        self._output, self._init, self._is_file = output, init, path is not None
        self.checkpoint = None if path is None or _is_in_use(path, *others) else path
        self._due, self._is_written = time.monotonic() + CHECKPOINT_SECONDS, False

    @property
    def replaces_init(self) -> bool:
        """Whether the file that the solve starts from is the output or its checkpoint."""
        return self._is_file and (self._is_init(self._output) or self._is_init(self.checkpoint))

    def keep(self, so_far: Callable[[], Result | Pairs]) -> None:
        """Write a checkpoint, if one is due."""
        if self.checkpoint and (start := time.monotonic()) >= self._due:
            self._is_written = True
            write_atomically(self.checkpoint, dumps(so_far()))
            self._due = start + max(CHECKPOINT_SECONDS, (time.monotonic() - start) / CHECKPOINT_SHARE)

    def finish(self, model: Result | Pairs, earlier: Result | Pairs | None, *, is_stopped: bool) -> None:
        """A stopped solve never replaces its `earlier` start with less: it is then left as the checkpoint."""
        if not self._is_file:
            write(dumps(model), self._output)
            return
        with uninterrupted():
            has_less = is_stopped and earlier is not None and _has_less(model, earlier)
            if has_less and self._is_init(self._output):
                say(f"Left {self._output} as it was, because it holds more than this stopped run does.")
                if self.checkpoint:
                    write_atomically(self.checkpoint, dumps(model))
                    say(f"This run is in {self.checkpoint}.")
                return
            write(dumps(model), self._output)
            if self.checkpoint and (not has_less if self._is_init(self.checkpoint) else self._is_written):
                self.checkpoint.unlink(missing_ok=True)

    def _is_init(self, path: Path | None) -> bool:
        return path is not None and self._init is not None and would_replace(path, self._init)


def _has_less(model: Result | Pairs, earlier: Result | Pairs) -> bool:
    """Whether the model lacks a result, a hyperplane or a proof that the earlier one has."""
    if isinstance(model, Result) and isinstance(earlier, Result):
        # One hyperplane is meant to be replaced when its problem or its data changes, even by an unfinished one.
        problems = [(result.formulation, result.labels, result.data.get("fingerprint")) for result in (model, earlier)]
        return _worth(model) < (_worth(earlier) if problems[0] == problems[1] else earlier.w is not None)
    assert isinstance(model, Pairs)
    assert isinstance(earlier, Pairs)
    worth = {result.labels: _worth(result) for result in model.pairs}
    return any(worth.get(result.labels, -1) < _worth(result) for result in earlier.pairs)


def _worth(result: Result) -> int:
    return 2 if result.status in (Status.OPTIMAL, Status.NOT_SEPARABLE) else int(result.w is not None)
