"""The one loop that solves: it walks the stages, reports progress, stops, and asks the certificate for the verdict."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

from hyperrefine.engine.clock import OutOfTime
from hyperrefine.engine.settings import Progress, Settings
from hyperrefine.model.result import Interrupted, Result, Status


class Stage(NamedTuple):
    """One way to the answer. It goes on from where the stage before it ended, and ends when it can do no more."""

    name: str
    steps: Callable[[], Iterator[Any]]


class Best(Protocol):
    """The best hyperplane and multipliers among the steps so far."""

    def update(self, step: Any) -> bool:
        """Take in a step, and say whether it is time to ask the certificate."""

    def progress(self, iteration: int) -> Progress: ...

    def conclude(self, iterations: int) -> Result: ...

    def is_final(self, result: Result) -> bool:
        """Whether a result that meets the goal is also as good as a later stage would make it."""

    def explained(self, result: Result) -> Result:
        """The result, with a note on why every stage has ended short of the optimum, if the cause is known."""


class _Stopped(Exception):
    """The callback asked to stop while a step was under way."""


def run(stages: Iterable[Stage], best: Best, settings: Settings) -> Result:
    iterations, about, is_stopped = 0, dict[str, str](), False

    def report() -> None:
        nonlocal is_stopped
        is_stopped = is_stopped or bool(settings.callback and settings.callback(best.progress(iterations)))

    def while_waiting() -> None:
        report()
        if is_stopped:
            raise _Stopped

    def verdict() -> Result:
        # A proof on millions of rows takes seconds, so it reports too. It is never cut short.
        settings.clock.when_silent(None if "stopped" in about else report)
        result = best.conclude(iterations)
        return replace(result, solver={**result.solver, **about})

    try:
        for stage in stages:
            about["stage"] = stage.name
            settings.clock.when_silent(settings.callback and while_waiting)
            for step in stage.steps():
                iterations += 1
                is_ready = best.update(step)
                report()
                goals = (settings.goal, Status.NOT_SEPARABLE)
                if is_ready and (result := verdict()).status in goals and best.is_final(result):
                    return result
                if is_stopped:
                    raise _Stopped
                settings.clock.when_silent(settings.callback and while_waiting)
                settings.clock.check()
    except _Stopped:
        about["stopped"] = "the callback"
    except OutOfTime:
        about["stopped"] = "the time limit"
    except KeyboardInterrupt:
        about["stopped"] = "Ctrl-C"
        raise Interrupted(verdict()) from None
    finally:
        settings.clock.allow(math.inf)  # the clock may go on to time other work
    return verdict() if "stopped" in about else best.explained(verdict())
