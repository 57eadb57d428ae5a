"""Dual coordinate descent, after Hsieh, Chang, Lin, Keerthi and Sundararajan, with the intercept kept free.

A sweep costs no more than a scan, so it is the quickest start. It finishes slowly, because it cannot follow the narrow
valleys that similar rows make. Dense rows then go to a solver that factorises. For sparse rows, which are too many for
that, conjugate gradients on the free rows follow each run of sweeps.
"""

import math

import numpy as np

from hyperrefine.engine import sweeps
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.ridge import is_factorised
from hyperrefine.engine.working_set import Outcome, WorkingSet
from hyperrefine.numerics.arithmetic import Indices
from hyperrefine.numerics.kernels import BUDGET, compiled

# In a sweep the intercept acts as a column whose square is this share of a typical row's.
INTERCEPT_SHARE = 0.1
# One call aims to divide the gap by this, in at most so many sweeps over the rows that it starts with.
GAIN = 1000.0
MOST_SWEEPS = 16
# The next solver takes over after this many calls in a row that do not divide the gap by as much.
SETBACKS = 3


class CoordinateDescent:
    def __init__(self, clock: Clock, tol: float = 0.0) -> None:
        """It does no more in one call than a relative gap of `tol` needs."""
        self._clock, self._tol, self._calls, self._setbacks = clock, tol, 0, 0
        self._least_gap = math.inf

    def improve(self, members: WorkingSet, accuracy: float) -> Outcome:
        self._clock.check()
        rows, costs, (cap, curvature) = members.constraints, members.costs, members.dual
        if not self._calls:
            self._arrays = pointers, _, entries = rows.as_csr()
            self._squares, self._y = compiled(sweeps.row_squares)(pointers, entries), np.asarray(rows.y, np.float64)
            self._penalty = INTERCEPT_SHARE * float(self._squares.mean()) * rows.intercepts
            self._measure(members)
        self._calls += 1
        scaled, w = members.scaled.copy(), members.combination[: rows.width].copy()
        b, imbalance = (float(vector[-1]) * rows.intercepts for vector in (members.plane, members.combination))
        enough = self._tol / 3 * float(costs @ (scaled - curvature / 2 * scaled**2) - w @ w / 2)
        goal, problem = max(self._gap / GAIN, enough), (*self._arrays, self._y, self._squares, costs, cap, curvature)
        # A small problem can afford more sweeps than a call's own overhead would take.
        budget = max(MOST_SWEEPS * len(self._live), BUDGET // 2**11 // (rows.row_entries + 2**5))
        b, imbalance, left = compiled(sweeps.sweep)(
            *problem, scaled, w, b, imbalance, self._penalty, self._live, goal, budget, self._calls
        )
        members.scaled, members.combination = scaled, np.append(w, [imbalance] * rows.intercepts)

        # Rows that outnumber the columns cannot all lie on the margin, so only a squared hinge then has a valley floor.
        free = np.flatnonzero((scaled > 0) & (scaled < cap))
        has_floor = len(free) < rows.width or (curvature > 0 and not is_factorised(rows, len(free)))
        if (has_valley := rows.is_sparse and has_floor and len(free) > 0) and left > goal and self._calls > 1:
            share = max(enough / left, 1 / GAIN)
            b = self._follow_valley(members, free, b, math.sqrt(share) if curvature else share)
        members.set_plane(np.append(members.combination[: rows.width], [b] * rows.intercepts))

        if self._measure(members) <= accuracy:
            return Outcome.SOLVED
        self._setbacks = 0 if self._gap < self._least_gap / SETBACKS else self._setbacks + (1 if has_valley else 2)
        self._least_gap = min(self._least_gap, self._gap)
        return Outcome.IMPROVED if self._setbacks < SETBACKS else Outcome.STUCK

    def _measure(self, members: WorkingSet) -> float:
        """Estimate the duality gap, and choose the rows for the next sweeps. Returns the worst violation."""
        violations, (cap, curvature) = members.violations(), members.dual
        wrong = np.flatnonzero(violations > 0)
        sizes, imbalance = violations[wrong], abs(float(members.combination[-1])) * members.whole.intercepts
        total = float(members.costs @ members.scaled)
        room = sizes / (2 * curvature) if curvature else min(cap / 2, float(members.scaled.max()) or 1.0)
        self._gap = float(members.costs[wrong] @ (room * sizes)) + imbalance
        self._live = np.flatnonzero(violations > -math.sqrt(sizes @ sizes / max(len(wrong), 1)))
        return max(float(sizes.max(initial=0.0)), imbalance / (total or 1.0))

    def _follow_valley(self, members: WorkingSet, free: Indices, b: float, accuracy: float) -> float:
        """Conjugate gradients on the multipliers of the free rows. Returns the new intercept."""
        rows, costs, (cap, curvature) = members.constraints.select(free), members.costs[free], members.dual
        penalty, plane = self._penalty, members.combination.copy()
        plane[rows.width :] = b + penalty * plane[rows.width :]
        residual = 1 - rows.scores(plane) - curvature * members.scaled[free]
        narrow, a = rows.narrowed(), costs * members.scaled[free]
        budget = min(len(free), BUDGET // (2 * narrow.matrix.nnz + 1) + 1)
        system = (
            *narrow.as_csr(),
            narrow.width,
            rows.y,
            self._squares[free] + self._penalty,
            curvature / costs,
            penalty,
        )
        compiled(sweeps.conjugate_gradients)(*system, a, cap * costs, residual, accuracy, budget)
        scaled, change = members.scaled.copy(), a - costs * members.scaled[free]
        scaled[free] = np.where(a < cap * costs, a / costs, cap)
        members.scaled, members.combination = scaled, members.combination + rows.combine(change)
        return b + penalty * float(members.combination[-1])
