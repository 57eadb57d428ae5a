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

from hyperrefine.engine.clock import Clock
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask
from hyperrefine.numerics.linear import line_search
from hyperrefine.rows import Rows
from hyperrefine.solver.soft import ridge

# A round ends once the line search takes this much of a Newton step.
FULL_STEP = 0.6
# The first step ends it if it would move at most this share of the free rows to another piece.
FEW_CHANGES = 0.1
MOST_STEPS = 40
# With a tether, a step that is under this share of the round's whole effect on the shares is put down to rounding.
NOISE = 1e-3
# Σa·y under this share of Σa is zero.
LEVEL = 1e-14
# The curvature is estimated from a sample when the free rows outnumber both of these.
SAMPLE_PER_FEATURE = 2
SAMPLE_ENTRIES = 2**18
# A sample understates the curvature in some directions, so the ridge grows by this times (features / rows)².
SAMPLE_PADDING = 0.5


@dataclass(frozen=True)
class Pool:
    """The rows that a round works on. All others keep their share, so they add a constant to the gradient."""

    rows: Rows
    y: Floats
    costs: Floats
    cap: float  # the greatest share: 1, or infinity for the hard margin
    pull: Floats  # the others' Σa·y·x
    tilt: float | None  # their Σa·y; None without an intercept

    def sum_of(self, shares: Floats) -> Floats:
        """Σa·y·x over the pool."""
        used = np.flatnonzero(shares != 0)
        if (3 if self.rows.is_sparse else 6) * len(used) > len(shares) or len(
            used
        ) * self.rows.row_entries > ridge.GATHERED_ENTRIES:
            return self.rows.weighted_sum(shares * self.costs * self.y)
        return (shares[used] * self.costs[used] * self.y[used]) @ self.rows.take(used)


class Point(NamedTuple):
    """A hyperplane and multipliers. The vectors by row are for a pool or for all rows."""

    w: Floats
    b: float
    shortfalls: Floats
    shares: Floats
    combination: Floats  # Σa·y·x


class Terms(NamedTuple):
    sharpness: float
    accuracy: float  # of an inexact linear solve
    tether: Floats | None  # adds ½Σ tether·(w − the round's first w)², so that rounding cannot blow w about
    is_strict: bool  # the round ends only once no row changes its piece


class Effort(NamedTuple):
    steps: int
    changes: int  # rows that the last full step would move to another piece
    free: int


class Round:
    def __init__(self, pool: Pool, start: Point, terms: Terms, clock: Clock) -> None:
        self._pool, self._terms, self._clock, self._first_w = pool, terms, clock, start.w
        self._w, self._b, self._shortfalls, self._last, self._combination = start
        self._base = self._last  # the shares that `_combination` is of
        d = len(self._w)
        self._sample = math.inf if pool.rows.is_sparse else max(SAMPLE_PER_FEATURE * d, SAMPLE_ENTRIES // d)

    def run(self) -> tuple[Point, Effort]:
        pool, sharpness = self._pool, self._terms.sharpness
        is_free, is_bound = self._pieces(self._last)
        following = bool(is_free.any())
        for steps in itertools.count(1):
            self._clock.check()
            raw = self._last + sharpness * self._shortfalls
            if not following:
                is_free, is_bound = self._pieces(raw)
            free = np.flatnonzero(is_free)
            dw, db = self._direction(free, is_free, is_bound)
            fall = pool.rows.dot(dw)
            fall += db
            fall *= pool.y
            drop = sharpness * fall
            now_free, now_bound = self._pieces(raw - drop)
            changes = int(np.count_nonzero((now_free != is_free) | (now_bound != is_bound)))
            is_newton = len(free) > 0 or not db
            is_exact = not changes and is_newton and len(free) <= self._sample
            length = 1.0 if is_exact else self._search(raw, drop, dw, db)
            self._w, self._b = self._w + length * dw, self._b + length * db
            self._shortfalls = self._shortfalls - length * fall

            allowed = 0 if self._terms.is_strict else FEW_CHANGES * len(free) if following else math.inf
            if (is_newton and length > FULL_STEP and changes <= allowed) or steps == MOST_STEPS:
                break
            if not following and (not length > 0 or self._is_noise(raw, drop)):
                break
            if not following and len(free) > self._sample and length < 0.3:
                self._sample *= 4  # it missed some direction
            following = False
        shares = np.clip(self._last + sharpness * self._shortfalls, 0.0, pool.cap)
        self._rebase(shares)
        return Point(self._w, self._b, self._shortfalls, shares, self._combination), Effort(steps, changes, len(free))

    def _is_noise(self, raw: Floats, drop: Floats) -> bool:
        """Whether a step is nothing beside what the round has done to the shares."""
        if self._terms.tether is None:
            return False
        moved = np.abs(np.clip(raw, 0.0, self._pool.cap) - self._last).max()
        return bool(np.abs(drop).max() < NOISE * moved)

    def _rebase(self, shares: Floats) -> None:
        # Adding only the change keeps the rounding of a large sum the same from step to step.
        self._combination = self._combination + self._pool.sum_of(shares - self._base)
        self._base = shares

    def _pieces(self, raw: Floats) -> tuple[Mask, Mask]:
        """Which rows are free, and which are at their bound."""
        is_bound = raw >= self._pool.cap
        return (raw > 0) & ~is_bound, is_bound

    def _direction(self, free: Indices, is_free: Mask, is_bound: Mask) -> tuple[Floats, float]:
        """The Newton step if every row stayed on its piece."""
        pool, (sharpness, accuracy, tether, _) = self._pool, self._terms
        base = np.where(is_free, self._last, is_bound)
        targets, weight, padding = self._shortfalls[free] * pool.y[free], sharpness, 0.0
        if len(free) > self._sample:  # the gradient is still that of all rows
            base[free] += sharpness * self._shortfalls[free]
            chosen = free[(np.arange(self._sample) * (len(free) / self._sample)).astype(np.intp)]
            weight *= pool.costs[free].sum() / pool.costs[chosen].sum()
            free, targets = chosen, np.zeros(len(chosen))
            padding = SAMPLE_PADDING * (len(self._w) / len(chosen)) ** 2
        self._rebase(base)
        tilt = None if pool.tilt is None else pool.tilt + float((base * pool.y) @ pool.costs)
        pull, diagonal = self._combination - self._restoring(), None if tether is None else 1 + tether
        if len(free):
            weights = weight * pool.costs[free]
            return ridge.solve(ridge.System(pool.rows, free, weights, targets, pull, tilt, diagonal, accuracy, padding))
        if tilt and abs(tilt) > LEVEL * float(
            base @ pool.costs
        ):  # b has no curvature, so it slides until a row is free
            return np.zeros(len(pull)), math.copysign(float(np.abs(self._shortfalls).min()) + 1 / sharpness, tilt)
        return pull if diagonal is None else pull / diagonal, 0.0

    def _restoring(self) -> Floats:
        """The gradient of the terms that involve no row."""
        tether = self._terms.tether
        return self._w if tether is None else self._w + tether * (self._w - self._first_w)

    def _search(self, raw: Floats, drop: Floats, dw: Floats, db: float) -> float:
        pool, (sharpness, _, tether, _) = self._pool, self._terms
        slope = float((self._restoring() - pool.pull) @ dw) - (pool.tilt or 0.0) * db
        curvature = float(dw @ dw if tether is None else (1 + tether) @ dw**2)
        return line_search(raw, drop, sharpness * slope, sharpness * curvature, pool.costs, pool.cap)
