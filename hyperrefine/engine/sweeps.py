"""The kernels of coordinate descent. They are only ever run compiled."""

import math

import numpy as np
from numpy.typing import NDArray

from hyperrefine.numerics.arithmetic import EPS, Floats, Indices
from hyperrefine.numerics.kernels import add, dot, helper, prefetch, products

Unsigned = NDArray[np.unsignedinteger]  # Numba indexes by these without testing for a negative index
Csr = tuple[Unsigned, Unsigned, Floats]  # pointers, columns and entries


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
            _fetch_ahead(pointers, columns, entries, y, scaled, live, position, count)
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


def conjugate_gradients(
    pointers: Unsigned,
    columns: Unsigned | None,
    entries: Floats,
    width: int,
    y: Floats,
    diagonal: Floats,
    penalty: float,
    frequent: Csr,
    scales: Floats,
    core: Floats,
    a: Floats,
    caps: Floats,
    residual: Floats,
    accuracy: float,
    budget: int,
) -> int:
    """Maximise the dual in the multipliers a of these rows, until that share of the residual is left.

    A multiplier that a step would take past a bound stays at that bound from then on. The search keeps its direction
    for the others, as in Polak and Ribière's method. A restart there would lose the slow progress along the valleys.

    It returns the number of steps. The preconditioner is D + U·Uᵀ for the `frequent` columns U.
    `scales` is D⁻¹, and `core` is (I + Uᵀ·D⁻¹·U)⁻¹.
    """
    count, scratch = len(a), np.zeros(width)
    scaled, direction, image = np.zeros(count), np.zeros(count), np.zeros(count)
    overshoot, correction, spare = np.zeros(count), np.zeros(count), np.zeros((2, len(core)))
    _precondition(frequent, y, scales, core, residual, spare, direction)
    square = dot(direction, residual)
    goal = accuracy * accuracy * square
    for steps in range(budget):
        _multiply(pointers, columns, entries, y, diagonal, penalty, direction, scratch, image)
        slope, bend = dot(residual, direction), dot(direction, image)
        if not (square > goal and slope > 0 and bend > 0):
            return steps
        length, shortest, blocker = slope / bend, slope / bend, -1
        for i in range(count):
            overshoot[i] = min(max(a[i] + length * direction[i], 0.0), caps[i]) - (a[i] + length * direction[i])
            if overshoot[i] and (length + overshoot[i] / direction[i] < shortest or blocker < 0):
                shortest, blocker = max(length + overshoot[i] / direction[i], 0.0), i
        correction.fill(0.0)
        if blocker >= 0:
            _multiply(pointers, columns, entries, y, diagonal, penalty, overshoot, scratch, correction)
            loss = dot(overshoot, correction) / 2
            gain = length * (slope / 2 - dot(overshoot, image)) + dot(overshoot, residual) - loss
            # If the projected step would lose, or gain only by rounding, this one ends at the first bound.
            if not gain > math.sqrt(EPS) * loss:
                length = shortest
                _leave_out(frequent, scales, core, blocker, spare)
                overshoot.fill(0.0)
                correction.fill(0.0)
        for i in range(count):
            a[i] = min(max(a[i] + length * direction[i], 0.0), caps[i])
            image[i] = length * image[i] + correction[i]
            residual[i] -= image[i]
            if overshoot[i]:
                _leave_out(frequent, scales, core, i, spare)
        _precondition(frequent, y, scales, core, residual, spare, scaled)
        kept, square = max(-dot(scaled, image) / square, 0.0), dot(scaled, residual)
        for i in range(count):
            direction[i] = scaled[i] + kept * direction[i] if scales[i] else 0.0
    return budget


def row_squares(pointers: Unsigned, entries: Floats) -> Floats:
    squares = np.empty(len(pointers) - 1)
    for i in range(len(squares)):
        row = entries[pointers[i] : pointers[i + 1]]
        squares[i] = dot(row, row)
    return squares


@helper
def _fetch_ahead(
    pointers: Unsigned,
    columns: Unsigned | None,
    entries: Floats,
    y: Floats,
    scaled: Floats,
    live: Indices,
    position: int,
    count: int,
) -> None:
    """The processor cannot foresee a random order, so it is told of the rows a few places ahead."""
    later, sooner = live[min(position + 8, count - 1)], live[min(position + 3, count - 1)]
    prefetch(pointers, later)
    prefetch(y, later)
    prefetch(scaled, later)
    first = np.int64(pointers[sooner])
    for entry in range(first, min(np.int64(pointers[sooner + 1]), first + 64), 16):  # 16 columns fill a cache line
        prefetch(entries, entry)
        prefetch(entries, entry + 8)
        if columns is not None:
            prefetch(columns, entry)


@helper
def _multiply(
    pointers: Unsigned,
    columns: Unsigned | None,
    entries: Floats,
    y: Floats,
    diagonal: Floats,
    penalty: float,
    x: Floats,
    scratch: Floats,
    out: Floats,
) -> None:
    """The dual's Hessian times x."""
    scratch.fill(0.0)
    for i in range(len(x)):
        if x[i]:
            _add_row(columns, entries, pointers[i], pointers[i + 1], x[i] * y[i], scratch)
    level = penalty * dot(x, y)
    for i in range(len(x)):
        out[i] = y[i] * (_row_dot(columns, entries, pointers[i], pointers[i + 1], scratch) + level) + diagonal[i] * x[i]


@helper
def _precondition(
    frequent: Csr, y: Floats, scales: Floats, core: Floats, x: Floats, spare: Floats, out: Floats
) -> None:
    """The inverse of the preconditioner times x, by the Woodbury identity."""
    (pointers, columns, entries), sums, weights = frequent, spare[0], spare[1]
    sums.fill(0.0)
    for i in range(len(x)):
        _add_row(columns, entries, pointers[i], pointers[i + 1], y[i] * scales[i] * x[i], sums)
    products(core, sums, weights)
    for i in range(len(x)):
        out[i] = scales[i] * (x[i] - y[i] * _row_dot(columns, entries, pointers[i], pointers[i + 1], weights))


@helper
def _leave_out(frequent: Csr, scales: Floats, core: Floats, i: int, spare: Floats) -> None:
    """Take a row out of the preconditioner, by Sherman and Morrison's formula."""
    (pointers, columns, entries), image = frequent, spare[0]
    image.fill(0.0)
    for entry in range(pointers[i], pointers[i + 1]):
        add(entries[entry], core[columns[entry]], image)
    rest = 1 - scales[i] * _row_dot(columns, entries, pointers[i], pointers[i + 1], image)
    if rest > math.sqrt(EPS):  # else the row stays in, which costs only a few more steps
        for j in range(len(core)):
            add(scales[i] * image[j] / rest, image, core[j])
    scales[i] = 0.0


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
