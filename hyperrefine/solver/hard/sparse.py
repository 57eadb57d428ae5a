"""The hard margin on sparse rows that are too wide for a dense working set.

The local optimum comes from the soft margin's method of multipliers, with no cap on the multipliers. The rotation
is the block method's. If the classes overlap, the multipliers of a witness grow without limit, and the block
method finds the witness among the heaviest rows.
"""

import math
from collections.abc import Iterator

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.margins.hard.certificate import normalise, weighs_both_classes
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import Floats, Indices, lowest, norm, power_of_two
from hyperrefine.rows.views import rescaled
from hyperrefine.solver.hard.block import BlockMethod
from hyperrefine.solver.hard.newton import OVERLAP_SOFTNESS
from hyperrefine.solver.hard.rotation import advance
from hyperrefine.solver.hard.start import Start
from hyperrefine.solver.records import Bound, Step
from hyperrefine.solver.reduction import Reduction
from hyperrefine.solver.soft.rounds import Rounds

# The most that a dense working set may hold, as a last resort.
LARGEST_DENSE = 2**27
FEWEST_SUSPECTS = 32


def sparse_steps(problem: Problem, start: Start, clock: Clock, slack: float) -> Iterator[Step]:
    (n, d), y, current, bound = problem.rows.shape, problem.y, start.current, start.bound
    unit = power_of_two(problem.rows.magnitude / math.sqrt(n))
    rows = rescaled(problem.rows, np.zeros(d), np.full(d, unit))
    rounds = Rounds(rows, y, np.ones(n), clock, cap=math.inf, intercept=True)
    if current:
        w, nearest = current.separator.w, current.separator.nearest
        shares = np.zeros(n)
        if bound:
            shares[bound.indices] = bound.multipliers / (2 * (bound.value / unit) ** 2)
        rounds.start_from(w * unit, -float(problem.points(nearest).mean(axis=0) @ w), shares if bound else None)
    suspects = FEWEST_SUSPECTS
    for iterate in rounds:
        u, scores, shares = iterate.w / unit, 1 - iterate.shortfalls, iterate.shares
        bound = _bound(problem, shares) or bound
        current, alpha = advance(current, u, scores, y, 1e-12, None, 10 * slack if iterate.settled else None)
        if current is None and shares @ iterate.shortfalls > OVERLAP_SOFTNESS * shares.sum():
            heaviest = np.sort(lowest(-shares, suspects))
            if suspects * min(d, suspects * problem.rows.row_entries) > LARGEST_DENSE or suspects > 2 * n:
                break
            if witness := _witness(problem, heaviest, clock, slack):
                yield Step(None, witness, len(heaviest), None, settled=True)
            suspects *= 2
        yield Step(current and current.separator, bound, iterate.active, alpha, iterate.settled)
    if min(n, 2 * d) * d <= LARGEST_DENSE:
        yield from BlockMethod(problem, Start(current, current and current.scores, bound), clock, slack)


def _bound(problem: Problem, shares: Floats) -> Bound | None:
    if not weighs_both_classes(shares, problem.y):
        return None
    weights, used = normalise(shares, problem.y), np.flatnonzero(shares)
    return Bound(used, weights[used], norm(problem.rows.weighted_sum(weights * problem.y)) / 2)


def _witness(problem: Problem, indices: Indices, clock: Clock, slack: float) -> Bound | None:
    """A proof that these few rows overlap, if they do."""
    if problem.y[indices].min() == problem.y[indices].max():
        return None
    few = Reduction(problem.subset(indices)).problem
    for step in BlockMethod(few, Start(), clock, slack):
        if step.separator or step.settled:
            found = None if step.separator else step.bound
            return found and found._replace(indices=indices[found.indices])
    return None
