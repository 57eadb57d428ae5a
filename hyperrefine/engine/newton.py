"""The Newton solver for every loss: the proximal method of multipliers, with semismooth Newton steps.

Each round minimises an augmented Lagrangian. With the last scaled multipliers s₀ and a penalty parameter κ, a row with
shortfall r has the scaled multiplier clip((s₀ + κ·r) / (1 + κ·γ), 0, cap). The function is piecewise quadratic and only
the free rows give it curvature, so a Newton step is one ridge regression on them and a line search. κ grows from round
to round, by more when the last round was easy.

A proximal term ties each coordinate to where the round began, just firmly enough that no column's curvature exceeds
its ridge by more than STIFFNESS. That balances columns of any scale, and gives the intercept a ridge of its own.
"""

import math

import numpy as np

from hyperrefine.engine import ridge
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.working_set import EXACT, Outcome, WorkingSet
from hyperrefine.numerics.arithmetic import EPS, Floats, Mask
from hyperrefine.rows import BLOCK_ENTRIES

# The greatest ratio of one row's curvature to a column's ridge. It leaves float64 six digits for the number of rows.
STIFFNESS = 1e10
# The first κ gives a typical row this much curvature, so the first regression is well conditioned.
FIRST_STIFFNESS = 10.0
# κ grows by this factor after an easy round, and by its fifth power once no row changes its piece.
GROWTH = 2.0
# A round ends when the line search takes this much of a Newton step, and gives up after this many steps.
FULL_STEP = 0.6
MOST_STEPS = 40
# Conjugate gradients leave this share of the residual, and a sample of the rows errs by about as much.
INEXACT = 0.1


class NewtonSolver:
    def __init__(self, clock: Clock) -> None:
        self._clock, self._penalty = clock, 0.0
        self._inexact, self._last_violation = INEXACT, math.inf
        self._repeats = self._last_count = 0

    def improve(self, members: WorkingSet, accuracy: float) -> Outcome:
        """One round."""
        if not self._penalty:
            self._penalty = _first_penalty(members)
            self._sample = max(2 * members.whole.size, 4 * BLOCK_ENTRIES // members.whole.size)
        state = members.plane, members.shortfalls, members.scaled, members.combination
        try:
            steps, changes = self._round(members)
        except np.linalg.LinAlgError:
            steps = 0
        if not (steps and np.isfinite(members.plane).all()):
            members.plane, members.shortfalls, members.scaled, members.combination = state
            return Outcome.STUCK
        violation, width = float(members.violations().max()), members.whole.width
        if not ridge.is_factorised(members.whole, int(np.count_nonzero(members.scaled))):
            # Conjugate gradients leave Zᵀa short of w, which costs the gap half the square of the difference.
            excess = np.maximum(members.whole.sizes / members.whole.radius, 1)  # that of a heavy column is mended later
            shortage = ((members.combination - members.plane) / excess)[:width]
            violation = max(violation, float(shortage @ shortage / (members.multipliers.sum() + EPS**8)))
        if not changes and not violation < self._last_violation / 2:
            self._inexact = max(self._inexact * INEXACT, EXACT)  # an inexact step is the usual cause of such a stall
        self._last_violation = violation
        # When w is nearly zero, so are the differences between scores, and the shortfalls must be smaller still.
        variation = min(float(members.whole.sizes[:width] @ np.abs(members.plane[:width])), 1.0)
        if violation <= accuracy * variation + members.noise:
            # Being asked again and again shows that the proximal term is holding the plane back.
            self._repeats += accuracy <= EXACT and len(members) == self._last_count
            self._last_count = len(members)
            return Outcome.SOLVED if self._repeats < MOST_STEPS // 8 else Outcome.STUCK
        growth = GROWTH**5 if not changes else GROWTH ** max(min(2 - steps / 2, 1), 0)
        # Beyond this limit, κ times the rounding of a shortfall would swamp the multipliers.
        limit = float(members.scaled.max()) / (1e3 * EPS) or math.inf
        self._penalty = min(self._penalty * (1 / GROWTH if steps > MOST_STEPS // 2 else growth), limit)
        return Outcome.IMPROVED

    def _round(self, members: WorkingSet) -> tuple[int, int]:
        """Returns the number of steps, and how many rows the last would move to another piece."""
        (cap, curvature), costs, whole = members.dual, members.costs, members.whole
        slope = self._penalty / (1 + self._penalty * curvature)
        offsets, first_plane = members.scaled / (1 + self._penalty * curvature), members.plane
        penalised = (np.arange(whole.size) < whole.width).astype(np.float64)
        ridges = np.maximum(penalised, whole.sizes**2 * (slope * float(costs.mean()) / STIFFNESS))

        # The first step keeps the last round's pieces. It follows the path of solutions as κ grows.
        is_free, is_bound = _pieces(members.scaled, cap)
        following, raw = bool(is_free.any()), offsets + slope * members.shortfalls
        steps = 0
        while steps < MOST_STEPS:
            steps += 1
            self._clock.check()
            if not following:
                is_free, is_bound = _pieces(raw, cap)
            free, base = np.flatnonzero(is_free), np.where(is_free, offsets, is_bound)
            weights, targets, padded = slope * costs[free], members.shortfalls[free], ridges
            is_sampled = len(free) > self._sample and ridge.is_factorised(whole, len(free))
            if is_sampled:  # the curvature comes from a sample, and the gradient still from all rows
                base[free] += slope * targets
                stride = math.ceil(len(free) / self._sample)
                self._sample += self._sample // 2  # so that the last steps are exact
                free, weights, targets = free[::stride], stride * weights[::stride], np.zeros(len(free[::stride]))
                # A sample misses some directions, so it gets the curvature that those would have.
                padded = ridges + float(weights.sum()) * whole.radius**2 * whole.size / len(free) ** 2 / 2 * penalised
            members.set_multipliers(base)
            restoring = ridges * (members.plane - first_plane) + penalised * first_plane
            system = ridge.System(free, weights, targets, members.combination - restoring, padded, self._inexact)
            step = ridge.solve(members, system, self._clock)
            fall = members.constraints.scores(step)
            drop = slope * fall
            now_free, now_bound = _pieces(raw - drop, cap)
            changes = int(np.count_nonzero((now_free != is_free) | (now_bound != is_bound))) + is_sampled
            length = 1.0
            if changes:
                rise, bend = float((restoring - members.pull) @ step), float(ridges @ step**2)
                length = _line_search(raw, drop, slope * rise, slope * bend, costs, cap)
            members.plane = members.plane + length * step
            members.shortfalls = members.shortfalls - length * fall
            raw = offsets + slope * members.shortfalls
            if length > FULL_STEP and not (following and changes > INEXACT * len(free)):
                break
            if not following and not length > 0:
                break
            following = False
        members.set_multipliers(np.clip(raw, 0.0, cap))
        return steps, changes


def _first_penalty(members: WorkingSet) -> float:
    penalty = FIRST_STIFFNESS / float(members.costs.mean()) / members.whole.radius / members.whole.radius
    # A start's multipliers say how large the final ones are, and κ = s lets a shortfall of 1 double them.
    return min(max(penalty, float(members.scaled.max())), members.dual.cap * (1 if members.scaled.any() else 0.5))


def _pieces(raw: Floats, cap: float) -> tuple[Mask, Mask]:
    """Which rows are free, and which are at their cap."""
    is_bound = raw >= cap
    return (raw > 0) & ~is_bound, is_bound


def _line_search(start: Floats, fall: Floats, rise: float, bend: float, weights: Floats, cap: float) -> float:
    """The t ≥ 0 at which rise + bend·t = Σ weight·fall·clip(start − t·fall, 0, cap), by safeguarded Newton steps."""
    weighted = weights * fall
    squares = weighted * fall
    low, high, t = 0.0, math.inf, 1.0
    for _ in range(2 * MOST_STEPS):
        raw = start - t * fall
        left = np.maximum(raw, 0.0)
        if cap < math.inf:
            np.minimum(left, cap, out=left)
        gradient = rise + bend * t - float(left @ weighted)
        if gradient == 0:
            break
        low, high = (low, t) if gradient > 0 else (t, high)
        last, t = t, t - gradient / (bend + float(squares @ (left == raw)) or math.inf)
        if abs(t - last) <= INEXACT**2 * last and low <= t <= high and (left == raw).any():
            break
        if not low < t < high:
            t = 2 * last if high == math.inf else math.sqrt(low * high) if low else high / 8
    return t
