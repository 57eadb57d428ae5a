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

import numpy as np

from hyperrefine.arithmetic import Floats, Indices, Mask
from hyperrefine.solver.linear import solve_on_features, solve_on_rows
from hyperrefine.solver.records import Bound, Clock, Local
from hyperrefine.solver.witness import find_witness
from hyperrefine.solver.working_set import WorkingSet

# The first σ, and the last that a Gram matrix can resolve, times the rows' mean squared norm.
FIRST_PENALTY = 10.0
LAST_PENALTY = 1e13
# The softness to steer for between scans, and the most that is worth a scan.
SOFTNESS = 0.15
SOFTEST = 0.5
# Above this softness the multipliers are close enough to a witness of overlap to try for one.
OVERLAP_SOFTNESS = 0.95
# A soft solve ends once a step would change at most this share of the free rows.
LOOSE = 0.15
MOST_NEWTON_STEPS = 50
# Pivoting starts once a scan finds fewer violators than this share of the supports.
FEW_VIOLATORS = 0.3
# With violators still coming, pivoting ends once at most this share of the free rows would change.
NEARLY_EXACT = 0.03
# σ grows by this factor each time that pivoting fails.
HARDENING = 5.0
# Rows beyond the number of features that pivoting will try to hold on the margin.
MOST_TIES = 128
# Keeps a pivot's matrix regular when rows repeat; relative to the rows' mean squared norm.
PIVOT_RIDGE = 1e-13
# A member is dropped once it is no support and scores above this.
DROP_SCORE = 1.05


class NewtonSolver:
    def __init__(self, members: WorkingSet, clock: Clock, slack: float) -> None:
        self.members = members
        self._clock = clock
        self._slack = slack
        self._spread = float(np.vdot(members.z, members.z)) / len(members) or 1.0
        self._sigma = FIRST_PENALTY / self._spread
        self._w, self._b = np.zeros(members.z.shape[1]), 0.0  # the last soft solution
        self._multipliers = np.zeros(len(members))
        self._shortfall = np.ones(len(members))  # under the last solution, soft or exact
        self._pivoting = False
        self._last_round = False

    def resume(self, bound: Bound) -> Local:
        """Take up the solution that the first members' multipliers describe, and return it."""
        members = self.members
        weights = np.zeros(len(members))
        weights[: len(bound.indices)] = bound.multipliers
        scale = members.unit**2 / bound.value**2 / 2  # makes the supports score 1 on average
        w = scale * (weights @ members.z)
        b = -float(weights * members.y @ (members.z @ w)) / 2
        self._multipliers = scale * weights
        self._shortfall = 1 - members.scores(w, b)
        self._w, self._b = (1 - SOFTNESS) * w, (1 - SOFTNESS) * b
        self._sigma = (1 - SOFTNESS) / SOFTNESS * scale * float(weights @ weights) / 2
        was_exact = np.abs(self._shortfall[weights > 0]).max() < 1e-6
        shrink = 1.0 if was_exact else 1 - SOFTNESS
        return members.local(shrink * w, shrink * b, self._multipliers, exact=False)

    def solve(self, *, may_overlap: bool) -> Local | None:
        """A better solution of the working set, a witness of its overlap, or None for giving up."""
        try:
            if self._pivoting and (local := self._pivot((self._multipliers > 0) | (self._shortfall > 0))):
                return local
            local = self._soften(may_overlap)
            return self._harden(may_overlap) if self._pivoting and local and local.plane else local
        except np.linalg.LinAlgError:
            return None

    def admit(self, newcomers: Indices, scores: Floats, violators: int) -> None:
        """Add rows, given the last solution's score of every row and how many outsiders it violates."""
        members = self.members
        self._pivoting = violators <= FEW_VIOLATORS * int(np.count_nonzero(self._multipliers))
        self._last_round = violators == 0
        if not self._pivoting:
            kept = members.keep((self._multipliers > 0) | (self._shortfall > 1 - DROP_SCORE))
            self._multipliers, self._shortfall = self._multipliers[kept], self._shortfall[kept]
        members.add(newcomers)
        self._multipliers = np.concatenate([self._multipliers, np.zeros(len(newcomers))])
        self._shortfall = np.concatenate([self._shortfall, 1 - scores[newcomers]])

    def _soften(self, may_overlap: bool) -> Local | None:
        """Solve the penalised problem roughly, raising σ until the solution is hard enough to scan."""
        while self._sigma * self._spread < LAST_PENALTY:
            self._w, self._b, softness = self._descend(self._w, self._b, self._sigma, LOOSE)
            if softness > SOFTEST:
                self._w, self._b, softness = self._descend(self._w, self._b, self._sigma, LOOSE / 8)
            if may_overlap and softness > OVERLAP_SOFTNESS and (witness := self._witness()):
                return witness
            # For a fixed set of supports the odds of the softness fall in proportion to σ.
            excess = softness / max(1 - softness, 1e-9) * (1 - SOFTNESS) / SOFTNESS
            self._sigma *= min(max(excess, 1.0), 10.0)
            if softness <= SOFTEST:
                return self.members.local(self._w, self._b, self._multipliers, exact=False)
        return None

    def _harden(self, may_overlap: bool) -> Local | None:
        """Raise σ, for this solve only, until the free rows are a guess that pivoting can finish."""
        w, b, sigma = self._w, self._b, self._sigma
        while (sigma := sigma * HARDENING) * self._spread < LAST_PENALTY:
            w, b, softness = self._descend(w, b, sigma, 0.01)
            if may_overlap and softness > OVERLAP_SOFTNESS and (witness := self._witness()):
                return witness
            if softness < SOFTNESS and (local := self._pivot(self._multipliers > 0)):
                return local
        return None

    def _witness(self) -> Local | None:
        return find_witness(self.members.problem, self.members.indices, self._multipliers)

    def _descend(self, w: Floats, b: float, sigma: float, looseness: float) -> tuple[Floats, float, float]:
        """Newton steps from (w, b). Returns where they end, and the softness there."""
        members = self.members
        shortfall = 1 - members.scores(w, b)
        for _ in range(MOST_NEWTON_STEPS):
            self._clock.check()
            is_free = shortfall > 0
            if not is_free.any():
                is_free[shortfall.argmax()] = True
            free = np.flatnonzero(is_free)
            solve = solve_on_rows if len(free) <= len(w) + 1 else solve_on_features
            goal_w, goal_b, multipliers = solve(members, free, 1 / sigma, 1.0)
            goal_shortfall = 1 - members.scores(goal_w, goal_b)
            changes = np.count_nonzero((goal_shortfall > 0) != is_free)
            turn, fall = goal_w - w, shortfall - goal_shortfall
            slope, curvature = float(w @ turn) / sigma, float(turn @ turn) / sigma
            step = _line_search(shortfall, fall, slope, curvature) if changes else 1.0
            w, b, shortfall = w + step * turn, b + step * (goal_b - b), shortfall - step * fall
            if changes <= looseness * len(free) or not step > 0:
                break
        self._multipliers, self._shortfall = np.maximum(multipliers, 0.0), shortfall
        total = self._multipliers.sum()
        return w, b, float(self._multipliers @ self._multipliers / (sigma * total)) if total > 0 else 0.0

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
            if changes == 0 or (changes <= NEARLY_EXACT * len(free) and not self._last_round):
                # Residuals taken from the rows themselves win back what the Gram matrix lost.
                for _ in range(3):
                    if changes or np.abs(shortfall[free]).max() < self._slack / 10:
                        break
                    more_w, more_b, more = solve_on_rows(members, free, ridge, shortfall[free])
                    w, b, multipliers = w + more_w, b + more_b, multipliers + more
                    shortfall = 1 - members.scores(w, b)
                self._multipliers, self._shortfall = np.maximum(multipliers, 0.0), shortfall
                self._shortfall[is_free] = 0.0
                return members.local(w, b, self._multipliers, exact=changes == 0)
            patience -= changes >= fewest
            fewest, is_free = min(fewest, changes), guess
        return None


def _line_search(shortfall: Floats, fall: Floats, slope: float, curvature: float) -> float:
    """The t that minimises slope·t + ½·curvature·t² + ½‖max(shortfall − t·fall, 0)‖², to about 1%."""
    low, high, t = 0.0, np.inf, 1.0
    for _ in range(30):
        left = shortfall - t * fall
        moving = fall * (left > 0)
        gradient = slope + curvature * t - float(left @ moving)
        if gradient == 0:
            break
        low, high = (low, t) if gradient > 0 else (t, high)
        last, t = t, t - float(gradient / (curvature + moving @ moving))
        if abs(t - last) <= 0.01 * last:
            break
        if not low < t < high:
            t = min((low + high) / 2, 2 * last)
    return float(t)
