"""The method of multipliers over all rows.

1. Pool the rows that are free or near the margin. The others keep their multipliers, at zero or at the bound.
2. Run one round of Newton steps on the pool.
3. Scan all rows. If more than a few outside the pool have crossed the margin, widen it and go back to 2.
4. Keep the new multipliers, and raise the sharpness by as much as the round was easy.

With costs of 1 and no cap on the shares, it solves the hard margin.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.margins.soft.certificate import scan_shortfalls
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, Mask, norm
from hyperrefine.numerics.linear import line_search
from hyperrefine.rows import Rows, ends
from hyperrefine.rows.dense import DenseRows
from hyperrefine.rows.sparse import SparseRows
from hyperrefine.solver.soft.newton import Effort, Point, Pool, Round, Terms
from hyperrefine.solver.soft.schedule import Schedule

# A pool is worth its copy when it has under this share of the rows worked on until then.
SHRINKAGE = 0.4
POOLED_ENTRIES = (2**16, 2**24)  # the least that is worth shrinking, and the most that is copied
# The pool holds the rows within this many times the last round's typical change in a score.
REACH = 3.0
LEAST_REACH = 1e-9
# A round stands if the rows outside the pool that crossed the margin are at most this share of the free rows.
FEW_STRAYS = 0.05
# Rounding may move a score by this share of its size.
QUIET = 1e-5
# Gaps below this are rounding.
CLOSED = 1e-15


class Iterate(NamedTuple):
    w: Floats
    b: float
    shortfalls: Floats
    shares: Floats
    objective: float
    dual_objective: float
    active: int
    settled: bool  # the method holds this to be the answer


class Rounds:
    def __init__(
        self, rows: Rows, y: Floats, costs: Floats, clock: Clock, *, cap: float = 1.0, intercept: bool
    ) -> None:
        self._rows, self._y, self._costs, self._clock = rows, y, costs, clock
        n, d = rows.shape
        self._whole = self._pool = Pool(rows, y, costs, cap, np.zeros(d), 0.0 if intercept else None)
        self._members = np.arange(0)
        self._point = Point(np.zeros(d), 0.0, np.ones(n), np.zeros(n), np.zeros(d))
        self._spread, self._total_cost = _spread(rows, centred=intercept), float(costs.sum())
        self._schedule = Schedule(stiffness=self._total_cost / n * self._spread)

    def iterate(self) -> Iterate:
        return Iterate(*self._point[:4], *self._objectives(self._point), len(self._pool.y), settled=False)

    def start_from(self, w: Floats, b: float, shares: Floats | None) -> None:
        """Take up a hyperplane at its best scale, and its shares if they fit it."""
        whole, sharpness = self._whole, self._schedule.sharpness
        scores = self._y * (self._rows.dot(w) + b)
        if shares is not None:
            point = Point(w, b, 1 - scores, shares, whole.sum_of(shares))
            objective, dual = self._objectives(point)
            if objective - dual < 0.2 * objective:
                self._point = point
                self._schedule.warm(float(shares.max()))
                return
        size = float(np.abs(scores).mean())
        if 0 < size < math.inf:
            w, b, scores = w / size, b / size, scores / size
            raw = np.full(len(scores), sharpness)
            t = line_search(raw, sharpness * scores, 0.0, sharpness * float(w @ w), whole.costs, whole.cap)
            self._point = self._point._replace(w=t * w, b=t * b, shortfalls=1 - t * scores)

    def __iter__(self) -> Iterator[Iterate]:
        schedule, reach = self._schedule, math.inf
        while not schedule.is_over:
            before = self._point.shortfalls
            terms = Terms(schedule.sharpness, schedule.accuracy, self._tether(), schedule.is_strict)
            while (outcome := self._round(reach, terms)) is None:
                reach *= 4
                self._pool = self._whole
            self._point, effort, strays = outcome
            iterate = self.iterate()
            if not math.isfinite(difference := iterate.objective - iterate.dual_objective):
                return
            gap, is_stable = max(difference, 0.0) / iterate.objective, not effort.changes and not strays
            yield iterate._replace(settled=gap <= CLOSED or (is_stable and self._is_on_margin()))

            reach = REACH * norm(iterate.shortfalls - before) / math.sqrt(len(before)) + LEAST_REACH
            total, greatest = float(iterate.shares @ self._costs), float(iterate.shares.max())
            schedule.advance(effort, gap, total, greatest, is_stable=is_stable)
            if strays:
                self._pool = self._whole

    @property
    def _is_pooled(self) -> bool:
        return self._pool is not self._whole

    def _round(self, reach: float, terms: Terms) -> tuple[Point, Effort, int] | None:
        """The next point, what it took and how many rows strayed; or None if too many did."""
        point = self._point
        self._shrink(reach)
        if not self._is_pooled:
            return *Round(self._whole, point, terms, self._clock).run(), 0
        members = self._members
        local = point._replace(shortfalls=point.shortfalls[members], shares=point.shares[members])
        local, effort = Round(self._pool, local, terms, self._clock).run()
        shortfalls = scan_shortfalls(self._rows, self._y, local.w, local.b)
        shares = point.shares.copy()
        # The pool's own shortfalls are smoother: rounding moved them only by a share of each step.
        shortfalls[members], shares[members] = local.shortfalls, local.shares
        is_stray = self._is_misplaced(shortfalls, shares)
        is_stray[members] = False
        strays = int(np.count_nonzero(is_stray))
        if strays > FEW_STRAYS * effort.free or not math.isfinite(local.b):
            return None
        return local._replace(shortfalls=shortfalls, shares=shares), effort, strays

    def _tether(self) -> Floats | None:
        """Σa·y·x is rounded by about ε·Σa·|x|, and where no free row holds w, it follows that noise."""
        w, _, shortfalls, shares, _ = self._point
        total = float(self._costs @ shares)
        total += self._schedule.sharpness * float(self._costs @ np.maximum(shortfalls, 0.0))
        noise = EPS * min(total, self._whole.cap * self._total_cost) / QUIET
        if noise * self._spread < 1:
            return None
        return noise * self._columns**2 / max(float(np.abs(w) @ self._columns), 1.0)

    @cached_property
    def _columns(self) -> Floats:
        """The size of each column's entries."""
        evenly = np.full(len(self._y), 1 / len(self._y))
        return self._rows.deviations(evenly, self._rows.weighted_sum(evenly) * (self._whole.tilt is not None))

    def _is_misplaced(self, shortfalls: Floats, shares: Floats) -> Mask:
        """The rows whose share would change in a round that left the hyperplane where it is."""
        is_short = shortfalls > 0
        return (is_short & (shares < self._whole.cap)) | (~is_short & (shares > 0))

    def _shrink(self, reach: float) -> None:
        whole, (_, _, shortfalls, shares, combination) = self._whole, self._point
        least, most = POOLED_ENTRIES
        if len(self._pool.y) * self._rows.row_entries < least or reach == math.inf:
            return
        members = np.flatnonzero((np.abs(shortfalls) < reach) | self._is_misplaced(shortfalls, shares))
        too_large = len(members) * self._rows.row_entries > most and not self._rows.is_sparse
        if too_large or not 0 < len(members) < SHRINKAGE * len(self._pool.y):
            return
        rows, y, costs = _copy(self._rows, members), self._y[members], self._costs[members]
        signed = shares * self._costs * self._y
        pull = combination - rows.weighted_sum(signed[members])
        signed[members] = 0.0
        tilt = None if whole.tilt is None else float(signed.sum())
        self._pool, self._members = Pool(rows, y, costs, whole.cap, pull, tilt), members

    def _objectives(self, point: Point) -> tuple[float, float]:
        """Estimates of both. Scaling all multipliers down by the imbalance stands in for removing it."""
        w, _, shortfalls, shares, combination = point
        a = shares * self._costs
        total, square = float(a.sum()), float(w @ w)
        imbalance = abs(float(a @ self._y)) if self._whole.tilt is not None else 0.0
        if self._whole.cap < math.inf:
            objective = square / 2 + float(self._costs @ np.maximum(shortfalls, 0.0))
        else:  # what it would be if w were stretched to make up the worst shortfall
            objective = square / 2 + total * max(float(shortfalls.max()), 0.0)
        distance = w - combination
        difference = objective - square / 2 - float(a @ shortfalls) + float(distance @ distance) / 2
        if imbalance > 1e3 * EPS * total:
            difference += imbalance / total * objective
        return objective, objective - difference

    def _is_on_margin(self) -> bool:
        """Whether the free rows score 1, beside how much the scores vary."""
        _, b, shortfalls, shares, _ = self._point
        off = np.abs(shortfalls[(shares > 0) & (shares < self._whole.cap)]).max(initial=0.0)
        variation = min(float(np.ptp((1 - shortfalls) * self._y)), 1.0)
        return bool(off <= 1e-11 * variation + 4 * EPS * (1 + abs(b)))


def _copy(rows: Rows, indices: Indices) -> Rows:
    return SparseRows(rows.take(indices)) if rows.is_sparse else DenseRows(rows.take(indices))


def _spread(rows: Rows, *, centred: bool) -> float:
    """The mean squared distance of a few rows from their mean, or from the origin."""
    points = rows.take(ends(rows.shape[0]))
    mean = points.mean(axis=0) * centred
    return max(float((points * points).sum() / points.shape[0] - mean @ mean), 0.0)
