"""The hard margin: rotating a separating hyperplane toward the optimum of a working set."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from hyperrefine.engine.constraints import Units
from hyperrefine.engine.driver import Stage, run
from hyperrefine.engine.settings import Settings
from hyperrefine.errors import OptionError
from hyperrefine.margins.hard.capacity import separable_share
from hyperrefine.margins.hard.certificate import Certificate, give_a_bound, lower_bound, upper_bound
from hyperrefine.margins.hard.conclusion import Best, certified, conclude
from hyperrefine.margins.hard.judge import judge_hard, judge_hard_against
from hyperrefine.margins.hard.records import Step
from hyperrefine.margins.hard.stages import Ladder
from hyperrefine.margins.hard.start import prepare
from hyperrefine.margins.margin import BinaryMargin, Delegate, Proposal
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Status, Support
from hyperrefine.model.stack import Stack
from hyperrefine.numerics.arithmetic import Floats, Indices


class HardMargin(BinaryMargin):
    figures = ("margin", "upper_bound", "gap", "floor")
    bounds = ("margin", "upper_bound")
    progress = ("gap", "active", "alpha")
    judge = staticmethod(judge_hard)
    judge_against = staticmethod(judge_hard_against)
    separable_share = staticmethod(separable_share)
    units = staticmethod(Units.near_one)

    def solve_in(self, problem: Problem, units: Units, init: Result, settings: Settings) -> Result:
        return _solve(problem, units, init, settings, Ladder.stages)

    def solve_stack(self, stack: Stack, settings: Settings) -> list[Result | None]:
        from hyperrefine.margins.hard.stacked import solve_stack

        return solve_stack(stack, settings, self.certified)

    def solve_as_paper(self, problem: Problem, init: Result, settings: Settings, delegate: Delegate | None) -> Result:
        from hyperrefine.margins.hard.paper import paper_stages

        return _solve(problem, self.units(problem), init, settings, partial(paper_stages, delegate=delegate))

    def certified(self, problem: Problem, proposal: Proposal, settings: Settings) -> Result:
        (w, b, multipliers, iterations), upper, support = proposal, None, None
        lower = None if w is None or b is None else lower_bound(problem, w, b)
        if multipliers is not None and give_a_bound(problem, np.arange(len(multipliers)), multipliers):
            indices = np.flatnonzero(multipliers)
            support = Support(problem.row_numbers(indices), multipliers[indices])
            upper = upper_bound(problem, indices, support.multipliers)
        if Certificate(lower, upper).status(settings.tol) is Status.NOT_SEPARABLE:
            lower = w = b = None
        return certified(problem, Certificate(lower, upper), (w, b), support, settings, iterations)

    def tidied(self, problem: Problem, result: Result, settings: Settings) -> Result:
        start = prepare(problem, units := Units.near_one(problem), result)
        return conclude(problem, units, start.current, start.bound, settings, result.iterations)

    def shortfall_terms(self, cvxpy: Any, problem: Problem, indices: Indices) -> tuple[Any, Any]:
        return None, None

    def slab(self, scores: Floats) -> float:
        return float(scores.min())

    def check_pegasos(self) -> None:
        raise OptionError("Pegasos is for the soft margin only; choose one with", flag="-C", keyword="C=")


# The solvers test for overflow where it matters, and the certificate has the last word.
@np.errstate(all="ignore")
def _solve(
    problem: Problem, units: Units, init: Result, settings: Settings, stages: Callable[[Ladder], Iterator[Stage]]
) -> Result:
    start = prepare(problem, units, init)
    notes = start.notes
    if init.status is Status.NOT_SEPARABLE:
        if start.bound and (support := init.support):  # as they came, since scaling them could round the proof away
            indices, known = problem.locate(support.rows)
            bound = start.bound._replace(indices=indices, multipliers=support.multipliers)
            is_usable = len(indices) == len(start.bound.indices) and known.all()
            rechecked = conclude(problem, units, None, bound if is_usable else start.bound, settings, 0)
            if rechecked.status is Status.NOT_SEPARABLE:
                return rechecked
        notes = ("The start's proof of overlap does not hold on this data.",)
    settings = settings._replace(notes=settings.notes or notes)
    best = Best(problem, units, Step(start.current, start.bound, len(start.indices)), settings)
    return run(stages(Ladder(problem, units.constraints, start, settings.clock)), best, settings)
