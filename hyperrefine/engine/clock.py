"""The time limit of a solve."""

import math
import time

from hyperrefine.numerics import stopping


class OutOfTime(Exception):
    """Unwinds a local solve at the time limit."""


class Clock:
    """A clock that is made inside `stopping.stopping_when` also runs out when that condition holds."""

    def __init__(self, limit: float | None) -> None:
        self._start = time.perf_counter()
        self._limit = math.inf if limit is None else limit
        self._is_stopped = stopping.register(self.is_up)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._start

    @property
    def remaining(self) -> float:
        return self._limit - self.elapsed

    def is_up(self) -> bool:
        return self.remaining <= 0 or self._is_stopped()

    def check(self) -> None:
        if self.is_up():
            raise OutOfTime
