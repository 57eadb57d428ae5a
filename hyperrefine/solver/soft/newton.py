"""One round of the method of multipliers: minimise the augmented Lagrangian over a pool of rows.

A row's *share* is its multiplier over its cost c. With shortfalls r = 1 − y(w·x + b), last shares s and a
*sharpness* κ, its new share is clip(s + κ·r, 0, 1). The function to minimise has the gradient w − Σc·share·y·x,
so it is piecewise quadratic, and only the *free* rows, whose share is not clipped, have curvature.

The first step keeps the last round's free rows. It follows the path of solutions as κ grows, and near the
end it is all that a round needs.
"""

import itertools
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hyperrefine.arithmetic import Floats, Indices, Mask
from hyperrefine.rows import Rows
from hyperrefine.solver.linear import line_search
from hyperrefine.solver.records import Clock
from hyperrefine.solver.soft import ridge

# A round ends once the line search takes this much of a Newton step.
FULL_STEP = 0.8
# The first step ends it if it would move at most this share of the free rows to another piece.
FEW_CHANGES = 0.1
MOST_STEPS = 40
# The curvature is estimated from a sample when the free rows outnumber both of these.
SAMPLE_PER_FEATURE = 3
SAMPLE_ENTRIES = 2**18


@dataclass(frozen=True)
class Pool:
    """The rows that a round works on. All others keep their share, so they add a constant to the gradient."""

    rows: Rows
    y: Floats
    costs: Floats
    cap: float  # the greatest share: 1, or infinity for the hard margin
    pull: Floats  # the others' Σa·y·x
    tilt: float | None  # their Σa·y; None without an intercept

    def combination(self, shares: Floats) -> Floats:
        """Σa·y·x over all rows."""
        return self.pull + self.sum_of(shares)

    def sum_of(self, shares: Floats) -> Floats:
        used = np.flatnonzero(shares != 0)
        if 6 * len(used) > len(shares) or len(used) * self.rows.row_entries > ridge.GATHERED_ENTRIES:
            return self.rows.weighted_sum(shares * self.costs * self.y)
        return (shares[used] * self.costs[used] * self.y[used]) @ self.rows.take(used)


class Point(NamedTuple):
    """A hyperplane and multipliers. The vectors by row are for a pool or for all rows."""

    w: Floats
    b: float
    shortfalls: Floats
    shares: Floats
    combination: Floats  # Σa·y·x


class Effort(NamedTuple):
    steps: int
    changes: int  # rows that the last full step would move to another piece
    free: int


class Round:
    def __init__(self, pool: Pool, start: Point, sharpness: float, accuracy: float, clock: Clock) -> None:
        self._pool, self._sharpness, self._accuracy, self._clock = pool, sharpness, accuracy, clock
        self._w, self._b, self._shortfalls, self._last, self._combination = start
        self._base = self._last  # the shares that `_combination` is of
        d = len(self._w)
        self._sample = math.inf if pool.rows.is_sparse else max(SAMPLE_PER_FEATURE * d, SAMPLE_ENTRIES // d)

    def run(self) -> tuple[Point, Effort]:
        pool = self._pool
        is_free, is_bound = self._pieces(self._last)
        following = bool(is_free.any())
        for steps in itertools.count(1):
            self._clock.check()
            raw = self._last + self._sharpness * self._shortfalls
            if not following:
                is_free, is_bound = self._pieces(raw)
            free = np.flatnonzero(is_free)
            dw, db = self._direction(free, is_free, is_bound)
            fall = pool.rows.dot(dw)
            fall += db
            fall *= pool.y
            now_free, now_bound = self._pieces(raw - self._sharpness * fall)
            changes = int(np.count_nonzero((now_free != is_free) | (now_bound != is_bound)))
            is_exact = not changes and 0 < len(free) <= self._sample
            length = 1.0 if is_exact else self._search(raw, fall, dw, db)
            self._w, self._b = self._w + length * dw, self._b + length * db
            self._shortfalls = self._shortfalls - length * fall
            if (length > FULL_STEP and (not following or changes <= FEW_CHANGES * len(free))) or steps == MOST_STEPS:
                break
            if len(free) > self._sample and length < 0.3 and not following:
                self._sample *= 4  # it missed some direction
            elif not length > 0 and not following:
                break
            following = False
        shares = np.clip(self._last + self._sharpness * self._shortfalls, 0.0, pool.cap)
        point = Point(self._w, self._b, self._shortfalls, shares, pool.combination(shares))
        return point, Effort(steps, changes, len(free))

    def _pieces(self, raw: Floats) -> tuple[Mask, Mask]:
        """Which rows are free, and which are at their bound."""
        is_bound = raw >= self._pool.cap
        return (raw > 0) & ~is_bound, is_bound

    def _direction(self, free: Indices, is_free: Mask, is_bound: Mask) -> tuple[Floats, float]:
        """The Newton step if every row stayed on its piece."""
        pool, sharpness = self._pool, self._sharpness
        base = np.where(is_free, self._last, is_bound)
        targets, weight, padding = self._shortfalls[free] * pool.y[free], sharpness, 0.0
        if len(free) > self._sample:  # the gradient is still that of all rows
            base[free] += sharpness * self._shortfalls[free]
            chosen = free[(np.arange(self._sample) * (len(free) / self._sample)).astype(np.intp)]
            weight *= pool.costs[free].sum() / pool.costs[chosen].sum()
            free, targets = chosen, np.zeros(len(chosen))
            padding = 0.2 * (len(self._w) / len(chosen)) ** 2
        elif not len(free):  # the row nearest to being free lends the intercept some curvature
            free, targets = np.abs(self._shortfalls).argmin(0, keepdims=True), np.zeros(1)
            weight *= pool.tilt is not None
        self._combination = self._combination + pool.sum_of(base - self._base)
        self._base = base
        tilt = None if pool.tilt is None else pool.tilt + float((base * pool.y) @ pool.costs)
        pull, weights = self._combination - self._w, weight * pool.costs[free]
        return ridge.solve(ridge.System(pool.rows, free, weights, targets, pull, tilt, self._accuracy, padding))

    def _search(self, raw: Floats, fall: Floats, dw: Floats, db: float) -> float:
        pool, sharpness = self._pool, self._sharpness
        slope = float((self._w - pool.pull) @ dw) - (pool.tilt or 0.0) * db
        return line_search(raw, sharpness * fall, sharpness * slope, sharpness * float(dw @ dw), pool.costs, pool.cap)
