"""A soft margin whose costs dwarf its objective, solved as the hard margin that it then is.

No multiplier exceeds twice the objective. So none reaches its cap, and with a squared hinge the shortfalls are about
the objective over the cost. The soft margin's solvers cannot tell so small a shortfall from the rounding of a score.
"""

from collections.abc import Iterator

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import Units
from hyperrefine.margins.hard.stages import Ladder
from hyperrefine.margins.hard.start import prepare
from hyperrefine.margins.soft.rounds import Iterate
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result
from hyperrefine.numerics.arithmetic import Floats

# The costs dwarf an objective that is under this share of the least of them.
DWARFED = 1e-4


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
