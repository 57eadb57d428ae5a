"""The Newton solver for every loss: the proximal method of multipliers, with semismooth Newton steps.

Each round minimises an augmented Lagrangian. With the last scaled multipliers s₀ and a penalty parameter κ, a row with
shortfall r has the scaled multiplier clip((s₀ + κ·r) / (1 + κ·γ), 0, cap). The function is piecewise quadratic and only
the free rows give it curvature, so a Newton step is one ridge regression on them and a line search. κ grows from round
to round. Once few rows change their piece, a round with a very large κ and full steps is tried. That is block pivoting,
which is quick from a good guess and wanders from a poor one, so it is undone if the changes do not die out.

A proximal term ties each coordinate to where the round began, just firmly enough that no column's curvature exceeds
its ridge by more than STIFFNESS. That balances columns of any scale, and gives the intercept a ridge of its own.
"""

import math
from contextlib import suppress

import numpy as np

from hyperrefine.engine import ridge
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.working_set import EXACT, STIFFNESS, Dual, Outcome, WorkingSet
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, Mask, norm
from hyperrefine.rows import BLOCK_ENTRIES

# κ grows by this factor after a round of up to four steps, and by its cube once no row changes its piece.
GROWTH = 3.0
# But κ times a typical violation stays under this many times a typical multiplier, or the line search would crawl.
BOLDNESS = 5.0
# A round ends when the line search takes this much of a Newton step, and gives up after this many steps.
FULL_STEP = 0.5
MOST_STEPS = 40
# After this many rounds that only repeat the one before, another solver must finish.
MOST_REPEATS = 5
# Conjugate gradients leave this share of the residual.
SMALL_SHARE = 0.1
# Changes of piece are few when they are this share of the free rows.
FEW_CHANGES = 0.25


class NewtonSolver:
    def __init__(self, clock: Clock, *, is_finishing: bool = False) -> None:
        """It is finishing if nearly every row starts on its right piece, so that it can pivot at once."""
        self._clock, self._penalty, self._sample = clock, 0.0, 0
        self._regressions = ridge.RidgeSolver(clock)
        self._inexact, self._last_violation = SMALL_SHARE, math.inf
        self._changes = 0 if is_finishing else math.inf  # in the last round
        self._most_changes = math.inf  # from which to try pivoting
        self._repeats = self._last_count = 0
        self._last_move: Floats | float = 0.0
        self._stiffness = STIFFNESS

    def improve(self, members: WorkingSet, accuracy: float) -> Outcome:
        """One round. While the accuracy is rough it is a round of the plain penalty method, with s₀ = 0."""
        if not self._penalty:
            self._penalty = _first_penalty(members)
            self._sample = max(2 * members.whole.size, 4 * BLOCK_ENTRIES // members.whole.size)
        plane, violations, is_free = members.plane, members.violations(), _pieces(members.scaled, members.dual.cap)[0]
        free, misplaced = int(np.count_nonzero(is_free)), int(np.count_nonzero((violations > EXACT) & ~is_free))
        if accuracy <= EXACT and self._pivoted(members, free, max(misplaced, self._changes), violations.max()):
            steps, self._changes = 1, 0
        else:
            if free and len(wrong := violations[violations > 0]):
                typical = float(members.scaled @ members.scaled / members.scaled.sum())
                self._penalty = min(self._penalty, BOLDNESS * typical * math.sqrt(len(wrong) / (wrong @ wrong)))
            steps, self._changes = self._attempt(members, self._penalty, is_anchored=accuracy <= EXACT)
        if not steps:  # a firmer proximal term conditions the system better, but soon leaves the plane no freedom
            self._stiffness *= SMALL_SHARE**2
            can_retry = members.dual.cap == 1 and self._stiffness > math.sqrt(STIFFNESS)
            return self.improve(members, accuracy) if can_retry else Outcome.STUCK
        if self._is_solved(members, accuracy):
            # Being asked for the same answer again and again shows that the proximal term is holding the plane back.
            self._repeats += accuracy <= EXACT and len(members) == self._last_count
            self._last_count = len(members)
            return Outcome.SOLVED if self._repeats < MOST_REPEATS else Outcome.STUCK
        if self._is_creeping((members.plane - plane)[: members.whole.width]):
            return Outcome.STUCK
        growth = GROWTH ** (3 if not self._changes else max(min(2 - steps / 4, 1), -1))
        if not members.whole.has_matrix and not ridge.is_factorised(members.whole, free):
            growth **= 1 / 4  # no sweeps have found the pieces, and conjugate gradients are quick only at a small κ
        self._penalty = min(self._penalty * growth, _largest_penalty(members))
        # A hard margin is all penalty, so it cannot be found once the proximal term outweighs that in every column.
        stiffness = self._penalty * members.whole.radius * members.whole.radius / members.whole.width
        is_lost = members.dual == Dual() and self._changes and stiffness > STIFFNESS
        return Outcome.STUCK if is_lost or self._clock.is_overworked else Outcome.IMPROVED

    def _is_creeping(self, move: Floats) -> bool:
        """Where a heavy column carries the penalty, its proximal term makes round after round the same small move."""
        self._repeats += not self._changes and norm(move - self._last_move) < SMALL_SHARE**2 * norm(move)
        self._last_move = move
        return self._repeats >= MOST_REPEATS

    def _pivoted(self, members: WorkingSet, free: int, changes: float, violation: float) -> bool:
        """Try block pivoting if the free rows could all lie on the margin, and few seem to be wrong."""
        rows = members.whole
        if not (changes <= min(FEW_CHANGES * free + 1, self._most_changes) and ridge.is_factorised(rows, free)):
            return False
        if not 0 < free <= rows.size and not members.dual.curvature:
            return False
        state = members.state
        # This is the largest κ at which no column but a heavy one needs a proximal term.
        size = min(rows.radius, max(float(rows.sizes[: rows.width].max()), SMALL_SHARE * rows.radius))
        penalty = STIFFNESS / 2 / float(members.costs.mean()) / size / size
        penalty = min(max(penalty, self._penalty), _largest_penalty(members))
        steps, left = self._attempt(members, penalty, is_pivoting=True)
        if steps and not left and members.violations().max() < max(SMALL_SHARE * violation, EXACT):
            return True
        members.state, self._most_changes = state, changes / 2 - 1
        return False

    def _is_solved(self, members: WorkingSet, accuracy: float) -> bool:
        rows, violation = members.whole, float(members.violations().max())
        if not ridge.is_factorised(rows, int(np.count_nonzero(members.scaled))):
            # Conjugate gradients leave Zᵀa short of w, which costs the gap half the square of the difference.
            excess = np.maximum(rows.sizes / rows.radius, 1)  # that of a heavy column is mended in the conclusion
            shortage = ((members.combination - members.plane) / excess)[: rows.width]
            violation = max(violation, float(shortage @ shortage / members.multipliers.sum()))
        elif accuracy <= EXACT:  # the intercept's proximal term leaves the two classes' multipliers out of balance
            imbalance = float(np.abs(members.combination[rows.width :]).sum())
            violation = max(violation, SMALL_SHARE * imbalance / (float(members.multipliers.sum()) or 1.0))
        if not self._changes and not violation < self._last_violation / 2:
            self._inexact = max(self._inexact * SMALL_SHARE, EXACT)  # an inexact step is the usual cause of a stall
        self._last_violation = violation
        # When w is nearly zero, so are the differences between scores, and the shortfalls must be smaller still.
        variation = min(float(rows.sizes[: rows.width] @ np.abs(members.plane[: rows.width])), 1.0)
        return violation <= accuracy * variation + members.noise

    def _attempt(self, members: WorkingSet, penalty: float, **options: bool) -> tuple[int, int]:
        """A round, which is undone and counts no steps if rounding defeats it."""
        state = members.state
        with suppress(np.linalg.LinAlgError):
            effort = self._round(members, penalty, **options)
            if np.isfinite(members.plane).all():
                return effort
        members.state = state
        return 0, len(members)

    def _round(
        self, members: WorkingSet, penalty: float, *, is_anchored: bool = True, is_pivoting: bool = False
    ) -> tuple[int, int]:
        """Returns the number of steps, and how many rows the last would move to another piece."""
        (cap, curvature), costs, rows, first_plane = members.dual, members.costs, members.whole, members.plane
        slope = penalty / (1 + penalty * curvature)
        offsets = members.scaled * (is_anchored / (1 + penalty * curvature))
        penalised = np.arange(rows.size) < rows.width
        # The sample of `sizes` may have missed the few large entries of a column that is nearly always zero.
        squares, typical = rows.sizes**2, SMALL_SHARE * rows.radius * rows.radius / rows.width
        squares = np.maximum(squares, penalised * np.minimum(typical, np.where(squares, squares * rows.count, np.inf)))
        ridges = np.maximum(penalised, squares * (slope * float(costs.mean()) / self._stiffness))
        # An intercept whose column is shorter than a row would follow the plane too slowly.
        length = float(squares[: rows.width] @ (1 / ridges[: rows.width]))
        np.minimum(ridges[rows.width :], SMALL_SHARE / length if length else math.inf, out=ridges[rows.width :])
        raw, steps, fewest, setbacks = offsets + slope * members.shortfalls, 0, len(members), 0

        # The first step keeps the last round's pieces. It follows the path of solutions as κ grows.
        is_free, is_bound = _pieces(members.scaled, cap)
        following = bool(first_free := int(np.count_nonzero(is_free)))
        if following and (is_pivoting or not is_anchored):
            is_free = is_free | (members.violations() > EXACT)
            is_bound &= ~is_free
        while steps < MOST_STEPS:
            self._clock.check()
            if not following:
                is_free, is_bound = _pieces(raw, cap)
            restoring = ridges * (members.plane - first_plane) + penalised * first_plane
            base = np.where(is_free, offsets, is_bound)
            step, change, is_sampled = self._direction(
                members, free := np.flatnonzero(is_free), base, slope, ridges, restoring
            )
            fall = members.constraints.scores(step)
            now_free, now_bound = _pieces(raw - slope * fall, cap)
            changes = int(np.count_nonzero((now_free != is_free) | (now_bound != is_bound))) + is_sampled
            length, steps = 1.0, steps + 1
            if changes and not is_pivoting:
                rise, bend = float((restoring - members.pull) @ step), float(ridges @ step**2)
                length = _line_search(raw, slope * fall, slope * rise, slope * bend, costs, cap)
            members.plane, members.shortfalls = members.plane + length * step, members.shortfalls - length * fall
            raw = offsets + slope * members.shortfalls
            if is_pivoting:
                fewest, setbacks = min(fewest, changes), setbacks + (changes >= fewest)
                is_over = not changes or setbacks > 1
            elif following:
                is_over = length > FULL_STEP and changes <= FEW_CHANGES * int(np.count_nonzero(is_free))
            else:
                is_over = not 0 < length <= FULL_STEP
            if is_over or ridge.gives_way(self._clock, rows, first_free):
                break
            following = False
        if not changes and change is not None:  # a large κ would magnify the rounding of the shortfalls
            raw[free] = members.scaled[free] + change / costs[free]
        members.set_multipliers(np.clip(raw, 0.0, cap))
        return steps, changes

    def _direction(
        self, members: WorkingSet, free: Indices, base: Floats, slope: float, ridges: Floats, restoring: Floats
    ) -> tuple[Floats, Floats | None, bool]:
        """The regression for the step if no row left its piece, and whether the curvature was only that of a sample."""
        rows, weights, targets = members.whole, slope * members.costs[free], members.shortfalls[free]
        is_sampled = len(free) > self._sample and ridge.is_factorised(rows, len(free))
        if is_sampled or members.dual.curvature:  # the whole gradient, which vanishes at the optimum
            base[free] += slope * targets
            targets = np.zeros(len(free))
        if is_sampled:
            stride = math.ceil(len(free) / self._sample)
            self._sample += self._sample // 2  # so that the last steps are exact
            free, weights, targets = free[::stride], stride * weights[::stride], targets[::stride]
            # A sample misses some directions, so they get about the curvature that one missing row would give.
            ridges = ridges.copy()
            ridges[: rows.width] += float(weights.mean()) * rows.radius * rows.radius * rows.size / len(free) / 2
        members.set_multipliers(base)
        # The error of an inexact step reaches the multipliers magnified by about the root of a row's curvature.
        accuracy = self._inexact / max(math.sqrt(slope * float(members.costs.mean()) * SMALL_SHARE) * rows.radius, 1)
        system = ridge.System(free, weights, targets, members.combination - restoring, ridges, accuracy, is_sampled)
        return *self._regressions.solve(members, system), is_sampled


def _first_penalty(members: WorkingSet) -> float:
    # The first κ gives a typical row a curvature of about ten, so the first regression is well conditioned.
    penalty = 1 / SMALL_SHARE / float(members.costs.mean()) / members.whole.radius / members.whole.radius
    # A start's multipliers say how large the final ones are, and `improve` lowers κ again if they are far from right.
    return BOLDNESS * float(members.scaled.max()) or min(penalty, members.dual.cap / 2)


def _largest_penalty(members: WorkingSet) -> float:
    """Beyond this, κ times the rounding of a shortfall would swamp the multipliers."""
    return float(members.scaled.max()) * SMALL_SHARE**3 / EPS or math.inf


def _pieces(raw: Floats, cap: float) -> tuple[Mask, Mask]:
    """Which rows are free, and which are at their cap."""
    is_bound = raw >= cap
    return (raw > 0) & ~is_bound, is_bound


def _line_search(start: Floats, fall: Floats, rise: float, bend: float, weights: Floats, cap: float) -> float:
    """The t ≥ 0 at which rise + bend·t = Σ weight·fall·clip(start − t·fall, 0, cap), to 1%, by Newton's method."""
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
        if abs(t - last) <= SMALL_SHARE**2 * last and low <= t <= high and (left == raw).any():
            break
        if not low < t < high:
            t = 2 * last if high == math.inf else math.sqrt(low * high) if low else high / 8
    return t
