"""The time limit of a solve."""

import math
import time
from collections.abc import Callable

from hyperrefine.numerics import stopping

# A solve reports at least this often, even in the middle of a long step.
SILENT_SECONDS = 2.0


class OutOfTime(Exception):
    """Unwinds a local solve at the time limit."""


class Clock:
    """A clock that is made inside `stopping.stopping_when` also runs out when that condition holds."""

    def __init__(self, limit: float | None) -> None:
        self._start = time.perf_counter()
        self._limit = math.inf if limit is None else limit
        self._is_stopped = stopping.register(self.is_up)
        self.allow(math.inf)
        self.when_silent(None)

    @property
    def elapsed(self) -> float:
        return time.perf_counter() - self._start

    @property
    def remaining(self) -> float:
        return self._limit - self.elapsed

    def allow(self, seconds: float) -> None:
        """Begin to count `work`. Solvers reckon it from the sizes of their systems, so it is the same on every run."""
        self.work, self.allowance = 0.0, seconds

    @property
    def is_overworked(self) -> bool:
        """Whether the stages that are usually quickest should give way to the interior-point method."""
        return self.work > self.allowance

    def is_up(self) -> bool:
        return self.remaining <= 0 or self._is_stopped()

    def when_silent(self, report: Callable[[], object] | None) -> None:
        """Have `break_silence` call this whenever SILENT_SECONDS have passed since now, or since it last did."""
        self._report, self._due = report, time.perf_counter() + SILENT_SECONDS

    def break_silence(self) -> None:
        if self._report and time.perf_counter() > self._due:
            self._report()
            self.when_silent(self._report)

    def check(self) -> None:
        self.break_silence()
        if self.is_up():
            raise OutOfTime
