"""The one loop that runs a method: it reports progress, stops it, and asks the certificate for the verdict."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from hyperrefine.certificate import DEFAULT_TOL, relative_gap
from hyperrefine.problem import Problem
from hyperrefine.result import Interrupted, Result, Status
from hyperrefine.solver.block import BlockMethod
from hyperrefine.solver.conclusion import conclude, intercept
from hyperrefine.solver.records import Clock, OutOfTime, Step
from hyperrefine.solver.settings import Progress, Settings
from hyperrefine.solver.start import Start, prepare

# Takes the problem, the start, the clock and the slack.
Method = Callable[[Problem, Start, Clock, float], Iterable[Step]]


# The solver tests for overflow where it matters, and the certificate has the last word.
@np.errstate(all="ignore")
def solve(problem: Problem, init: Result, settings: Settings, method: Method = BlockMethod) -> Result:
    start = prepare(problem, init)
    notes = start.notes
    if init.status is Status.NOT_SEPARABLE:
        rechecked = conclude(problem, None, start.bound, settings, 0)
        if rechecked.status is Status.NOT_SEPARABLE:
            return rechecked
        notes = ("The start's proof of overlap does not hold on this data.",)
    settings = settings._replace(notes=settings.notes or notes)
    return _run(problem, start, method(problem, start, settings.clock, settings.slack), settings)


def _run(problem: Problem, start: Start, steps: Iterable[Step], settings: Settings) -> Result:
    separator, bound = start.current and start.current.separator, start.bound
    margin, iterations = separator and separator.margin, 0
    stopped = None
    try:
        for iterations, step in enumerate(steps, 1):
            separator = step.separator or separator
            if step.bound and (step.settled or bound is None or step.bound.value < bound.value):
                bound = step.bound
            if separator:  # the last step may lose a rounding error, which is not a fall
                margin = max(separator.margin, margin or 0.0)
            ceiling = bound and max(bound.value, margin or 0.0)
            gap = relative_gap(margin, ceiling)

            stop = False
            if settings.callback:
                plane = (separator.w, intercept(problem, separator)) if separator else (None, None)
                figures = (margin, ceiling, gap, step.active, step.alpha, settings.clock.elapsed)
                stop = bool(settings.callback(Progress(iterations, *figures, *plane)))
            if step.settled or (separator and _near_enough(gap, settings)):
                result = conclude(problem, separator, bound, settings, iterations)
                if result.status in (settings.goal, Status.NOT_SEPARABLE):
                    return result
            if stop:
                stopped = "the callback"
                break
            settings.clock.check()
    except OutOfTime:
        stopped = "the time limit"
    except KeyboardInterrupt:
        stopped = "Ctrl-C"
    result = conclude(problem, separator, bound, settings, iterations)
    result = replace(result, solver={**result.solver, "stopped": stopped}) if stopped else result
    if stopped == "Ctrl-C":
        raise Interrupted(result)
    return result


def _near_enough(gap: float | None, settings: Settings) -> bool:
    # A gap of 1e-9 still allows an angle of 4e-5, so at the default the solve runs on to the exact supports.
    loose = settings.tol > DEFAULT_TOL and gap is not None and gap <= settings.tol
    return loose or settings.goal is Status.SEPARATING
