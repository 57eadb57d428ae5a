"""Whether the solve that is running in this thread should stop. Code below the solver asks this while it waits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from weakref import WeakMethod

Condition = Callable[[], bool]

_callers: ContextVar[Condition] = ContextVar("callers", default=lambda: False)
_solves: ContextVar[WeakMethod[Condition] | None] = ContextVar("solves", default=None)


@contextmanager
def stopping_when(condition: Condition) -> Iterator[None]:
    """A solve that starts inside this block stops once the condition holds, as it would at its time limit."""
    token = _callers.set(condition)
    try:
        yield
    finally:
        _callers.reset(token)


def register(is_up: Condition) -> Condition:
    """Make a clock's method the time limit of this thread while the clock exists. Returns the caller's condition."""
    _solves.set(WeakMethod(is_up))
    return _callers.get()


def should_stop() -> bool:
    reference = _solves.get()
    is_up = reference() if reference else None
    return _callers.get()() or (is_up is not None and is_up())
