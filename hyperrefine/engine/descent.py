"""Dual coordinate descent, after Hsieh, Chang, Lin, Keerthi and Sundararajan, with the intercept kept free.

A sweep costs no more than a scan, so it is the quickest start. It finishes slowly, because it cannot follow the narrow
valleys that similar rows make.
"""

import math

import numpy as np

from hyperrefine.engine import sweeps
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.working_set import Outcome, WorkingSet
from hyperrefine.numerics.kernels import compiled

# The intercept acts as a column whose square is this share of a typical row's.
INTERCEPT_SHARE = 0.1
# One call aims to divide the gap by this, with the work of at most so many sweeps over all rows.
GAIN = 100.0
MOST_SWEEPS = 8


class CoordinateDescent:
    def __init__(self, clock: Clock, tol: float = 0.0) -> None:
        self._clock, self._tol, self._calls, self._gap = clock, tol, 0, math.inf

    def improve(self, members: WorkingSet, accuracy: float) -> Outcome:
        self._clock.check()
        rows, (cap, curvature) = members.constraints, members.dual
        if not self._calls:
            self._arrays = pointers, _, entries = rows.as_csr()
            self._squares, self._y = compiled(sweeps.row_squares)(pointers, entries), rows.y.astype(np.float64)
        self._calls += 1
        scaled, w, violations = members.scaled.copy(), members.combination[: rows.width].copy(), members.violations()
        wrong = violations[violations > 0]
        reach = 3 * math.sqrt(wrong @ wrong / max(len(wrong), 1))
        live = np.flatnonzero((violations > 0) | (np.abs(members.shortfalls - curvature * scaled) <= reach))
        dual = float(members.costs @ (scaled - curvature / 2 * scaled**2) - w @ w / 2)
        goal = max(min(self._gap, float(members.costs.sum())) / GAIN, 0.3 * self._tol * dual)
        penalty = INTERCEPT_SHARE * float(self._squares.mean()) * rows.intercepts
        b, imbalance = (float(vector[-1]) * rows.intercepts for vector in (members.plane, members.combination))
        problem = (*self._arrays, self._y, self._squares, members.costs, cap, curvature)
        b, imbalance, gap = compiled(sweeps.sweep)(
            *problem, scaled, w, b, imbalance, penalty, live, goal, MOST_SWEEPS * rows.count, self._calls
        )
        members.scaled, members.combination = scaled, np.append(w, [imbalance] * rows.intercepts)
        members.set_plane(np.append(w, [b] * rows.intercepts))
        is_slow, self._gap = gap > max(goal, self._gap / 3), gap
        return Outcome.STUCK if is_slow else Outcome.IMPROVED
