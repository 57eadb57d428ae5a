"""A general solver's answer to the whole problem: certified as it came, or finished."""

from dataclasses import replace

import numpy as np

from hyperrefine.baselines import general
from hyperrefine.engine.settings import Progress, Settings
from hyperrefine.margins.hard.certificate import Certificate, give_a_bound, lower_bound, upper_bound
from hyperrefine.margins.soft.certificate import balanced
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Interrupted, Result, Status, Support
from hyperrefine.solver.hard.conclusion import certified, conclude
from hyperrefine.solver.hard.solve import solve_hard
from hyperrefine.solver.hard.start import prepare
from hyperrefine.solver.reduction import Reduction
from hyperrefine.solver.soft import conclusion as soft
from hyperrefine.solver.soft.solve import solve_soft


@np.errstate(all="ignore")
def solve_whole(problem: Problem, solver: str, settings: Settings) -> Result:
    """A general solver's answer as it came, with the certificate's status in place of its own."""
    everything, any_separator = np.arange(len(problem.y)), settings.goal is Status.SEPARATING
    try:
        answer = general.solve(
            problem, everything, solver, settings.clock, any_separator=any_separator, callback=settings.callback
        )
    except KeyboardInterrupt:
        stopped = settings._replace(about={**settings.about, "stopped": "Ctrl-C"})
        raise Interrupted(_certified(problem, general.Answer("interrupted"), stopped)) from None
    about = {**settings.about, "verdict": answer.verdict, "finished": False}
    result = _certified(problem, answer, settings._replace(about=about))
    is_stopped = answer.is_stopped
    if solver == "osqp" and settings.callback:  # it reports nothing until it is done
        bounds = (result.margin, result.upper_bound, result.gap, len(problem.y), None, settings.clock.elapsed)
        step = Progress(max(result.iterations, 1), *bounds, result.w, result.b, result.objective, result.dual_objective)
        is_stopped = bool(settings.callback(step))
    return replace(result, solver={**about, "stopped": "the callback"}) if is_stopped else result


def _certified(problem: Problem, answer: general.Answer, settings: Settings) -> Result:
    if problem.costs is not None:
        w = np.zeros(problem.rows.shape[1]) if answer.w is None else answer.w
        a = np.minimum(0.0 if answer.multipliers is None else answer.multipliers, problem.costs)
        a = balanced(a, problem.y) if problem.formulation.intercept else a
        return soft.certified(problem, w, answer.b or 0.0, np.flatnonzero(a), a[a > 0], settings, answer.iterations)
    lower = upper = support = None
    if answer.w is not None and answer.b is not None:
        lower = lower_bound(problem, answer.w, answer.b)
    if answer.multipliers is not None and give_a_bound(problem, np.arange(len(problem.y)), answer.multipliers):
        indices = np.flatnonzero(answer.multipliers)
        support = Support(problem.row_numbers(indices), answer.multipliers[indices])
        upper = upper_bound(problem, indices, support.multipliers)
    if Certificate(lower, upper).status(settings.tol) is Status.NOT_SEPARABLE:
        lower, answer = None, answer._replace(w=None, b=None)
    return certified(problem, Certificate(lower, upper), (answer.w, answer.b), support, settings, answer.iterations)


@np.errstate(all="ignore")
def finish(problem: Problem, raw: Result, settings: Settings) -> Result:
    """Put a general solver's answer in the usual form. If it falls short, take it the rest of the way and say so."""
    if "stopped" in raw.solver:
        return raw
    if raw.status is settings.goal and problem.costs is not None:
        tidied = solve_soft(problem, raw, settings._replace(about=raw.solver, callback=None))
        return replace(tidied, iterations=raw.iterations) if tidied.status is raw.status else raw
    if raw.status in (settings.goal, Status.NOT_SEPARABLE):
        reduction = Reduction(problem)
        start = prepare(reduction.problem, reduction.start(raw))
        separator = start.current and start.current.separator
        tidied = conclude(reduction, separator, start.bound, settings._replace(about=raw.solver), raw.iterations)
        if tidied.status is raw.status:
            return tidied
    about = {
        **raw.solver,
        "finished": True,
        "raw": {"status": raw.status, "margin": raw.margin, "gap": raw.gap},
    }
    shortfall = "came without a proof" if raw.gap is None else f"had a gap of {raw.gap:.1e}"
    note = f"The answer from {about['name']} ({about['verdict']}) {shortfall}, so the native solver took over."
    if callback := settings.callback:  # its count goes on from the general solver's
        settings = settings._replace(
            callback=lambda step: callback(step._replace(iteration=step.iteration + raw.iterations))
        )
    solve = solve_hard if problem.costs is None else solve_soft
    return solve(problem, raw, settings._replace(about=about, notes=(note,)))
