"""The one loop that runs a method: it reports progress, stops it, and asks the certificate for the verdict."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Protocol, TypeVar

from hyperrefine.engine.clock import OutOfTime
from hyperrefine.engine.settings import Progress, Settings
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Interrupted, Result, Status
from hyperrefine.solver.reduction import Reduction

S_contra = TypeVar("S_contra", contravariant=True)


class Best(Protocol[S_contra]):
    """The best hyperplane and multipliers among a method's steps."""

    def update(self, step: S_contra) -> bool:
        """Take in a step, and say whether it is time to ask the certificate."""

    def progress(self, step: S_contra, iteration: int) -> Progress: ...

    def conclude(self, iterations: int) -> Result: ...


def with_reduction(
    solve: Callable[[Reduction, Result, Settings], Result], problem: Problem, init: Result, settings: Settings
) -> Result:
    """Where solving wide rows in their span loses digits that the certificate needs, go on with the rows themselves."""
    reduction = Reduction(problem, narrow=True)
    result = solve(reduction, init, settings)
    if reduction.span is None or result.status is settings.goal or "stopped" in result.solver:
        return result
    return solve(Reduction(problem), result, settings._replace(notes=result.notes))


def run(steps: Iterable[S_contra], best: Best[S_contra], settings: Settings) -> Result:
    stopped, iterations = None, 0
    try:
        for iterations, step in enumerate(steps, 1):
            is_ready = best.update(step)
            stop = settings.callback and settings.callback(best.progress(step, iterations))
            if is_ready and (result := best.conclude(iterations)).status in (settings.goal, Status.NOT_SEPARABLE):
                return result
            if stop:
                stopped = "the callback"
                break
            settings.clock.check()
    except OutOfTime:
        stopped = "the time limit"
    except KeyboardInterrupt:
        stopped = "Ctrl-C"
    result = best.conclude(iterations)
    result = replace(result, solver={**result.solver, "stopped": stopped}) if stopped else result
    if stopped == "Ctrl-C":
        raise Interrupted(result)
    return result


def near_enough(gap: float | None, settings: Settings) -> bool:
    # A gap of 1e-9 still allows an angle of 4e-5, so at the default the solve runs on to the exact supports.
    return settings.tol > DEFAULT_TOL and gap is not None and gap <= settings.tol
