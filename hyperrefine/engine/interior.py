"""A primal-dual interior-point method for every loss, with Mehrotra's predictor and Gondzio's correctors.

Each bound on a multiplier a has a distance x to it, which is a or c·cap − a, and a slack t. The method keeps them
all positive, and follows the path x·t = μ toward μ = 0 while it solves

    (w, 0) = Zᵀa   and   r − γ·s + Σ ±t = 0.

A step is one ridge regression on all rows, with the weights 1 / (γ/c + Σ t/x). A few dozen steps are enough, however
thin the margin or large the cost, where the other solvers can need hundreds of cheaper ones. The path never reaches a
bound, so the method ends once it is clear which bounds hold, and another solver finishes.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import DISPARITY, Constraints
from hyperrefine.engine.patience import Patience
from hyperrefine.engine.ridge import LARGEST_FACTOR, OrthogonalRegression, Regression, factor_seconds
from hyperrefine.engine.working_set import Dual, WorkingSet
from hyperrefine.numerics.arithmetic import EPS, Floats
from hyperrefine.rows import COPIED_ENTRIES

# A step goes this share of the way to the nearest bound.
BOUNDARY = 0.995
# A corrector moves each product x·t to within this factor of its target. A step has up to this many correctors.
SPREAD = 10.0
CORRECTORS = 6
# Factors are in float32, at half the cost, until that puts a step off by this share.
SINGLE_ERROR = 0.03
# The method ends when the rows whose bounds are in doubt are at most this share of the free rows.
FEW_DOUBTS = 0.004


def allowance(rows: Constraints) -> float:
    """The seconds of work after which the other solvers give way. It is about half of what this method takes."""
    # It holds a few dozen numbers for each row, and with fewer rows than columns it copies the rows too.
    if rows.count * (128 + rows.row_entries * (rows.count < rows.size)) > 16 * COPIED_ENTRIES:
        return math.inf
    step = factor_seconds(rows, rows.count) + rows.count * (2e-7 + 2e-9 * rows.row_entries)
    return 0.3 + 8 * step


class Point(NamedTuple):
    """An iterate, or a change of one. x and t have a row for each of the one or two bounds."""

    plane: Floats
    x: Floats
    t: Floats

    @property
    def mean(self) -> float:
        """μ. It stays a NumPy scalar, which can be divided by zero."""
        return np.vdot(self.x, self.t) / self.x.size

    def moved(self, change: "Point", length: float) -> "Point":
        return Point(*(own + length * other for own, other in zip(self, change, strict=True)))

    def reach(self, change: "Point") -> float:
        """The length at which the change first meets a bound, up to 1."""
        return 1 / max(float(-(change.x / self.x).min()), float(-(change.t / self.t).min()), 1.0)


class InteriorPoint:
    handover = FEW_DOUBTS**2  # the relative gap at which it ends, once the bounds are clear

    def __init__(self, members: WorkingSet, clock: Clock) -> None:
        """The members are all the rows. Their plane and multipliers are not used, since the path has its own start."""
        self._members, self._clock, self._is_single = members, clock, True
        rows, count = members.whole, len(members)
        rows.largest_factor = LARGEST_FACTOR
        clock.allow(math.inf)
        self._sides = np.array([[1.0], [-1.0]] if members.dual.cap < math.inf else [[1.0]])
        self._penalised = np.arange(rows.size) < rows.width
        # The intercept and any heavy column get a proximal term, without which the rows' Gram matrix would lose digits.
        self._ridge = np.maximum(self._penalised, (rows.sizes / (DISPARITY * rows.radius)) ** 2)
        if members.dual == Dual():  # multipliers shrink more readily than they grow, so these are a thin margin's
            a = np.full(count, typical := DISPARITY**2 / rows.radius / rows.radius)
        else:  # the geometric mean is typical even of weights that span many orders
            a = np.minimum(members.costs / 2, typical := math.exp(np.log(members.costs).mean()) / 2)
        x = np.array([a, members.dual.cap * members.costs - a][: len(self._sides)])
        self._point = Point(np.zeros(rows.size), x, SPREAD * typical / x)

    def steps(self) -> Iterator[float]:
        """Yields the relative gap on the path, after giving the members the plane and the multipliers.

        Those that approach a bound are moved onto it.
        """
        members, patience = self._members, Patience()
        while not patience.is_spent:
            patience.step()
            try:
                shares = self._step()
            except np.linalg.LinAlgError:
                return
            plane, x, t = self._point
            total, gap = float(x[0].sum()), float(np.vdot(x, t))
            if not math.isfinite(gap + float(plane @ plane)) or not total > 0:
                return
            # This is Tapia's indicator: the predictor takes off nearly all of x if its bound holds, and else all of t.
            is_held, doubts = shares > 1 / 2, np.count_nonzero(np.abs(shares - 1 / 2) < 1 / 4)
            scaled = np.where(
                is_held[1:].any(axis=0), members.dual.cap, np.where(is_held[0], 0.0, x[0] / members.costs)
            )
            members.scaled, members.combination = scaled, members.constraints.combine(members.costs * scaled)
            members.set_plane(plane)
            yield gap / total
            is_clear = doubts <= FEW_DOUBTS * np.count_nonzero(~is_held.any(axis=0))
            if gap < (self.handover if is_clear else FEW_DOUBTS * EPS) * total:
                return
            patience.note("gap", gap)
            # While the plane travels far along a thin direction, only the loss shows any gain.
            patience.note("loss", float(members.costs @ np.maximum(members.shortfalls, 0.0)), 1 - FEW_DOUBTS)
            patience.note("total", 1 / total, 1 / 2)

    def _step(self) -> Floats:
        """Returns the share of each x that the predictor would take off."""
        members, rows, point = self._members, self._members.constraints, self._point
        plane, x, t = point
        curvatures = members.dual.curvature / members.costs
        regression = self._regression(1 / (curvatures + (t / x).sum(axis=0)))
        shortfalls = 1 - rows.scores(plane) - curvatures * x[0] + (self._sides * t).sum(axis=0)
        gradient = rows.combine(x[0]) - self._penalised * plane

        predictor = self._direction(regression, -x * t, shortfalls, gradient)
        self._is_single = self._is_single and self._error(regression, predictor, gradient) < SINGLE_ERROR
        now, predicted = point.mean, point.moved(predictor, point.reach(predictor)).mean
        target = now * (predicted / now) ** 3
        change = self._direction(regression, target - x * t - predictor.x * predictor.t, shortfalls, gradient)
        change = self._corrected(regression, change, target)
        self._point = point.moved(change, BOUNDARY * point.reach(change))
        return -predictor.x / x

    def _regression(self, weights: Floats) -> Regression:
        terms = self._members, np.arange(len(weights)), weights, self._ridge, self._clock
        if self._is_single:
            try:
                return Regression(*terms, np.float32)
            except np.linalg.LinAlgError:
                self._is_single = False
        return Regression(*terms, np.float64)

    def _direction(self, regression: Regression, wanted: Floats, shortfalls: Floats, gradient: Floats) -> Point:
        """The Newton step that changes the products x·t by `wanted`, and removes these residuals."""
        _, x, t = self._point
        targets = shortfalls + (self._sides * wanted / x).sum(axis=0)
        step, change = regression.solve(targets, gradient)
        if change is None:
            change = regression.weights * (targets - self._members.constraints.scores(step))
        dx = self._sides * change
        return Point(step, dx, (wanted - t * dx) / x)

    def _corrected(self, regression: Regression, change: Point, target: float) -> Point:
        """Lengthen a step by evening out the products that a longer one would leave. That needs no new factor."""
        point = self._point
        for _ in range(CORRECTORS):
            if (length := point.reach(change)) > BOUNDARY:
                break
            trial = point.moved(change, min(1.5 * length + 1 / SPREAD, 1.0))
            products, goal = trial.x * trial.t, max(target, trial.mean / 2)
            wanted = np.maximum(np.clip(products, goal / SPREAD, goal * SPREAD) - products, -goal * SPREAD)
            corrector = self._direction(regression, wanted, np.zeros(len(self._members)), np.zeros(len(point.plane)))
            best = max((change.moved(corrector, share) for share in (1.0, 0.7, 0.4)), key=point.reach)
            if not point.reach(best) * BOUNDARY**2 > length:
                break
            change = best
        return change

    def _error(self, regression: Regression, change: Point, gradient: Floats) -> float:
        """How far rounding has put a step off, in the regression's own norm and beside the step's length."""
        rows, step = self._members.constraints, change.plane
        residual = gradient + rows.combine(change.x[0]) - self._ridge * step
        correction, _ = regression.solve(np.zeros(rows.count), residual)
        square = self._ridge @ step**2 + regression.weights @ rows.scores(step) ** 2
        return float(np.sqrt(abs(correction @ residual) / square))


class ExactInteriorPoint(InteriorPoint):
    """For few columns. It follows the path to its end with no proximal term, so the columns' sizes do not matter."""

    handover = EPS

    def __init__(self, members: WorkingSet, clock: Clock) -> None:
        super().__init__(members, clock)
        self._ridge, self._is_single = self._penalised * 1.0, False
        # Slacks shrink a hundredfold in a step, but grow slowly. Along a thin direction, far rows need very large ones.
        self._point = self._point._replace(t=self._point.t / math.sqrt(EPS))

    def _regression(self, weights: Floats) -> Regression:
        return OrthogonalRegression(self._members.constraints, weights, self._ridge, self._clock)
