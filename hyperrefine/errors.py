"""Exceptions are for bad input. Every outcome of a solve is a status in its result."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any


class InputError(ValueError):
    """The data, a hyperplane or an option cannot be used. The message says what to mend."""

    @property
    def for_command_line(self) -> str:
        """The message, with any option spelt as a flag."""
        return str(self)


class NoRowsError(InputError):
    """A file with no rows, which among several shards is no fault."""


class OptionError(InputError):
    """An input error that an option can mend. The command line and Python spell that option differently."""

    def __init__(self, cause: str, *, flag: str, keyword: str) -> None:
        super().__init__(f"{cause} {keyword}")
        self._parts = cause, flag, keyword

    @property
    def for_command_line(self) -> str:
        return " ".join(self._parts[:2])

    def __reduce__(self) -> tuple[Any, ...]:
        cause, flag, keyword = self._parts
        return partial(type(self), flag=flag, keyword=keyword), (cause,), vars(self)


class NoWorkersError(InputError):
    """The time limit passed while a cluster had no worker to scan the data."""


@contextmanager
def needing(extra: str) -> Iterator[None]:
    """Around the imports of an optional library."""
    try:
        yield
    except ImportError as error:
        advice = f'in a clone of hyperrefine, run: pip install ".[{extra}]"'
        raise InputError(
            f"this needs {error.name or 'a library'}, from the extra hyperrefine[{extra}]; {advice}"
        ) from None


@contextmanager
def naming(noun: str, position: int) -> Iterator[None]:
    """Make an error in the input say which of many problems or hyperplanes it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{noun} {position} (counting from 0): {error}") from None
