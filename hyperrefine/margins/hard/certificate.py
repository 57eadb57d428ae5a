"""Two bounds on the best margin, computed from the data alone. They decide every status.

Any hyperplane (w, b) gives a lower bound: its own margin, min y(w·x + b) / ‖w‖.

Any multipliers λ ≥ 0 that sum to 1 in each class name a point P in the positive hull and a point N in
the negative hull. A separating slab must pass between them, so ‖P − N‖ / 2 is an upper bound. The bounds
meet only at the optimum, and P = N proves that no hyperplane separates.

Without an intercept the multipliers sum to 1 overall, the bound is ‖Σλ·y·x‖, and a zero there is the proof.
"""

import math
from functools import partial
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
    exact_sums,
    norm,
    power_of_two,
    shifted,
    used_columns,
)
from hyperrefine.rows import Rows, row_blocks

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
# A row is listed as a support vector when its distance exceeds the margin by less than this share.
ON_MARGIN = 1e-7


class LowerBound(NamedTuple):
    margin: float  # negative if a row is on the wrong side
    separates: bool
    floor: float  # the share of the margin that rounding w and b may cost
    error: float  # a bound on the margin's relative error, where plain float64 was enough
    is_reversed: bool  # every row is on the wrong side
    offenders: Indices  # the rows that are not separated, if they were asked for
    on_margin: Indices  # the support vectors, likewise


class _Scores(NamedTuple):
    """What the lower bound keeps of the scores of some rows."""

    least: float
    least_rounded: float  # if storing w and b moved every score down
    greatest: float
    error: float
    separates: bool
    offenders: Indices
    near: Indices
    near_scores: Floats

    def joined(self, other: "_Scores") -> "_Scores":
        lists = map(np.concatenate, zip(self[5:], other[5:], strict=True))
        extremes = (*map(min, self[:2], other[:2]), *map(max, self[2:4], other[2:4]))
        return _Scores(*extremes, self.separates and other.separates, *lists)  # type: ignore[call-arg,arg-type]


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

    @property
    def hulls_meet(self) -> bool:
        return bool((np.abs(self.value) + self.error <= WITNESS_ROUNDING * self.magnitude).all())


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


def lower_bound(problem: Problem, w: Floats, b: float, tol: float = 0.0, *, with_rows: bool = False) -> LowerBound:
    """The margin of a hyperplane with w ≠ 0, as given, on every row, with an error well within `tol`."""
    unit = power_of_two(float(max(w.max(), -w.min()))) * power_of_two(problem.rows.magnitude)
    if not 1e-9 < unit < 1e9:  # a hyperplane comes at any scale, and its scores must stay in range
        exponent = math.frexp(np.abs(w).max())[1] + math.frexp(problem.rows.magnitude)[1] // 2
        w, b = np.ldexp(w, -exponent), float(np.ldexp(b, -exponent))
    # No plain score errs by more than this.
    doubt = (problem.rows.row_entries + 4) * EPS * (problem.rows.magnitude * norm(w) + abs(b))
    scores = problem.rows.reduce(partial(_score_block, w, b, doubt, tol, with_rows), _Scores.joined, problem.y)
    # Only the rows that rounding could make the nearest have a say in the floor.
    floor = (scores.least - scores.least_rounded) / scores.least if scores.separates else 0.0
    on_margin = scores.near[scores.separates & (scores.near_scores <= scores.least * (1 + ON_MARGIN + floor))]
    margin = scores.least / problem.length(w)
    return LowerBound(margin, scores.separates, floor, scores.error, scores.greatest < 0, scores.offenders, on_margin)


def _score_block(
    w: Floats, b: float, doubt: float, tol: float, with_rows: bool, rows: Rows, first: int, y: Floats
) -> _Scores:
    scores = rows.dot(w)
    scores += b
    scores *= y
    # A plain scan settles most rows. Those that it might misplace as nearest or as separated are redone.
    least = float(scores.min())
    unsure = scores <= least + 2 * doubt
    if least <= 2 * doubt:
        unsure |= np.abs(scores) <= 2 * doubt
    near = np.flatnonzero(unsure)
    parts, magnitude, error = row_blocks(rows, len(near)), np.empty(len(near)), math.inf
    if tol and least > 2 * doubt:
        for part in parts:
            columns, points = used_columns(rows.take(near[part]))
            magnitude[part] = absolute(points) @ np.abs(w[columns]) + abs(b)
        error = (rows.row_entries + 4) * EPS / 2 * float(magnitude.max()) / least
    offenders = near[:0]
    if not error <= PLAIN_SHARE * min(tol, DEFAULT_TOL):
        allowance, error = np.empty(len(near)), 0.0
        for part in parts:
            columns, points = used_columns(rows.take(near[part]))
            products = accurate_dot(points, w[columns], b)
            scores[near[part]] = y[near[part]] * products.value
            magnitude[part] = products.magnitude
            allowance[part] = SEPARATION_ROUNDING * products.magnitude + products.error
        separated = scores > 0
        separated[near] = scores[near] > allowance
        least, offenders = float(scores.min()), np.flatnonzero(~separated)
    rounded, separates = float((scores[near] - FLOOR_ROUNDING * magnitude).min(initial=np.inf)), not len(offenders)
    if not with_rows:
        return _Scores(least, rounded, math.inf, error, separates, near[:0], near[:0], scores[:0].copy())
    near = np.flatnonzero(scores <= least * (1 + ON_MARGIN) + least - rounded)
    return _Scores(least, rounded, float(scores.max()), error, separates, first + offenders, first + near, scores[near])


def upper_bound(problem: Problem, indices: Indices, multipliers: Floats, tol: float = 0.0) -> UpperBound:
    """Half the distance between the hull points of multipliers ≥ 0 that `give_a_bound`."""
    if problem.balance is None:
        return _upper_bound(problem, indices, multipliers, tol)
    balanced = problem.balance.exactly(indices, multipliers)
    terms = np.append(indices, indices[balanced.positions]), np.append(balanced.multipliers, balanced.remainders)
    bound = _upper_bound(problem, *terms, tol)
    # A proof of overlap is judged as it came: the free columns must cancel to their own rounding, like any other.
    is_small = bound.margin * math.sqrt(EPS) <= bound.drift
    return bound._replace(hulls_meet=is_small and _upper_bound(problem, indices, multipliers, tol).hulls_meet)


def _upper_bound(problem: Problem, indices: Indices, multipliers: Floats, tol: float) -> UpperBound:
    y, weights = problem.y[indices], multipliers / power_of_two(float(multipliers.max()))
    if tol and problem.scale is None:
        plain = _plain_upper_bound(problem, indices, weights)
        if plain.error <= PLAIN_SHARE * min(tol, DEFAULT_TOL):
            return plain
    (columns, points), intercept = used_columns(problem.rows.take(indices)), problem.formulation.intercept
    # Normalising rounds the multipliers, so it is spared where the classes already weigh the same.
    if intercept and abs(weights @ y) > 1e-12 * weights.sum():
        weights = normalise(weights, y)
    scale = np.ones(points.shape[1]) if (divisors := problem.divisors) is None else divisors[columns]
    difference = hull_difference(points, y, weights, intercept)
    if not difference.hulls_meet:
        # In a large column even the accurate sum can err by more than the margin, so such columns are summed exactly.
        error, length = (
            difference.error / scale,
            norm(np.maximum(np.abs(difference.value) - difference.error, 0) / scale),
        )
        is_unsure = (error > math.sqrt(EPS) * length) | (difference.error > EPS * difference.magnitude)
        if is_unsure.any():
            difference = hull_difference(points, y, weights, intercept, np.flatnonzero(is_unsure))
    margin = norm((np.abs(difference.value) + difference.error) / scale) / 2
    return UpperBound(margin, difference.hulls_meet, norm(WITNESS_ROUNDING * difference.spread / scale))


def _plain_upper_bound(problem: Problem, indices: Indices, weights: Floats) -> UpperBound:
    """In plain float64, with the error bounded through Σλ‖x‖ ≤ ‖λ‖·‖X‖."""
    y, rows = problem.y[indices], problem.rows
    weights = normalise(weights, y, problem.formulation.intercept) / (1 + problem.formulation.intercept)
    half, square = np.zeros(rows.shape[1]), 0.0
    for part in row_blocks(rows, len(y)):
        points = rows.take(indices[part])
        half += (weights[part] * y[part]) @ points
        square += float(np.vdot(*[points.data if rows.is_sparse else points] * 2))
    margin, size = norm(half), norm(weights) * math.sqrt(square)
    # Normalising and summing each err by at most one rounding a row.
    error = (len(y) + 4) * EPS * size / margin if margin > 0 and 1e-200 < square < 1e200 else math.inf
    return UpperBound(margin, False, 2 * WITNESS_ROUNDING * size, error)


def hull_difference(
    points: Matrix, y: Floats, weights: Floats, intercept: bool, exactly: Indices | None = None
) -> HullDifference:
    """For weights with nearly equal class sums. Without an intercept N is −P, the hull of the reflected rows."""
    signed, total, offset = weights * y, math.fsum(weights.tolist()) / 2, np.zeros(points.shape[1])
    if intercept:  # where a column's values are within a factor of two, removing its offset rounds nothing
        low, high = as_dense(points.min(axis=0)).ravel(), as_dense(points.max(axis=0)).ravel()
        offset = np.where(high - low <= np.minimum(np.abs(low), np.abs(high)) / 2, low, 0.0)
        points = shifted(points, offset)
    value, magnitude, error = accurate_dot(points.T, signed)
    if exactly is not None:
        value[exactly] = exact_sums(points[:, exactly], signed)
        error[exactly] = EPS * (np.abs(value[exactly]) + EPS * magnitude[exactly])
    if intercept:
        # Σλ·y·x = total·(P − N) + imbalance·(P + N) / 2, and the second term can be as large as a thin margin.
        imbalance = math.fsum(signed.tolist()) / total
        value -= imbalance * (weights @ points / 2)
        error += abs(imbalance) * (len(y) * EPS + abs(imbalance)) * magnitude
    return HullDifference(value / total, error / total, magnitude / total + 2 * np.abs(offset), magnitude / total)


def normalise(multipliers: Floats, y: Floats, intercept: bool = True) -> Floats:
    """The multipliers scaled to sum to 1 in each class, or without an intercept overall."""
    scaled = multipliers / power_of_two(float(multipliers.max()))
    if not intercept:
        return scaled / scaled.sum()
    positive = y > 0
    return scaled / np.where(positive, scaled[positive].sum(), scaled[~positive].sum())


def give_a_bound(problem: Problem, indices: Indices, multipliers: Floats) -> bool:
    if problem.balance is not None and multipliers.any():
        return bool(problem.balance.exactly(indices, multipliers).multipliers.any())
    classes = problem.y[indices[multipliers > 0]]
    return len(classes) > 0 and (not problem.formulation.intercept or bool(classes.min() < classes.max()))
