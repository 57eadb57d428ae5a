"""The kernel of coordinate descent. It is only ever run compiled."""

import math

import numpy as np
from numpy.typing import NDArray

from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.numerics.kernels import add, dot, helper

Unsigned = NDArray[np.unsignedinteger]  # Numba indexes by these without testing for a negative index


def sweep(
    pointers: Unsigned,
    columns: Unsigned | None,
    entries: Floats,
    y: Floats,
    squares: Floats,
    costs: Floats,
    cap: float,
    curvature: float,
    scaled: Floats,
    w: Floats,
    b: float,
    imbalance: float,
    penalty: float,
    live: Indices,
    goal: float,
    budget: int,
    seed: int,
) -> tuple[float, float, float]:
    """Maximise the dual in one scaled multiplier at a time, in random order, updating `scaled` and w in place.

    The rows are in CSR form, or dense if there are no `columns`. The method of multipliers, with this `penalty`, drives
    the `imbalance` Σa·y to zero. A row that is well on the right side of its bound leaves the `live` ones. The sweeps
    end when their share of the duality gap is under the goal, or after `budget` rows. Returns b, Σa·y and that gap.
    """
    count, reach, gap, state = len(live), math.inf, math.inf, np.uint64(seed)
    while budget > 0 and gap > goal and count:
        for last in range(count - 1, 0, -1):  # Fisher and Yates's shuffle, with Knuth's congruential generator
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            other = np.int64(((state >> np.uint64(32)) * np.uint64(last + 1)) >> np.uint64(32))
            live[last], live[other] = live[other], live[last]
        kept, gap, moved, movers = 0, 0.0, 0.0, 1
        for position in range(count):
            i = live[position]
            old, first, end = scaled[i], pointers[i], pointers[i + 1]
            excess = 1 - y[i] * (_row_dot(columns, entries, first, end, w) + b + penalty * imbalance) - curvature * old
            if (old == 0 and excess < -reach) or (old == cap and excess > reach):
                continue
            live[kept], kept = i, kept + 1
            new = min(max(old + excess / (costs[i] * (squares[i] + penalty) + curvature + 1e-300), 0.0), cap)
            if new != old:
                room = old if excess < 0 else cap - old if cap < math.inf else new
                gap += costs[i] * (excess * excess / (2 * curvature) if curvature else room * abs(excess))
                moved, movers, scaled[i] = moved + excess * excess, movers + 1, new
                change = costs[i] * (new - old) * y[i]
                imbalance += change
                _add_row(columns, entries, first, end, change, w)
        budget, count, reach = budget - count, kept, 2 * math.sqrt(moved / movers)
        b, gap = b + penalty * imbalance / 2, gap + abs(imbalance)
    return b, imbalance, gap


def row_squares(pointers: Unsigned, entries: Floats) -> Floats:
    squares = np.empty(len(pointers) - 1)
    for i in range(len(squares)):
        row = entries[pointers[i] : pointers[i + 1]]
        squares[i] = dot(row, row)
    return squares


@helper
def _row_dot(columns: Unsigned | None, entries: Floats, first: int, end: int, w: Floats) -> float:
    if columns is None:
        return dot(entries[first:end], w)
    total = 0.0
    for entry in range(first, end):
        total += entries[entry] * w[columns[entry]]
    return total


@helper
def _add_row(columns: Unsigned | None, entries: Floats, first: int, end: int, factor: float, w: Floats) -> None:
    if columns is None:
        add(factor, entries[first:end], w)
    else:
        for entry in range(first, end):
            w[columns[entry]] += factor * entries[entry]
