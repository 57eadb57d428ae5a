"""The soft margin of a stack of small problems: one solver for them all, and then each one's certificate."""

import math
from collections.abc import Callable

import numpy as np

from hyperrefine.engine.settings import Settings
from hyperrefine.engine.stacked import solve_all
from hyperrefine.engine.working_set import EXACT, Dual
from hyperrefine.margins.margin import Proposal
from hyperrefine.margins.soft.losses import Loss
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Status
from hyperrefine.model.stack import Stack


@np.errstate(all="ignore")
def solve_stack(
    stack: Stack, loss: Loss, settings: Settings, certify_one: Callable[[Problem, Proposal, Settings], Result]
) -> list[Result | None]:
    problems = [stack.problem(position) for position in range(len(stack.y))]
    costs = np.array([problem.costs_of(slice(None)) for problem in problems])
    w, b, a, changes, _, radius = solve_all(stack, Dual(loss.cap, loss.curvature), costs)
    # The ordinary solver tidies a w that is only rounding, and chooses b where no free row fixes it.
    is_usable = np.array([problem.length(one) for problem, one in zip(problems, w, strict=True)]) * radius
    is_usable = (is_usable > math.sqrt(EXACT)) & np.isfinite(is_usable + b + a.sum(axis=1))
    if stack.model.formulation.intercept:
        is_usable &= ((a > EXACT * costs) & (a < (loss.cap - EXACT) * costs)).any(axis=1)
    results: list[Result | None] = [None] * len(problems)
    for k in is_usable.nonzero()[0].tolist():
        result = certify_one(problems[k], Proposal(w[k].copy(), float(b[k]), a[k], int(changes[k])), settings)
        if result.status is Status.OPTIMAL and (result.gap or 0.0) <= settings.tol:
            results[k] = result
    return results
