"""Pegasos (Shalev-Shwartz, Singer, Srebro and Cotter): stochastic subgradient descent on the soft margin.

Step t draws a row in proportion to its cost and has length 1/(λt), with λ = 1/Σc. Then w is Σc/t times the sum
of y·x over the draws that fell short of the margin, and the counts of those draws serve as multipliers. The
intercept is a constant feature, so it is penalised, and the gap need not close however long the run.
"""

from collections.abc import Iterator

import numpy as np

from hyperrefine.arithmetic import Floats, Indices
from hyperrefine.problem import Problem
from hyperrefine.result import Result
from hyperrefine.rows import blocks
from hyperrefine.soft_certificate import certify
from hyperrefine.solver.driver import run
from hyperrefine.solver.records import Clock
from hyperrefine.solver.reduction import Reduction
from hyperrefine.solver.settings import Settings
from hyperrefine.solver.soft.rounds import Iterate
from hyperrefine.solver.soft.solve import Best


@np.errstate(all="ignore")
def pegasos(problem: Problem, settings: Settings, epochs: int, seed: int) -> Result:
    assert problem.costs is not None
    reduction = Reduction(problem)
    n, d = reduction.problem.rows.shape
    first = Iterate(np.zeros(d), 0.0, np.ones(n), np.zeros(n), np.inf, 0.0, 0, settled=False)
    steps = _epochs(reduction.problem, problem.costs, epochs, seed, settings.clock)
    return run(steps, Best(reduction, first, settings), settings)


def _epochs(problem: Problem, costs: Floats, epochs: int, seed: int, clock: Clock) -> Iterator[Iterate]:
    (n, d), total, random = problem.rows.shape, float(costs.sum()), np.random.default_rng(seed)
    summed, level, counts, t = np.zeros(d), 0.0, np.zeros(n), 0
    for _ in range(epochs):
        draws = random.choice(n, n, p=costs / total)
        for part in blocks(n, problem.rows.row_entries):
            clock.check()
            for index, (columns, entries) in zip(draws[part], _entries(problem, draws[part]), strict=True):
                side = float(problem.y[index])
                if total * side * (entries @ summed[columns] + level) < t or not t:
                    summed[columns] += side * entries
                    level += side * problem.formulation.intercept
                    counts[index] += 1
                t += 1
        w, b, shares = summed * total / t, level * total / t, np.minimum(counts * total / t / costs, 1.0)
        found = certify(problem, w, b, np.arange(n), shares * costs, 1.0)
        yield Iterate(w, b, found.shortfalls, shares, found.objective, found.dual_objective, n, settled=False)


def _entries(problem: Problem, indices: Indices) -> Iterator[tuple[Indices | slice, Floats]]:
    points = problem.rows.take(indices)
    if not problem.rows.is_sparse:
        return ((slice(None), point) for point in points)
    cuts = points.indptr[1:-1]
    return zip(np.split(points.indices, cuts), np.split(points.data, cuts), strict=True)
