"""A general solver's answer to the whole problem: certified as it came, or finished."""

from dataclasses import replace

import numpy as np

from hyperrefine.baselines import general
from hyperrefine.engine.settings import Progress, Settings
from hyperrefine.margins import margin_of
from hyperrefine.margins.margin import Proposal
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Interrupted, Result, Status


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
    proposal = Proposal(answer.w, answer.b, answer.multipliers, answer.iterations)
    return margin_of(problem.formulation).certified(problem, proposal, settings)


@np.errstate(all="ignore")
def finish(problem: Problem, raw: Result, settings: Settings) -> Result:
    """Put a general solver's answer in the usual form. If it falls short, take it the rest of the way and say so."""
    if "stopped" in raw.solver:
        return raw
    margin = margin_of(problem.formulation)
    if raw.status in (settings.goal, Status.NOT_SEPARABLE):
        tidied = margin.tidied(problem, raw, settings._replace(about=raw.solver))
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
    return margin.solve(problem, raw, settings._replace(about=about, notes=(note,)))
