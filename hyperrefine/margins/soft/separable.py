"""A soft margin whose costs dwarf ‖w‖², solved as the hard margin that it then is.

No multiplier exceeds ‖w‖². So none reaches its cap, and with a squared hinge the shortfalls are about ‖w‖² over the
cost. The soft margin's solvers cannot tell so small a shortfall from the rounding of a score.
"""

from collections.abc import Iterator

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import Units
from hyperrefine.engine.working_set import EXACT, WorkingSet
from hyperrefine.margins.hard.stages import Ladder
from hyperrefine.margins.hard.start import prepare
from hyperrefine.margins.soft.losses import LOSSES
from hyperrefine.margins.soft.rounds import FEW, Iterate
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Result

# So many rows, of average cost, count as a few.
MISPLACED = 100


def is_dwarfed(problem: Problem, width: int, iterate: Iterate) -> bool:
    """Whether the plane gives every row a score of over ½, with a penalty that is nothing beside any row's cost."""
    w = iterate.plane[:width]
    # The first row's cost usually says no, and spares a look at all the others.
    costs = (problem.costs_of(slice(stop)).min() for stop in (1, None))
    return all(iterate.objective < cost / 4 and w @ w < EXACT * cost for cost in costs)


def is_nearly_separated(members: WorkingSet, iterate: Iterate) -> bool:
    """Whether the objective is only that of a few misplaced rows, on data with a heavy column such as a timestamp.

    The soft margin's solvers creep where such a column carries w, so the hard margin's are worth a try.
    """
    rows = members.whole
    return iterate.objective < MISPLACED * members.costs.mean() and rows.sizes[: rows.width].max() > rows.radius


def hard_steps(problem: Problem, units: Units, last: Iterate, clock: Clock) -> Iterator[Iterate]:
    """The hard margin's stages, for as long as they may do better than the last iterate."""
    loss, (w, b) = LOSSES[problem.formulation.loss], units.hyperplane(last.plane)
    for stage in Ladder(problem, units.constraints, prepare(problem, units, Result(w=w, b=b)), clock).stages():
        for separator, bound, active, _, settled in stage.steps():
            if bound and not 4 * last.objective * bound.value * bound.value > 1:
                return
            if separator is None or bound is None:
                continue
            order = bound.indices.argsort()
            indices, shares = bound.indices[order], bound.multipliers[order] / bound.multipliers.sum()
            costs, square = problem.costs_of(indices), np.square(bound.value)
            # At the hard margin's optimum the multipliers sum to ‖w‖². No scaled one may exceed 1.
            total = min(1 / square, (costs / shares).min())
            scaled = np.minimum(total * shares / costs, 1.0)
            dual_objective = total * (1 - total * square / 2) - loss.curvature / 2 * costs @ scaled**2
            objectives = float(0.5 / np.square(separator.margin)), float(dual_objective)
            iterate = Iterate(separator.plane, indices, scaled, *objectives, active)
            # Once the hard margin's own gap is by far the smaller, its optimum is only a start for the soft one.
            is_start = iterate.gap > max(DEFAULT_TOL, (1 - separator.margin / bound.value) / FEW**2)
            yield iterate._replace(settled=settled and not is_start)
            if is_start:
                return
