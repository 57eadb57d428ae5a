"""The standard streams and the signals, for as long as a command runs."""

import io
import os
import select
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from hyperrefine.formats.files import explaining

INTERRUPTED = 130


@contextmanager
def guarded() -> Iterator[None]:
    """Standard output is written in full or fails as bad input, standard error never fails, and SIGTERM is Ctrl-C."""
    with (
        redirect_stdout(_Output(sys.stdout)),
        redirect_stderr(_Messages(sys.stderr)),
        _handling(_interrupt, signal.SIGTERM),
    ):
        yield


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Around the saving of finished work, which a signal must not throw away. The command is about to end anyway."""
    with _handling(lambda *_: None, signal.SIGINT, signal.SIGTERM):
        yield


@contextmanager
def _handling(handler: Callable[..., None], *numbers: int) -> Iterator[None]:
    with ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                stack.callback(signal.signal, number, signal.signal(number, handler))
        yield


def _interrupt(*_: object) -> None:
    signal.raise_signal(signal.SIGINT)  # OSQP stops for this signal alone
    raise KeyboardInterrupt  # a background job ignores SIGINT


class _Stream:
    """A text stream whose writes go past Python's buffer, so that none is cut short or left to fail at exit."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream: Any = io.StringIO() if stream is None else stream
        self._is_closed = stream is None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def flush(self) -> None:
        """Nothing is held back."""

    def _write(self, text: str) -> None:
        if self._is_closed:
            raise OSError("it is closed")
        if not hasattr(self._stream, "buffer"):
            self._stream.write(text)
            return
        raw = getattr(self._stream.buffer, "raw", self._stream.buffer)
        left = memoryview(text.replace("\n", os.linesep).encode(self._stream.encoding, "backslashreplace"))
        while left:
            if (written := raw.write(left)) is None:  # a full pipe that does not block
                select.select([], [raw], [])
            left = left[written or 0 :]


class _Output(_Stream):
    def write(self, text: str) -> int:
        with explaining("write", "standard output"):
            self._write(text)
        return len(text)


class _Messages(_Stream):
    def write(self, text: str) -> int:
        with suppress(OSError):
            self._write(text)
        return len(text)
