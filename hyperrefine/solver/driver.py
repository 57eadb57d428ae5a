"""The one loop that runs a method: it reports progress, stops it, and asks the certificate for the verdict."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from hyperrefine.arithmetic import EPS, Floats, accurate_dot, norm
from hyperrefine.certificate import (
    DEFAULT_TOL,
    Certificate,
    lower_bound,
    normalise,
    relative_gap,
    upper_bound,
)
from hyperrefine.problem import Problem
from hyperrefine.result import Interrupted, Result, Status, Support
from hyperrefine.rows import blocks
from hyperrefine.solver.records import Bound, Clock, OutOfTime, Separator, Step
from hyperrefine.solver.start import Start

# Rounding an intercept above this would show in the twelfth digit of the margin.
LARGE_INTERCEPT = 1e4
STRETCHES = 4096


class Progress(NamedTuple):
    """One iteration. The figures are the solver's own; only a result's are certified."""

    iteration: int
    margin: float | None  # None until the data is separated
    upper_bound: float | None
    gap: float | None
    active: int  # rows in the local problem
    alpha: float | None  # None where there was no hyperplane to rotate
    seconds: float
    w: Floats | None
    b: float | None


# Return True to stop the solve, which then gives its best result so far.
Callback = Callable[[Progress], bool | None]


class Settings(NamedTuple):
    goal: Status  # SEPARATING or OPTIMAL
    tol: float
    clock: Clock
    callback: Callback | None
    about: Mapping[str, Any]  # the "solver" field of the result
    notes: tuple[str, ...] = ()

    @property
    def slack(self) -> float:
        """How far below 1 a row may score without counting as a violator."""
        return max(min(self.tol, DEFAULT_TOL) / 10, 1e-15)


def run(problem: Problem, start: Start, steps: Iterable[Step], settings: Settings) -> Result:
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
                plane = (separator.w, _intercept(problem, separator)) if separator else (None, None)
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


def conclude(
    problem: Problem, separator: Separator | None, bound: Bound | None, settings: Settings, iterations: int
) -> Result:
    """The result for the solver's best pair, with the hyperplane left out unless it is proved to separate."""
    w = b = lower = None
    if separator and np.isfinite(separator.w).all():
        w, b = _stored_plane(problem, separator)
        lower = lower_bound(problem, w, b)
        if not lower.separates:
            w = b = lower = None
    if bound is None and separator:
        bound = Bound(separator.nearest, np.ones(2), np.inf)
    support = None
    if bound:
        order = bound.indices.argsort()
        indices = bound.indices[order]
        weights = normalise(bound.multipliers[order], problem.y[indices])
        # At the optimum this scale gives w = Σ multiplier·y·x. Extreme units put it out of range.
        if w is not None and 1e-140 < (length := norm(w)) < 1e140:
            weights *= length**2 / 2
        support = Support(problem.row_numbers(indices), weights)
    certificate = Certificate(lower, support and upper_bound(problem, indices, weights))
    return certified(problem, certificate, (w, b), support, settings, iterations)


def certified(
    problem: Problem,
    certificate: Certificate,
    plane: tuple[Floats | None, float | None],
    support: Support | None,
    settings: Settings,
    iterations: int,
) -> Result:
    """A result whose status and figures are the certificate's."""
    feasible = settings.goal is Status.SEPARATING and certificate.separates
    return Result(
        status=Status.SEPARATING if feasible else certificate.status(settings.tol),
        w=plane[0],
        b=plane[1],
        margin=certificate.margin,
        upper_bound=certificate.upper_bound,
        gap=certificate.gap,
        floor=certificate.floor,
        tol=settings.tol,
        labels=problem.labels,
        support=support,
        iterations=iterations,
        solver=settings.about,
        notes=settings.notes,
        data={"shape": list(problem.input_shape)},
    )


def _near_enough(gap: float | None, settings: Settings) -> bool:
    # A gap of 1e-9 still allows an angle of 4e-5, so at the default the solve runs on to the exact supports.
    loose = settings.tol > DEFAULT_TOL and gap is not None and gap <= settings.tol
    return loose or settings.goal is Status.SEPARATING


def _intercept(problem: Problem, separator: Separator) -> float:
    """The b that puts the hyperplane midway between the nearest rows."""
    both = problem.rows.take(separator.nearest).reshape(1, -1)
    return 0.0 - float(accurate_dot(both, np.tile(separator.w, 2)).value[0]) / 2


def _stored_plane(problem: Problem, separator: Separator) -> tuple[Floats, float]:
    """The w and b to store. Far from the origin, rounding b would cost margin.

    Stretching w by a few roundings moves the ideal b across many floats, so among many such stretches one
    has an ideal b that is very nearly a float.
    """
    w, b = separator.w + 0.0, _intercept(problem, separator)  # adding zero turns −0.0 into 0.0
    if not LARGE_INTERCEPT < abs(b) < np.inf:
        return w, b
    stretched = np.outer(1 + EPS * np.arange(blocks(STRETCHES, len(w))[0].stop), w)
    twice, both = np.tile(stretched, 2), problem.rows.take(separator.nearest).ravel()
    intercepts = accurate_dot(twice, both).value / -2
    best = np.abs(accurate_dot(np.column_stack([twice, intercepts]), np.append(both, 2.0)).value).argmin()
    return stretched[best], float(intercepts[best])
