"""The fast local solver: Newton steps on a penalty, then block pivoting to the exact optimum.

With shortfalls r = 1 − y(w·x + b), the penalised problem is

    minimise ½‖w‖² + ½σ‖max(r, 0)‖²,

whose multipliers are a = σ·max(r, 0). It is piecewise quadratic, so a Newton step is one linear system on
the free rows (r > 0) and a line search. The *softness* Σa·r / Σa tells how far the solution is from the
hard margin. As σ grows it falls to 0 if the rows are separable, and rises to 1 if they overlap.

Early iterations need only a soft solution. At the end, pivoting holds the free rows at r = 0 exactly and
exchanges those whose multiplier or shortfall has the wrong sign. It is quick from a good guess and may
wander from a poor one, so each failure hardens the penalty for a better guess.

Gram matrices square the condition number. This solver gives up where that matters, and the block method
turns to the active-set solver.
"""

import itertools

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask, lowest, norm
from hyperrefine.numerics.linear import line_search
from hyperrefine.solver.hard.systems import solve_on_features, solve_on_rows
from hyperrefine.solver.hard.witness import find_witness
from hyperrefine.solver.hard.working_set import WorkingSet, block_size
from hyperrefine.solver.records import Bound, Local

# The first σ, and the last that a Gram matrix can resolve, times the rows' mean squared norm.
FIRST_PENALTY = 10.0
LAST_PENALTY = 1e13
# Between scans σ grows toward this softness, by at most this factor, and less after a solve that was hard.
SOFTNESS = 0.15
MOST_GROWTH = 4.0
EASY_STEPS = 3
# Above this softness the multipliers are close enough to a witness of overlap to try for one.
OVERLAP_SOFTNESS = 0.9
# A soft solve ends once a step would change at most this share of the free rows.
LOOSE = 0.15
MOST_NEWTON_STEPS = 50
# Pivoting is tried once a scan finds fewer violators than this share of the supports.
FEW_VIOLATORS = 0.3
# If that fails it waits for this share, and σ then grows by this factor for as long as the softness is in this range.
HARDLY_ANY_VIOLATORS = 0.02
HARDENING = 5.0
PIVOT_SOFTNESS = (1e-6, 0.1)
# Above this many supports, the active-set solver is quicker than hardening a second time.
MANY_SUPPORTS = 200
# Rows beyond the number of features that pivoting will try to hold on the margin.
MOST_TIES = 128
# Keeps a pivot's matrix regular when rows repeat; relative to the rows' mean squared norm.
PIVOT_RIDGE = 1e-14
# A member may be dropped once it is no support and scores above this.
DROP_SCORE = 1.05


class NewtonSolver:
    def __init__(self, members: WorkingSet, clock: Clock, slack: float) -> None:
        self.members = members
        self._clock = clock
        self._slack = slack
        self._spread = float(np.vdot(members.z, members.z)) / len(members) or 1.0
        self._sigma = FIRST_PENALTY / self._spread
        if len(members) == len(members.problem.y):  # no rows are to come, so there is less need to start soft
            self._sigma *= 3
        self._w, self._b = np.zeros(members.z.shape[1]), 0.0  # the last soft solution
        self._multipliers = np.zeros(len(members))
        self._shortfall = np.ones(len(members))  # under the last solution, soft or exact
        self._violators = len(members.problem.y)
        self._few = FEW_VIOLATORS
        self._hardened = False

    def resume(self, bound: Bound, normal: Floats | None) -> Local | None:
        """Take up the solution that these multipliers of the members describe, unless its margin is too thin.

        Its direction is the `normal`, if that fits them, and else their own.
        """
        members, weights = self.members, bound.multipliers
        if not bound.value > members.unit * LAST_PENALTY**-0.5:
            return None
        own = weights @ members.z
        for direction in (own,) if normal is None else (normal, own):
            # At a solution the supports score 1 − a/σ, so a regression on the multipliers gives the scale.
            terms = np.column_stack([np.ones(len(weights)), members.y, weights * (len(weights) > 3)])
            heights = members.z @ direction
            level, offset, _ = fit = np.linalg.lstsq(terms, heights)[0]
            if level > 0 and norm(terms @ fit - heights) < LOOSE * level * len(weights) ** 0.5:
                break
        level = min(max(level, mean := float(weights @ heights) / 2), 2 * mean)
        if not level > 0:
            return None
        w, b, softness = direction / level, -offset / level, 1 - mean / level
        self._multipliers = weights * (float(w @ w) * level / mean / 2)
        self._shortfall = 1 - members.scores(w, b)
        # The next soft solve is no harder than usual.
        shrink = min((1 - SOFTNESS) / (1 - softness), 1.0)
        self._w, self._b = shrink * w, shrink * b
        self._sigma = shrink * float(self._multipliers @ weights) / 2 / max(softness, SOFTNESS)
        return members.local(w, b, self._multipliers, exact=False)

    def solve(self, *, may_overlap: bool) -> Local | None:
        """A better solution of the working set, a witness of its overlap, or None for giving up."""
        try:
            supports = np.count_nonzero(self._multipliers)
            if self._violators <= self._few * supports:
                if local := self._pivot((self._multipliers > 0) | (self._shortfall > 0)):
                    return local
                self._few = HARDLY_ANY_VIOLATORS
            if self._hardened and supports > MANY_SUPPORTS:
                return None
            if self._violators <= HARDLY_ANY_VIOLATORS * supports:
                self._hardened = True
                return self._harden(may_overlap)
            return self._soften(may_overlap)
        except np.linalg.LinAlgError:
            return None

    def admit(self, newcomers: Indices, scores: Floats, violators: int) -> None:
        """Add rows, given the last solution's score of every row and how many outsiders it violates."""
        members, supports = self.members, int(np.count_nonzero(self._multipliers))
        self._violators = violators
        # Near the rank, the rows that have just left the supports are soon needed again.
        spare = int(2 * supports * min(supports / members.z.shape[1], 1.0) ** 2)
        if violators > self._few * supports and len(members) > supports + spare:
            kept = (self._multipliers > 0) | (self._shortfall > 1 - DROP_SCORE)
            kept[lowest(-self._shortfall, supports + spare)] = True
            order = members.keep(kept)
            self._multipliers, self._shortfall = self._multipliers[order], self._shortfall[order]
        members.add(newcomers)
        self._multipliers = np.concatenate([self._multipliers, np.zeros(len(newcomers))])
        self._shortfall = np.concatenate([self._shortfall, 1 - scores[newcomers]])

    def _soften(self, may_overlap: bool) -> Local | None:
        """Solve the penalised problem roughly, and choose the next σ."""
        while self._sigma * self._spread < LAST_PENALTY:
            self._w, self._b, softness, steps = self._descend(self._w, self._b, self._sigma, LOOSE)
            if may_overlap and softness > OVERLAP_SOFTNESS and (witness := self._witness()):
                return witness
            supports = int(np.count_nonzero(self._multipliers))
            if supports > 2 * len(self._w) + block_size(self.members.problem, 0):
                self._sigma *= HARDENING  # so soft a solution would draw in most of the data
                continue
            # For a fixed set of supports the odds of the softness fall in proportion to σ.
            excess = softness / max(1 - softness, 1e-9) * (1 - SOFTNESS) / SOFTNESS
            most = max(MOST_GROWTH * min(EASY_STEPS / steps, 1.0) ** 2, 2.0 if self._violators < supports else 1.0)
            self._sigma *= min(max(excess, 1.0), most)
            return self.members.local(self._w, self._b, self._multipliers, exact=False)
        return None

    def _harden(self, may_overlap: bool) -> Local | None:
        """Raise σ, for this solve only, until the free rows are a guess that pivoting can finish."""
        w, b, sigma, softness = self._w, self._b, self._sigma, 1.0
        while sigma * self._spread < LAST_PENALTY and softness > PIVOT_SOFTNESS[0]:
            w, b, softness, _ = self._descend(w, b, sigma, 0.01)
            if may_overlap and softness > OVERLAP_SOFTNESS and (witness := self._witness()):
                return witness
            if softness < PIVOT_SOFTNESS[1] and (local := self._pivot(self._multipliers > 0)):
                return local
            sigma *= HARDENING
        return None

    def _witness(self) -> Local | None:
        members = self.members
        return find_witness(members.problem, members.indices, self._multipliers, careful=members.by_column)

    def _descend(self, w: Floats, b: float, sigma: float, looseness: float) -> tuple[Floats, float, float, int]:
        """Newton steps from (w, b). Returns where they end, the softness there, and how many it took."""
        members = self.members
        shortfall = 1 - members.scores(w, b)
        for steps in itertools.count(1):
            self._clock.check()
            is_free = shortfall > 0
            if not is_free.any():
                is_free[shortfall.argmax()] = True
            free = np.flatnonzero(is_free)
            # The rows' Gram matrix is already there, so it is the quicker even when somewhat larger.
            solve = solve_on_rows if len(free) <= 1.4 * len(w) + 1 else solve_on_features
            goal_w, goal_b, multipliers = solve(members, free, 1 / sigma, 1.0)
            goal_shortfall = 1 - members.scores(goal_w, goal_b)
            changes = np.count_nonzero((goal_shortfall > 0) != is_free)
            turn, fall = goal_w - w, shortfall - goal_shortfall
            slope, curvature = float(w @ turn) / sigma, float(turn @ turn) / sigma
            step = line_search(shortfall, fall, slope, curvature) if changes else 1.0
            w, b, shortfall = w + step * turn, b + step * (goal_b - b), shortfall - step * fall
            if changes <= looseness * len(free) or not step > 0 or steps == MOST_NEWTON_STEPS:
                break
        self._multipliers, self._shortfall = np.maximum(multipliers, 0.0), shortfall
        total = self._multipliers.sum()
        softness = float(self._multipliers @ self._multipliers / (sigma * total)) if total > 0 else 0.0
        return w, b, softness, steps

    def _pivot(self, is_free: Mask) -> Local | None:
        """The hard-margin optimum from a guess of its supports, or None if the guess does not improve."""
        members = self.members
        ridge = PIVOT_RIDGE * self._spread
        fewest, patience = len(members), 2
        while patience:
            self._clock.check()
            free = np.flatnonzero(is_free)
            if not 2 <= len(free) <= members.z.shape[1] + MOST_TIES:
                return None
            w, b, multipliers = solve_on_rows(members, free, ridge, 1.0)
            shortfall = 1 - members.scores(w, b)
            if not np.abs(shortfall[free]).max() < 1e-3:  # more rows than can lie on the margin together
                return None
            guess = np.where(is_free, multipliers > 0, shortfall > self._slack)
            changes = int(np.count_nonzero(guess != is_free))
            if not changes:
                # Residuals taken from the rows themselves win back what the Gram matrix lost.
                for _ in range(3):
                    if np.abs(shortfall[free]).max() < self._slack / 10:
                        break
                    more_w, more_b, more = solve_on_rows(members, free, ridge, shortfall[free])
                    w, b, multipliers = w + more_w, b + more_b, multipliers + more
                    shortfall = 1 - members.scores(w, b)
                self._multipliers, self._shortfall = np.maximum(multipliers, 0.0), shortfall
                self._shortfall[is_free] = 0.0
                return members.local(w, b, self._multipliers, exact=True)
            patience -= changes >= fewest
            fewest, is_free = min(fewest, changes), guess
        return None
