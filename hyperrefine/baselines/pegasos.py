"""Pegasos (Shalev-Shwartz, Singer, Srebro and Cotter): stochastic subgradient descent on the soft margin.

Step t draws a row in proportion to its cost and has length 1/(λt), with λ = 1/Σc. Then w is Σc/t times the sum
of y·x over the draws that fell short of the margin. The intercept is a constant feature, so it is penalised, and
the gap need not close however long the run.

Pegasos has no useful bound of its own. The gap is measured against the multipliers of the native solver.
"""

from collections.abc import Iterator

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.engine.settings import Settings
from hyperrefine.margins.soft.certificate import scan_shortfalls
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result
from hyperrefine.numerics.arithmetic import Floats, Indices, Matrix, shifted
from hyperrefine.rows import blocks
from hyperrefine.solver.driver import run
from hyperrefine.solver.reduction import Reduction
from hyperrefine.solver.soft.rounds import Iterate
from hyperrefine.solver.soft.solve import Best, shares_of, solve_soft


@np.errstate(all="ignore")
def pegasos(problem: Problem, settings: Settings, epochs: int, seed: int) -> Result:
    assert problem.costs is not None
    optimum = solve_soft(problem, Result(), settings._replace(callback=None))
    reduction, shares = Reduction(problem), shares_of(problem, problem.costs, optimum)
    n, d = reduction.problem.rows.shape
    assert shares is not None
    first = Iterate(np.zeros(d), 0.0, np.ones(n), shares, np.inf, optimum.dual_objective or 0.0, n, settled=False)
    steps = _epochs(reduction.problem, problem.costs, first, epochs, seed, settings.clock)
    return run(steps, Best(reduction, first, settings), settings)


def _epochs(problem: Problem, costs: Floats, first: Iterate, epochs: int, seed: int, clock: Clock) -> Iterator[Iterate]:
    (n, d), total, random = problem.rows.shape, float(costs.sum()), np.random.default_rng(seed)
    rows, intercept, mean = problem.rows, problem.formulation.intercept, np.zeros(d)
    if problem.formulation.standardize and intercept and not rows.is_sparse:  # a penalised intercept needs centred rows
        mean = rows.weighted_sum(np.full(n, 1 / n))
    summed, level, t = np.zeros(d), 0.0, 0
    for _ in range(epochs):
        draws = random.choice(n, n, p=costs / total)
        for part in blocks(n, rows.row_entries):
            clock.check()
            points = shifted(rows.take(draws[part]), mean)
            for side, (columns, entries) in zip(problem.y[draws[part]].tolist(), _entries(points), strict=True):
                if total * side * (entries @ summed[columns] + level) < t or not t:
                    summed[columns] += side * entries
                    level += side * intercept
                t += 1
        w, b = summed * total / t, float(level - summed @ mean) * total / t
        shortfalls = scan_shortfalls(rows, problem.y, w, b)
        objective = float(w @ w / 2 + costs @ np.maximum(shortfalls, 0.0))
        yield first._replace(w=w, b=b, shortfalls=shortfalls, objective=objective)


def _entries(points: Matrix) -> Iterator[tuple[Indices | slice, Floats]]:
    if isinstance(points, np.ndarray):
        return ((slice(None), point) for point in points)
    cuts = points.indptr[1:-1]
    return zip(np.split(points.indices, cuts), np.split(points.data, cuts), strict=True)
