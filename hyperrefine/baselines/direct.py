"""A general solver's answer to the whole problem: certified as it came, or finished."""

import numpy as np

from hyperrefine.baselines import general
from hyperrefine.certificate import Certificate, lower_bound, upper_bound, weighs_both_classes
from hyperrefine.problem import Problem
from hyperrefine.result import Interrupted, Result, Status, Support
from hyperrefine.solver.conclusion import certified, conclude
from hyperrefine.solver.driver import solve
from hyperrefine.solver.settings import Settings
from hyperrefine.solver.start import prepare


@np.errstate(all="ignore")
def solve_whole(problem: Problem, solver: str, settings: Settings) -> Result:
    """A general solver's answer as it came, with the certificate's status in place of its own."""
    everything, any_separator = np.arange(len(problem.y)), settings.goal is Status.SEPARATING
    try:
        answer = general.solve(problem, everything, solver, settings.clock, any_separator=any_separator)
    except KeyboardInterrupt:
        stopped = settings._replace(about={**settings.about, "stopped": "Ctrl-C"})
        raise Interrupted(conclude(problem, None, None, stopped, 0)) from None
    lower = upper = support = None
    if answer.w is not None and answer.b is not None:
        lower = lower_bound(problem, answer.w, answer.b)
    if answer.multipliers is not None and weighs_both_classes(answer.multipliers, problem.y):
        indices = np.flatnonzero(answer.multipliers)
        support = Support(problem.row_numbers(indices), answer.multipliers[indices])
        upper = upper_bound(problem, indices, support.multipliers)
    if Certificate(lower, upper).status(settings.tol) is Status.NOT_SEPARABLE:
        lower, answer = None, answer._replace(w=None, b=None)
    settings = settings._replace(about={**settings.about, "verdict": answer.verdict, "finished": False})
    return certified(problem, Certificate(lower, upper), (answer.w, answer.b), support, settings, answer.iterations)


@np.errstate(all="ignore")
def finish(problem: Problem, raw: Result, settings: Settings) -> Result:
    """Centre and scale a general solver's answer. If it falls short, take it the rest of the way and say so."""
    if raw.status in (settings.goal, Status.NOT_SEPARABLE):
        start = prepare(problem, raw)
        separator = start.current and start.current.separator
        tidied = conclude(problem, separator, start.bound, settings._replace(about=raw.solver), raw.iterations)
        if tidied.status is raw.status:
            return tidied
    about = {
        **raw.solver,
        "finished": True,
        "raw": {"status": raw.status, "margin": raw.margin, "gap": raw.gap},
    }
    shortfall = "came without a proof" if raw.gap is None else f"had a gap of {raw.gap:.1e}"
    note = f"The answer from {about['name']} ({about['verdict']}) {shortfall}, so the native solver took over."
    return solve(problem, raw, settings._replace(about=about, notes=(note,)))
