"""The soft margin, with the hinge or the squared hinge as its loss."""

from dataclasses import replace
from typing import Any

import numpy as np

from hyperrefine.engine.constraints import Units
from hyperrefine.engine.driver import run
from hyperrefine.engine.settings import Settings
from hyperrefine.errors import OptionError
from hyperrefine.margins.margin import BinaryMargin, Delegate, Proposal
from hyperrefine.margins.soft.certificate import balanced, caps
from hyperrefine.margins.soft.conclusion import Best, certified
from hyperrefine.margins.soft.judge import judge_soft, judge_soft_against
from hyperrefine.margins.soft.losses import LOSSES
from hyperrefine.margins.soft.stages import Ladder
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result
from hyperrefine.model.stack import Stack
from hyperrefine.numerics.arithmetic import Floats, Indices


class SoftMargin(BinaryMargin):
    figures = ("objective", "dual_objective", "margin", "gap", "floor")
    bounds = ("objective", "dual_objective")
    progress = ("gap", "active")
    judge = staticmethod(judge_soft)
    judge_against = staticmethod(judge_soft_against)
    units = Units

    def __init__(self, loss: str) -> None:
        self._loss = LOSSES[loss]

    def solve_in(self, problem: Problem, units: Units, init: Result, settings: Settings) -> Result:
        ladder = Ladder(problem, units, init, settings)
        return run(ladder.stages(), Best(problem, units, ladder.last, settings), settings)

    def solve_stack(self, stack: Stack, settings: Settings) -> list[Result | None]:
        from hyperrefine.margins.soft.stacked import solve_stack

        return solve_stack(stack, self._loss, settings, self.certified)

    def solve_as_paper(self, problem: Problem, init: Result, settings: Settings, delegate: Delegate | None) -> Result:
        cause = "the paper's method is for the hard margin only; use the block method, or"
        raise OptionError(cause, flag="-C inf", keyword="C=None")

    def certified(self, problem: Problem, proposal: Proposal, settings: Settings) -> Result:
        w, everything = np.zeros(problem.rows.shape[1]) if proposal.w is None else proposal.w, np.arange(len(problem.y))
        a = np.minimum(0.0 if proposal.multipliers is None else proposal.multipliers, caps(problem, everything))
        a = balanced(a, problem.y[everything]) if problem.formulation.intercept else a
        return certified(problem, w, proposal.b or 0.0, np.flatnonzero(a), a[a > 0], settings, proposal.iterations)

    def tidied(self, problem: Problem, result: Result, settings: Settings) -> Result:
        tidied = self.solve(problem, result, settings._replace(callback=None))
        return replace(tidied, iterations=result.iterations, solver=result.solver)

    def shortfall_terms(self, cvxpy: Any, problem: Problem, indices: Indices) -> tuple[Any, Any]:
        slack = cvxpy.Variable(len(indices), nonneg=True)
        return slack, problem.costs_of(indices) @ (slack if self._loss.power == 1 else cvxpy.square(slack))

    def slab(self, scores: Floats) -> float:
        return 1.0

    def check_expectation(self, expect: str) -> None:
        if expect == "not-separable":
            cause = "a soft margin proves no overlap; ask for the hard one with"
            raise OptionError(cause, flag="-C inf", keyword="C=inf")
