"""Two bounds on the best margin, computed from the data alone. They decide every status.

Any hyperplane (w, b) gives a lower bound: its own margin, min y(w·x + b) / ‖w‖.

Any multipliers λ ≥ 0 that sum to 1 in each class name a point P in the positive hull and a point N in
the negative hull. A separating slab must pass between them, so ‖P − N‖ / 2 is an upper bound. The bounds
meet only at the optimum, and P = N proves that no hyperplane separates.

Without an intercept the multipliers sum to 1 overall, the bound is ‖Σλ·y·x‖, and a zero there is the proof.
"""

import math
from typing import NamedTuple

import numpy as np

from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Status
from hyperrefine.numerics.arithmetic import (
    EPS,
    Floats,
    Indices,
    Matrix,
    absolute,
    accurate_dot,
    as_dense,
    norm,
    power_of_two,
    shifted,
)
from hyperrefine.rows import row_blocks

# A row is separated when its score exceeds this share of |w|·|x| + |b|. Rounding could undo a smaller one.
SEPARATION_ROUNDING = EPS
# P and N coincide when each column of P − N is within this share of that column's Σλ|x|.
WITNESS_ROUNDING = 4 * EPS
# The share of |w|·|x| + |b| by which finding and storing a float64 hyperplane may move a score.
FLOOR_ROUNDING = 8 * EPS
# The largest relative gap that rounding may excuse.
LARGEST_FLOOR = 1e-4
# Plain float64 sums will do while the bound on their error is under this share of the tolerance.
PLAIN_SHARE = 0.25
# For fewer entries than this, the accurate sums cost no more.
FEW_ENTRIES = 2**12


class LowerBound(NamedTuple):
    margin: float  # negative if a row is on the wrong side
    separates: bool
    floor: float  # the share of the margin that rounding w and b may cost
    distances: Floats  # signed, for every row
    offenders: Indices  # the rows that are not separated
    error: float  # a bound on the margin's relative error, where plain float64 was enough


class UpperBound(NamedTuple):
    margin: float
    hulls_meet: bool
    drift: float  # how far rounding the multipliers may move P − N
    error: float = 0.0  # as for the lower bound

    @property
    def floor(self) -> float:
        """The share that the drift may add. It is within the margin planes, so at right angles to P − N."""
        return min(self.drift / (2 * self.margin), 1.0) ** 2 / 2 if self.margin else 1.0


class HullDifference(NamedTuple):
    """One entry for each column."""

    value: Floats  # P − N
    error: Floats  # a bound on the error of that
    magnitude: Floats  # Σλ|x|
    spread: Floats  # the same without the column's offset


class Certificate(NamedTuple):
    lower: LowerBound | None
    upper: UpperBound | None

    @property
    def separates(self) -> bool:
        return self.lower is not None and self.lower.separates

    @property
    def margin(self) -> float | None:
        return None if self.lower is None else self.lower.margin

    @property
    def upper_bound(self) -> float | None:
        # At the optimum the last bit of either bound can fall either way.
        return None if self.upper is None else max(self.upper.margin, self.margin or 0.0)

    @property
    def gap(self) -> float | None:
        return relative_gap(self.margin, self.upper_bound) if self.separates else None

    @property
    def floor(self) -> float | None:
        if self.lower is None or self.upper is None or not self.separates:
            return None
        return min(self.lower.floor + self.upper.floor, LARGEST_FLOOR)

    @property
    def error(self) -> float:
        return sum(bound.error for bound in self if bound)

    def status(self, tol: float) -> Status:
        if self.separates:
            closed = self.gap is not None and self.gap + self.error <= max(tol, self.floor or 0.0)
            return Status.OPTIMAL if closed else Status.APPROXIMATE
        return Status.NOT_SEPARABLE if self.upper and self.upper.hulls_meet else Status.UNDECIDED


def relative_gap(margin: float | None, upper_bound: float | None) -> float | None:
    return None if margin is None or not upper_bound else max(upper_bound - margin, 0.0) / upper_bound


def lower_bound(problem: Problem, w: Floats, b: float, tol: float = 0.0) -> LowerBound:
    """The margin of a hyperplane with w ≠ 0, as given, on every row, with an error well within `tol`."""
    unit = power_of_two(float(np.abs(w).max())) * power_of_two(problem.rows.magnitude)
    if not 1e-9 < unit < 1e9:  # a hyperplane comes at any scale, and its scores must stay in range
        exponent = math.frexp(np.abs(w).max())[1] + math.frexp(problem.rows.magnitude)[1] // 2
        w, b = np.ldexp(w, -exponent), float(np.ldexp(b, -exponent))
    scores = problem.rows.dot(w)
    scores += b
    scores *= problem.y

    # A plain scan settles most rows. Those that it might misplace as nearest or as separated are redone.
    doubt = (problem.rows.row_entries + 4) * EPS * (problem.rows.magnitude * norm(w) + abs(b))
    least = float(scores.min())
    unsure = scores <= least + 2 * doubt
    if least <= 2 * doubt:
        unsure |= np.abs(scores) <= 2 * doubt
    near = np.flatnonzero(unsure)
    rows, magnitude, error = problem.rows, np.empty(len(near)), math.inf
    parts = row_blocks(rows, len(near))
    if tol and least > 2 * doubt and len(near) * rows.row_entries > FEW_ENTRIES:
        for part in parts:
            magnitude[part] = absolute(rows.take(near[part])) @ np.abs(w) + abs(b)
        error = (rows.row_entries + 4) * EPS / 2 * float(magnitude.max()) / least
    offenders = near[:0]
    if not error <= PLAIN_SHARE * min(tol, DEFAULT_TOL):
        allowance, error = np.empty(len(near)), 0.0
        for part in parts:
            products = accurate_dot(rows.take(near[part]), w, b)
            scores[near[part]] = problem.y[near[part]] * products.value
            magnitude[part] = products.magnitude
            allowance[part] = SEPARATION_ROUNDING * products.magnitude + products.error
        separated = scores > 0
        separated[near] = scores[near] > allowance
        least, offenders = float(scores.min()), np.flatnonzero(~separated)

    # Only the rows that rounding could make the nearest have a say in the floor.
    floor = 0.0 if len(offenders) else (least - float((scores[near] - FLOOR_ROUNDING * magnitude).min())) / least
    length = problem.length(w)
    scores /= length
    return LowerBound(least / length, not len(offenders), floor, scores, offenders, error)


def upper_bound(problem: Problem, indices: Indices, multipliers: Floats, tol: float = 0.0) -> UpperBound:
    """Half the distance between the hull points of multipliers ≥ 0 that `give_a_bound`."""
    y, weights = problem.y[indices], multipliers / power_of_two(float(multipliers.max()))
    if tol and len(y) * problem.rows.row_entries > FEW_ENTRIES and problem.scale is None:
        plain = _plain_upper_bound(problem, indices, weights)
        if plain.error <= PLAIN_SHARE * min(tol, DEFAULT_TOL):
            return plain
    points = problem.rows.take(indices)
    if problem.formulation.intercept:
        # Normalising rounds the multipliers, so it is spared where the classes already weigh the same.
        if abs(weights @ y) > 1e-12 * weights.sum():
            weights = normalise(weights, y)
        difference = hull_difference(points, y, weights)
    else:  # with each row's reflection in the other class, N = −P
        value, magnitude, error = np.array(accurate_dot(points.T, weights * y)) / (math.fsum(weights.tolist()) / 2)
        difference = HullDifference(value, error, magnitude, magnitude)
    extent = np.abs(difference.value) + difference.error
    hulls_meet = bool((extent <= WITNESS_ROUNDING * difference.magnitude).all())
    scale = 1.0 if problem.scale is None else problem.scale
    return UpperBound(norm(extent / scale) / 2, hulls_meet, norm(WITNESS_ROUNDING * difference.spread / scale))


def _plain_upper_bound(problem: Problem, indices: Indices, weights: Floats) -> UpperBound:
    """In plain float64, with the error bounded through Σλ‖x‖ ≤ ‖λ‖·‖X‖."""
    y, rows = problem.y[indices], problem.rows
    weights = normalise(weights, y) / 2 if problem.formulation.intercept else weights / weights.sum()
    half, square = np.zeros(rows.shape[1]), 0.0
    for part in row_blocks(rows, len(y)):
        points = rows.take(indices[part])
        half += (weights[part] * y[part]) @ points
        square += float(np.vdot(*[points.data if rows.is_sparse else points] * 2))
    margin, size = norm(half), norm(weights) * math.sqrt(square)
    # Normalising and summing each err by at most one rounding a row.
    error = (len(y) + 4) * EPS * size / margin if margin > 0 and 1e-200 < square < 1e200 else math.inf
    return UpperBound(margin, False, 2 * WITNESS_ROUNDING * size, error)


def hull_difference(points: Matrix, y: Floats, weights: Floats) -> HullDifference:
    """For weights with nearly equal class sums."""
    signed, total = weights * y, math.fsum(weights.tolist()) / 2
    # Where a column's values are within a factor of two, removing its offset rounds nothing.
    low, high = as_dense(points.min(axis=0)).ravel(), as_dense(points.max(axis=0)).ravel()
    offset = np.where(high - low <= np.minimum(np.abs(low), np.abs(high)) / 2, low, 0.0)
    points = shifted(points, offset)
    products = accurate_dot(points.T, signed)
    # Σλ·y·x = total·(P − N) + imbalance·(P + N) / 2, and the second term can be as large as a thin margin.
    imbalance = math.fsum(signed.tolist()) / total
    difference = products.value - imbalance * (weights @ points / 2)
    error = products.error + abs(imbalance) * (len(y) * EPS + abs(imbalance)) * products.magnitude
    spread = products.magnitude / total
    return HullDifference(difference / total, error / total, spread + 2 * np.abs(offset), spread)


def normalise(multipliers: Floats, y: Floats) -> Floats:
    """The multipliers scaled to sum to 1 in each class."""
    positive = y > 0
    scaled = multipliers / power_of_two(float(multipliers.max()))
    return scaled / np.where(positive, scaled[positive].sum(), scaled[~positive].sum())


def give_a_bound(problem: Problem, indices: Indices, multipliers: Floats) -> bool:
    if problem.formulation.intercept:
        return weighs_both_classes(multipliers, problem.y[indices])
    return bool((multipliers > 0).any())


def weighs_both_classes(multipliers: Floats, y: Floats) -> bool:
    classes = y[multipliers > 0]
    return len(classes) > 0 and bool(classes.min() < classes.max())
