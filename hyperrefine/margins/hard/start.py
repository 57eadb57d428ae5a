"""Making what use can be made of a starting hyperplane and its multipliers. Nothing in a start is trusted."""

from functools import partial
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.constraints import Constraints, Units
from hyperrefine.engine.working_set import EXACT
from hyperrefine.margins.hard.block import SMALLEST_BLOCK
from hyperrefine.margins.hard.records import Bound, Front, Separator
from hyperrefine.margins.hard.rotation import centre
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result
from hyperrefine.numerics.arithmetic import Floats, Indices, lowest, norm, power_of_two


class Start(NamedTuple):
    indices: Indices  # the first working set
    current: Separator | None = None  # the hyperplane, if some intercept makes it separate
    bound: Bound | None = None
    notes: tuple[str, ...] = ()


class _Extremes(NamedTuple):
    offenders: int  # under the start's own intercept
    front: Front  # the rows of each class that score least and most with no intercept


def prepare(problem: Problem, units: Units, init: Result) -> Start:
    rows, bound = units.constraints, _bound(problem, units.constraints, init)
    if init.w is None or not init.w[units.columns].any():
        notes = () if init.w is None else ("The start has w = 0 and separates nothing, so it was replaced.",)
        return Start(_even_sample(rows) if bound is None else bound.indices, None, bound, notes)

    unit = power_of_two(float(np.abs(init.w).max()))
    plane = units.plane(init.w / unit, (init.b or 0.0) / unit)
    plane /= norm(plane[: rows.width])
    # A lone intercept may be so far off that the scores would lose their digits, so it is kept apart.
    b = float(plane[-1]) if rows.intercepts == 1 else 0.0
    plane[-1] = 0.0 if rows.intercepts == 1 else plane[-1]
    count = (
        max(SMALLEST_BLOCK, min(rows.size, 8 * SMALLEST_BLOCK) // 2 if bound is None else len(bound.indices) * 5 // 4)
        // 2
    )
    offenders, front = rows.reduce(partial(_visit, plane, b, count), partial(_merge, count))

    cause = f"The start does not separate {offenders:,} of {rows.count:,} rows"
    noise = EXACT * float(np.abs(front.end).max()) * bool(offenders)
    current, sign, repair = centre(rows, plane, front, front.end, noise), 1, "moving its intercept"
    if current is None:
        current, sign, repair = centre(rows, -plane, front, -front.end, noise), -1, "reversing its direction"
    if current is None:
        sign, repair = 1, "searching from there"
    near = front.indices[_least_of_each_class(front.sides, sign * front.end, count)]
    indices = near if bound is None else np.union1d(near, bound.indices)
    return Start(indices, current, bound, (f"{cause}; it was repaired by {repair}.",) if offenders else ())


def _visit(plane: Floats, b: float, count: int, block: Constraints, first: int) -> _Extremes:
    scores, sides = block.scores(plane), block.sides
    front = Front(np.arange(first, first + block.count), sides, scores, scores)
    return _Extremes(int(np.count_nonzero(~(scores + b * sides > 0))), _extreme_rows(front, count))


def _merge(count: int, one: _Extremes, other: _Extremes) -> _Extremes:
    return _Extremes(one.offenders + other.offenders, _extreme_rows(one.front.joined(other.front), count))


def _extreme_rows(front: Front, count: int) -> Front:
    chosen = np.union1d(*(_least_of_each_class(front.sides, sign * front.end, count) for sign in (1, -1)))
    return front.part(chosen)


def _least_of_each_class(sides: Floats, scores: Floats, count: int) -> Indices:
    classes = np.flatnonzero(sides < 0), np.flatnonzero(sides >= 0)
    return np.concatenate([side[lowest(scores[side], count)] for side in classes])


def _even_sample(rows: Constraints) -> Indices:
    """A few rows of each class from all over the data, or every row of a problem that is small or wide."""
    if rows.count <= max(4 * SMALLEST_BLOCK, rows.size // 2 * rows.has_matrix):
        return np.arange(rows.count)
    return np.concatenate(rows.reduce(_spread_rows, _merge_spread))


def _spread_rows(block: Constraints, first: int) -> list[Indices]:
    return [first + _thinned(np.flatnonzero(side)) for side in (block.sides < 0, block.sides >= 0)]


def _merge_spread(one: list[Indices], other: list[Indices]) -> list[Indices]:
    return [_thinned(np.append(*both)) for both in zip(one, other, strict=True)]


def _thinned(indices: Indices) -> Indices:
    return indices[:: max(2 * len(indices) // SMALLEST_BLOCK, 1)]


def _bound(problem: Problem, rows: Constraints, init: Result) -> Bound | None:
    if init.support is None:
        return None
    indices, known = problem.locate(init.support.rows)
    usable = known & (init.support.multipliers > 0)
    indices, first = np.unique(indices[usable], return_index=True)
    if not len(indices):
        return None
    multipliers = init.support.multipliers[usable][first]
    return Bound.of(rows.select(indices), indices, multipliers / power_of_two(float(multipliers.max())))
