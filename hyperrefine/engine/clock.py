"""The time limit of a solve."""

import math
import time


class OutOfTime(Exception):
    """Unwinds a local solve at the time limit."""


class Clock:
    def __init__(self, limit: float | None) -> None:
        self._start = time.perf_counter()
        self._limit = math.inf if limit is None else limit

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._start

    @property
    def remaining(self) -> float:
        return self._limit - self.elapsed

    def check(self) -> None:
        if self.remaining <= 0:
            raise OutOfTime
