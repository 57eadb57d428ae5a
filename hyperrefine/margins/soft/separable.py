"""A soft margin whose costs dwarf ‖w‖², solved as the hard margin that it then is.

No multiplier exceeds ‖w‖². So none reaches its cap, and with a squared hinge the shortfalls are about
‖w‖² over the cost. The soft margin's solvers cannot tell so small a shortfall from the rounding of a score.
"""

from collections.abc import Iterator

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import Units
from hyperrefine.engine.working_set import EXACT
from hyperrefine.margins.hard.stages import Ladder
from hyperrefine.margins.hard.start import prepare
from hyperrefine.margins.soft.rounds import Iterate
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result
from hyperrefine.numerics.arithmetic import Floats


def is_dwarfed(problem: Problem, width: int, iterate: Iterate) -> bool:
    """Whether the plane gives every row a score of over ½, with a penalty that is nothing beside any row's cost."""
    w = iterate.plane[:width]
    # The first row's cost usually says no, and spares a look at all the others.
    costs = (problem.costs_of(slice(stop)).min() for stop in (1, None))
    return all(iterate.objective < cost / 4 and w @ w < EXACT * cost for cost in costs)


def hard_steps(problem: Problem, units: Units, plane: Floats, clock: Clock) -> Iterator[Iterate]:
    """The hard margin's stages, from a plane that separates the rows."""
    w, b = units.hyperplane(plane)
    for stage in Ladder(problem, units.constraints, prepare(problem, units, Result(w=w, b=b)), clock).stages():
        for separator, bound, active, _, settled in stage.steps():
            if separator is None or bound is None:
                continue
            # At the optimum the multipliers sum to ‖w‖², and that is twice both objectives.
            objective, dual_objective = 0.5 / np.square([separator.margin, bound.value])
            order = bound.indices.argsort()
            indices, shares = bound.indices[order], bound.multipliers[order] / bound.multipliers.sum()
            scaled = 2 * min(objective, dual_objective) * shares / problem.costs_of(indices)
            yield Iterate(separator.plane, indices, scaled, float(objective), float(dual_objective), active, settled)
