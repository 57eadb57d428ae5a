"""The exact local solver: a dual active-set method after Goldfarb and Idnani, on a QR factorisation.

It holds a set of supports that all score 1 and have positive multipliers, which is the optimum of those
rows alone. It then raises the multiplier of the most violated row until that row scores 1 too, dropping
any support whose multiplier reaches zero on the way. ‖w‖ grows with each row taken in, so no set of
supports returns and the method ends. If a multiplier can grow without limit, the direction in which the
multipliers move is a witness of overlap.

Each row is extended to (z, y), so that independent vectors are affinely independent rows. The intercept
is the multiplier of the constraint that w has no part along that last coordinate.

No Gram matrix is formed, so it copes with thin margins and with columns of very different scales.
"""

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask, norm
from hyperrefine.solver.hard.basis import Basis
from hyperrefine.solver.hard.witness import find_witness
from hyperrefine.solver.hard.working_set import WorkingSet
from hyperrefine.solver.records import SCORE_ROUNDING, Bound, Local

# A row with less than this share of its length outside the supports' span may lie within it.
DEPENDENT = 1e-9
# Rounding can defeat the argument for termination, so a solve takes in at most this many rows per member.
STEPS_PER_MEMBER = 20


class ActiveSetSolver:
    def __init__(self, members: WorkingSet, clock: Clock, slack: float) -> None:
        self.members = members
        self._clock = clock
        self._slack = slack
        self.guess(np.array([0]))

    @classmethod
    def near(
        cls, problem: Problem, indices: Indices, hint: Bound | None, clock: Clock, slack: float
    ) -> "ActiveSetSolver":
        """A solver of these rows and the hint's, centred on the hint's heaviest and starting from them."""
        likely = indices[:1] if hint is None else hint.indices[np.argsort(-hint.multipliers, kind="stable")]
        indices = np.concatenate([likely, np.setdiff1d(indices, likely)])
        solver = cls(WorkingSet(problem, indices, problem.points(likely[:1])[0]), clock, slack)
        solver.guess(np.arange(len(likely)))
        return solver

    def guess(self, positions: Indices) -> None:
        """Start again from these likely supports, the likeliest first."""
        self._basis = Basis(self.members.z.shape[1] + 1)
        supports = []
        for position in positions:
            self._clock.check()
            row = self._extended(position)
            inside, outside = self._basis.split(row)
            if norm(outside) > DEPENDENT * norm(row):
                self._basis.append(inside, outside)
                supports.append(position)
        self._supports = np.array(supports, dtype=np.intp)
        while True:
            self._w, self._b, self._multipliers = self._reach(np.ones(len(self._supports)))
            if len(self._supports) == 1 or not self._multipliers.min() < 0:
                break
            self._drop(int(self._multipliers.argmin()))

    def solve(self, *, may_overlap: bool, among: Mask | None = None) -> Local | None:
        """The optimum of the members (or of those `among`), a witness of overlap, or None for giving up."""
        members = self.members
        ignored = np.zeros(len(members), dtype=bool) if among is None else ~among
        if ignored[self._supports].any():
            self.guess(np.flatnonzero(~ignored))
        passed_over = ignored.copy()  # gains the rows that rounding alone makes look violated
        for _ in range(STEPS_PER_MEMBER * len(members)):
            self._clock.check()
            shortfall = self._corrected_shortfall()
            shortfall[self._supports] = 0.0
            shortfall[passed_over] = 0.0
            worst = int(shortfall.argmax())
            if not shortfall[worst] > self._slack:
                return self._solution()
            row = members.z[worst]
            missing = 1 - float(row @ self._w + self._b * members.y[worst])
            if missing <= max(self._slack, SCORE_ROUNDING * (np.abs(row) @ np.abs(self._w) + abs(self._b))):
                passed_over[worst] = True
                continue
            passed_over[:] = ignored
            outcome = self._take_in(worst, missing, may_overlap)
            if outcome is not True:
                return outcome or None
        return None

    def admit(self, newcomers: Indices, scores: Floats, violators: int) -> None:
        self.members.add(newcomers)

    def _take_in(self, position: int, missing: float, may_overlap: bool) -> Local | bool:
        """Make a violated row a support. Returns whether that worked, or a witness of overlap."""
        row, gained = self._extended(position), 0.0
        while True:
            # How w, b and the supports' multipliers move as this row's multiplier grows.
            inside, outside = self._basis.split(row)
            level, b_rate = self._level(np.zeros_like(inside), outside[-1])
            w_rate = (outside + self._basis.q @ level)[:-1]
            rates = self._basis.solve(level - inside)
            rise = float(w_rate @ w_rate)

            size = 1 + float(np.abs(rates).sum())
            if may_overlap and np.sqrt(rise) <= DEPENDENT * size and rates.min() > -DEPENDENT * size:
                indices = self.members.indices[np.append(self._supports, position)]
                if witness := find_witness(self.members.problem, indices, np.append(rates, 1.0), careful=True):
                    return witness

            full = missing / rise if rise > 0 and outside.any() else np.inf
            limits = np.where(rates < 0, self._multipliers / -rates, np.inf)
            leaving = int(limits.argmin())
            step = min(full, float(limits[leaving]))
            if not step < np.inf or (step < full and len(self._supports) == 1):
                return False
            self._w, self._b = self._w + step * w_rate, self._b + step * b_rate
            self._multipliers = np.maximum(self._multipliers + step * rates, 0.0)
            gained, missing = gained + step, missing - step * rise
            if step == full:
                self._basis.append(inside, outside)
                self._supports = np.append(self._supports, position)
                self._multipliers = np.append(self._multipliers, gained)
                return True
            self._drop(leaving)

    def _corrected_shortfall(self) -> Floats:
        """1 − score for each member, once the supports are back on the margin from which steps let them drift."""
        shortfall = 1 - self.members.scores(self._w, self._b)
        if np.abs(shortfall[self._supports]).max() <= self._slack / 100:
            return shortfall
        w, b, multipliers = self._reach(shortfall[self._supports])
        self._w, self._b = self._w + w, self._b + b
        self._multipliers = np.maximum(self._multipliers + multipliers, 0.0)
        return 1 - self.members.scores(self._w, self._b)

    def _solution(self) -> Local | None:
        multipliers = np.zeros(len(self.members))
        multipliers[self._supports] = self._multipliers
        # Bring Σa·z as close to w as the supports allow. The upper bound depends on it.
        excess = np.append(multipliers @ self.members.z - self._w, multipliers @ self.members.y)
        multipliers[self._supports] -= self._basis.solve(excess @ self._basis.q)
        if not np.isfinite(self._w).all():
            return None
        return self.members.local(self._w, self._b, np.maximum(multipliers, 0.0), exact=True)

    def _reach(self, targets: Floats) -> tuple[Floats, float, Floats]:
        """The least w, with its b and multipliers, that gives the supports these scores."""
        free = self._basis.solve(targets, transposed=True)
        coordinates, b = self._level(free, 0.0)
        return (self._basis.q @ coordinates)[:-1], b, self._basis.solve(coordinates)

    def _level(self, coordinates: Floats, extra: float) -> tuple[Floats, float]:
        """Trade the last coordinate of Q·coordinates, plus `extra`, for an intercept with the same scores."""
        last = self._basis.q[-1]
        b = float((last @ coordinates + extra) / (last @ last))
        return coordinates - b * last, b

    def _extended(self, position: int) -> Floats:
        return np.append(self.members.z[position], self.members.y[position])

    def _drop(self, column: int) -> None:
        self._basis.remove(column)
        self._supports = np.delete(self._supports, column)
        self._multipliers = np.delete(self._multipliers, column)
