"""Dual coordinate descent, after Hsieh, Chang, Lin, Keerthi and Sundararajan, with the intercept kept free.

A sweep costs no more than a scan, so it is the quickest start. It finishes slowly, because it cannot follow the narrow
valleys that similar rows make. Dense rows then go to a solver that factorises. For sparse rows, which are too many for
that, conjugate gradients on the free rows follow each run of sweeps.

A heavy column, such as a timestamp beside word counts, would make all rows nearly parallel. It is shrunk to the size of
the intercept's column, and the penalty that this adds is made a proximal term about the last plane.
"""

import math

import numpy as np

from hyperrefine.engine import sweeps
from hyperrefine.engine.active_set import LARGEST_SPARSE_BASIS, ActiveSetSolver
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import Constraints
from hyperrefine.engine.heavy import heavy_columns
from hyperrefine.engine.ridge import is_crowded, is_factorised
from hyperrefine.engine.valley import Valley
from hyperrefine.engine.working_set import Dual, Outcome, WorkingSet
from hyperrefine.numerics.arithmetic import Floats, Indices, lowest
from hyperrefine.numerics.kernels import BUDGET, compiled

# In a sweep the intercept acts as a column whose square is this share of a typical row's.
INTERCEPT_SHARE = 0.1
# One call aims to divide the gap by this, in at most so many sweeps over the rows that it starts with.
GAIN = 1000.0
MOST_SWEEPS = 16
# The next solver takes over after this many calls in a row that do not divide the gap by as much.
SETBACKS = 3
# Rows that contradict each other have multipliers that climb together until one meets its cap. Where that would take
# more than this many sweeps, as many of the quickest to rise are solved for exactly.
CLIMBERS = 64
# The gap can grow during a climb, so a call that raises the sum of the multipliers by this factor is no setback.
CLIMB = 1.1


class CoordinateDescent:
    def __init__(self, clock: Clock, tol: float = 0.0) -> None:
        """It does no more in one call than a relative gap of `tol` needs."""
        self._clock, self._tol, self._calls, self._setbacks = clock, tol, 0, 0
        self._least_gap, self._total = math.inf, 0.0

    def improve(self, members: WorkingSet, accuracy: float) -> Outcome:
        self._clock.check()
        if not self._calls:
            self._prepare(members)
        self._calls += 1
        rows, costs, (cap, curvature) = self._rows, members.costs, members.dual
        before, scaled = members.scaled, members.scaled.copy()
        self._centre = (1 / self._units - self._units) * members.plane[self._heavy]
        w = self._balanced_plane(members)[: rows.width]
        b, imbalance = (float(vector[-1]) * rows.intercepts for vector in (members.plane, members.combination))
        square = float(w @ w - w[self._heavy] @ w[self._heavy])
        enough = self._tol / 3 * float(costs @ (scaled - curvature / 2 * scaled**2) - square / 2)
        goal, problem = max(self._gap / GAIN, enough), (*self._arrays, self._y, self._squares, costs, cap, curvature)
        # A small problem can afford more sweeps than a call's own overhead would take.
        budget = max(MOST_SWEEPS * len(self._live), BUDGET // 2**11 // (rows.row_entries + 2**5))
        b, imbalance, left = compiled(sweeps.sweep)(
            *problem, scaled, w, b, imbalance, self._penalty, self._live, goal, budget, self._calls
        )
        w[self._heavy] = (w[self._heavy] - self._centre) / self._units
        members.scaled, members.combination = scaled, np.append(w, [imbalance] * rows.intercepts)

        is_slow = (left > goal or self._setbacks > 0) and self._calls > 1
        if is_slow and self._is_steep:
            self._climb(members, np.sort(lowest((before - scaled) * self._squares, CLIMBERS)))
        # Rows that outnumber the columns cannot all lie on the margin, so only a squared hinge then has a valley floor.
        free = members.free()
        has_floor = len(free) < rows.width or (curvature > 0 and not is_factorised(rows, len(free)))
        if (has_valley := rows.is_sparse and has_floor and len(free) > 0) and is_slow:
            share = max(enough / (max(left, goal) or 1.0), 1 / GAIN)
            b = self._follow_valley(members, free, b, math.sqrt(share) if curvature else share)
        plane = self._balanced_plane(members)
        plane[self._heavy] *= self._units
        plane[rows.width :] = b
        members.set_plane(plane)

        if self._measure(members) <= accuracy:
            return Outcome.SOLVED
        total = float(costs @ members.scaled)
        if self._is_steep and total > CLIMB * self._total and not is_crowded(rows, len(free)):
            self._least_gap = math.inf
        self._setbacks = 0 if self._gap < self._least_gap / SETBACKS else self._setbacks + (1 if has_valley else 2)
        self._least_gap, self._total = min(self._least_gap, self._gap), max(self._total, total)
        # Where no other solver could factorise either, this one is the best there is, and keeps on for much longer.
        is_best = has_valley and len(free) > LARGEST_SPARSE_BASIS and not is_crowded(rows, len(free))
        is_spent = self._setbacks >= SETBACKS * (SETBACKS if is_best else 1) or self._clock.is_overworked
        return Outcome.STUCK if is_spent else Outcome.IMPROVED

    def _prepare(self, members: WorkingSet) -> None:
        rows = members.constraints
        self._heavy, sizes = heavy_columns(rows.matrix) if rows.is_sparse else (np.arange(0), np.ones(0))
        self._units = np.minimum(math.sqrt(INTERCEPT_SHARE / max(len(sizes), 1)) / sizes, 1.0)
        if len(self._heavy):
            factors = np.ones(rows.width)
            factors[self._heavy] = 1 / self._units
            rows = rows.rescaled(factors)
        self._rows, self._arrays = rows, rows.as_csr()
        pointers, _, entries = self._arrays
        self._squares, self._y = compiled(sweeps.row_squares)(pointers, entries), np.asarray(rows.y, np.float64)
        self._penalty = INTERCEPT_SHARE * float(self._squares.mean()) * rows.intercepts
        is_costly = members.dual != Dual() and float(members.costs @ self._squares) > CLIMBERS * len(members)
        self._is_steep = rows.is_sparse and is_costly
        self._measure(members)

    def _balanced_plane(self, members: WorkingSet) -> Floats:
        """The w of the members' multipliers in the shrunk columns' units, followed by Σa·y if there is an intercept."""
        plane = members.combination.copy()
        plane[self._heavy] = self._centre + self._units * plane[self._heavy]
        return plane

    def _measure(self, members: WorkingSet) -> float:
        """Estimate the duality gap, and choose the rows for the next sweeps. Returns the worst violation."""
        violations, (cap, curvature) = members.violations(), members.dual
        wrong = np.flatnonzero(violations > 0)
        sizes, imbalance = violations[wrong], abs(float(members.combination[-1])) * members.whole.intercepts
        if len(heavy := self._heavy):  # what is amiss in a heavy column counts as if that column were an intercept
            residuals = np.abs(members.combination[heavy] - members.plane[heavy]) * self._units
            imbalance += float(residuals.sum() / np.sqrt(self._squares.mean()))
        total = float(members.costs @ members.scaled)
        room = sizes / (2 * curvature) if curvature else min(cap / 2, float(members.scaled.max()) or 1.0)
        self._gap = float(members.costs[wrong] @ (room * sizes)) + imbalance
        self._live = np.flatnonzero(violations > -math.sqrt(sizes @ sizes / max(len(wrong), 1)))
        return max(float(sizes.max(initial=0.0)), imbalance / (total or 1.0))

    def _climb(self, members: WorkingSet, positions: Indices) -> None:
        """Conjugate gradients would follow these rows' flat valley so far that all other multipliers were lost."""
        part = WorkingSet(self._rows.select(positions), members.dual, members.costs[positions])
        part.scaled, before = members.scaled[positions], members.multipliers[positions]
        part.pull = self._balanced_plane(members) - part.whole.combine(before)
        radius = math.sqrt(float(self._squares.mean()))
        if ActiveSetSolver(self._clock, by_gram=True, radius=radius).improve(part, 1 / GAIN**2) is not Outcome.STUCK:
            self._move(members, part.whole, positions, part.scaled)

    def _follow_valley(self, members: WorkingSet, free: Indices, b: float, accuracy: float) -> float:
        """Conjugate gradients on the multipliers of the free rows. Returns the new intercept."""
        rows, costs, (cap, curvature) = self._rows.select(free), members.costs[free], members.dual
        penalty, plane = self._penalty, self._balanced_plane(members)
        plane[rows.width :] = b + penalty * plane[rows.width :]
        residual = 1 - rows.scores(plane) - curvature * members.scaled[free]
        # On a few rows a good preconditioner costs as much to make as it saves, unless they have proved slow.
        a, is_long = costs * members.scaled[free], len(free) > LARGEST_SPARSE_BASIS or self._setbacks > 0
        valley = Valley(rows, self._squares[free], curvature / costs, penalty, is_long=is_long)
        valley.follow(a, cap * costs, residual, accuracy, self._clock)
        self._move(members, rows, free, np.where(a < cap * costs, a / costs, cap))
        return b + penalty * float(members.combination[-1])

    def _move(self, members: WorkingSet, rows: Constraints, positions: Indices, scaled: Floats) -> None:
        """Give new multipliers to the members at these positions, which are `rows` in the shrunk columns' units."""
        change = rows.combine(members.costs[positions] * (scaled - members.scaled[positions]))
        change[self._heavy] /= self._units
        members.scaled, members.combination = members.scaled.copy(), members.combination + change
        members.scaled[positions] = scaled
