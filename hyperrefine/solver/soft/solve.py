"""A soft-margin solve from start to result."""

import math

import numpy as np

from hyperrefine.engine.settings import Progress, Settings
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result
from hyperrefine.numerics.arithmetic import Floats, norm
from hyperrefine.solver.driver import near_enough, run, with_reduction
from hyperrefine.solver.reduction import Reduction
from hyperrefine.solver.soft.conclusion import conclude
from hyperrefine.solver.soft.rounds import Iterate, Rounds


@np.errstate(all="ignore")
def solve_soft(problem: Problem, init: Result, settings: Settings) -> Result:
    return with_reduction(_solve, problem, init, settings)


def _solve(reduction: Reduction, init: Result, settings: Settings) -> Result:
    problem, intercept = reduction.original, reduction.original.formulation.intercept
    assert problem.costs is not None
    rounds = Rounds(reduction.problem.rows, problem.y, problem.costs, settings.clock, intercept=intercept)
    start = reduction.start(init)
    if start.w is not None:
        rounds.start_from(start.w, (start.b or 0.0) * intercept, shares_of(problem, problem.costs, start))
    return run(rounds, Best(reduction, rounds.iterate(), settings), settings)


def shares_of(problem: Problem, costs: Floats, init: Result) -> Floats | None:
    """The start's multipliers over their costs. One that was at its bound stays there, whatever C was."""
    if init.support is None:
        return None
    indices, known = problem.locate(init.support.rows)
    multipliers = init.support.multipliers
    if init.at_bound is not None:
        multipliers = np.where(init.at_bound, np.inf, multipliers)
    shares = np.zeros(len(costs))
    shares[indices[known]] = np.clip(multipliers[known] / costs[indices[known]], 0.0, 1.0)
    return shares


class Best:
    """The least objective and the greatest dual may be from different steps."""

    def __init__(self, reduction: Reduction, first: Iterate, settings: Settings) -> None:
        self._reduction, self._settings = reduction, settings
        self._primal = self._dual = first
        self._lowest, self._highest = first.objective, first.dual_objective
        self._verdict: Result | None = None

    def update(self, step: Iterate) -> bool:
        if step.settled or not step.objective >= self._primal.objective:
            self._primal = step
        if step.settled or not step.dual_objective <= self._dual.dual_objective:
            self._dual = step
        self._lowest, self._highest = min(self._lowest, step.objective), max(self._highest, step.dual_objective)
        return step.settled or near_enough(self._gap, self._settings)

    @property
    def _gap(self) -> float:
        return max(self._lowest - self._highest, 0.0) / self._lowest

    def progress(self, step: Iterate, iteration: int) -> Progress:
        w, b, reduction = self._primal.w, self._primal.b, self._reduction
        margin = 1 / length if (length := norm(w)) > 1e-300 else None
        figures = (margin, None, self._gap, step.active, None, self._settings.clock.elapsed)
        objectives = (self._lowest, min(self._highest, self._lowest))
        return Progress(iteration, *figures, reduction.weights(w), reduction.intercept(w, b), *objectives)

    def conclude(self, iterations: int) -> Result:
        result = conclude(self._reduction, self._primal, self._dual.shares, self._settings, iterations)
        earlier = self._verdict
        if (
            earlier is not None
            and result.status is not self._settings.goal
            and (earlier.gap or 0.0) < (result.gap or math.inf)
        ):
            return earlier
        self._verdict = result
        return result
