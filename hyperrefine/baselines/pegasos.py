"""Pegasos (Shalev-Shwartz, Singer, Srebro and Cotter): stochastic subgradient descent on the soft margin.

Step t draws a row in proportion to its cost and has length 1/(λt), with λ = 1/Σc. Then w is Σc/t times the sum of
slope·y·x over the draws, where the slope is that of the loss. The intercept is a constant feature, so it is penalised,
and the gap need not close however long the run.

Pegasos has no useful bound of its own. The gap is measured against the multipliers of the native solver.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import Constraints, Units
from hyperrefine.engine.driver import Stage, run
from hyperrefine.engine.settings import Settings
from hyperrefine.margins import margin_of
from hyperrefine.margins.soft.conclusion import Best
from hyperrefine.margins.soft.losses import LOSSES
from hyperrefine.margins.soft.rounds import Iterate
from hyperrefine.margins.soft.stages import start_of
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result
from hyperrefine.numerics.arithmetic import Floats, Indices, Matrix, shifted
from hyperrefine.rows import blocks


@np.errstate(all="ignore")
def pegasos(problem: Problem, settings: Settings, epochs: int, seed: int) -> Result:
    optimum = margin_of(problem.formulation).solve(problem, Result(), settings._replace(callback=None))
    first = start_of(problem, units := Units(problem), optimum)
    first = first._replace(plane=0 * first.plane, dual_objective=optimum.dual_objective or 0.0, active=len(problem.y))
    steps = partial(_epochs, problem, units.constraints, first, epochs, seed, settings.clock)
    return run([Stage("pegasos", steps)], Best(problem, units, first, settings), settings)


def _epochs(
    problem: Problem, rows: Constraints, first: Iterate, epochs: int, seed: int, clock: Clock
) -> Iterator[Iterate]:
    costs, loss, random = problem.costs_of(slice(None)), LOSSES[problem.formulation.loss], np.random.default_rng(seed)
    total, mean = float(costs.sum()), np.zeros(rows.width)
    if problem.formulation.standardize and rows.intercepts and not rows.is_sparse:
        mean = rows.combine(np.asarray(rows.y) / rows.count)[: rows.width]  # a penalised intercept needs centred rows
    summed, level, t = np.zeros(rows.width), 0.0, 0
    for _ in range(epochs):
        draws = random.choice(rows.count, rows.count, p=costs / total)
        for part in blocks(rows.count, rows.row_entries):
            clock.check()
            drawn = rows.select(draws[part])
            for side, (columns, entries) in zip(drawn.y.tolist(), _entries(shifted(drawn.matrix, mean)), strict=True):
                shortfall = 1 - total * side * (entries @ summed[columns] + level) / t if t else 1.0
                if shortfall > 0:
                    # A squared hinge's step stops at the margin, or the first long steps would grow without limit.
                    size = total * (entries @ entries + rows.intercepts) / (t + 1) if loss.power > 1 else math.nan
                    slope = 1.0 if loss.power == 1 else 2 * shortfall / (1 + 2 * size)
                    summed[columns] += slope * side * entries
                    level += slope * side * rows.intercepts
                t += 1
        w = summed * total / t
        plane = np.append(w, [float(level - summed @ mean) * total / t] * rows.intercepts)
        yield first._replace(plane=plane, objective=float(w @ w / 2 + costs @ loss.value(1 - rows.scores(plane))))


def _entries(points: Matrix) -> Iterator[tuple[Indices | slice, Floats]]:
    if isinstance(points, np.ndarray):
        return ((slice(None), point) for point in points)
    cuts = points.indptr[1:-1]
    return zip(np.split(points.indices, cuts), np.split(points.data, cuts), strict=True)
