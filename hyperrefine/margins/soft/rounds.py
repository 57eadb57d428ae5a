"""A local solver's rounds on the rows near the margin.

1. Pool the rows that are free, misplaced or near the margin. The others keep their multipliers, at zero or at the cap.
2. Let the local solver improve the pool.
3. Scan all rows. If more than a few outside the pool have crossed the margin, widen it and go back to 2.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.patience import Patience
from hyperrefine.engine.working_set import EXACT, LocalSolver, Outcome, WorkingSet
from hyperrefine.margins.soft.losses import Loss
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, lowest, norm
from hyperrefine.rows import BLOCK_ENTRIES, COPIED_ENTRIES

# A pool is worth its copy when it has under this share of the rows worked on until then.
SHRINKAGE = 0.4
# The pool holds the rows within this many times the last round's typical change in a score.
REACH = 3.0
# A round stands if the rows that crossed the margin outside the pool are at most this share of the free rows.
FEW = 0.1
# An iterate within this relative gap, a tenth of the default tolerance, is kept in case the next round is worse.
FINISHED_GAP = EXACT / FEW


class Iterate(NamedTuple):
    """A plane and multipliers, with the solver's estimates of their objectives."""

    plane: Floats
    indices: Indices
    scaled: Floats  # the scaled multipliers of those rows. All others are zero
    objective: float
    dual_objective: float
    active: int = 0
    settled: bool = False  # the stage holds this to be the answer

    @property
    def gap(self) -> float:
        difference = max(self.objective - self.dual_objective, 0.0)
        # A sample that has drawn only one class has an objective of zero.
        return difference / self.objective if self.objective else float(difference > 0)


def measure(members: WorkingSet, loss: Loss, constant: float = 0.0) -> Iterate:
    """`constant` is what the rows outside the working set add to the objective, apart from their pull."""
    rows, plane, costs, r = members.whole, members.plane, members.costs, members.shortfalls
    w, residual = plane[: rows.width], np.abs(members.combination)
    np.abs(members.combination[: rows.width] - w, out=residual[: rows.width])
    objective = float(w @ w / 2 + costs @ loss.value(r)) + (constant and constant - float(members.pull @ plane))
    # Mending the multipliers in a large column, or their balance, costs about what moves the scores by 1, or by as
    # much as that column moves them.
    stationarity = float(residual[: rows.width] @ residual[: rows.width]) / 2
    if stationarity > EPS * objective and rows.is_measured:
        parts = residual[: rows.width]
        rates = np.minimum(parts / 2, np.maximum(1 / rows.sizes[: rows.width], np.abs(w)))
        stationarity = float(parts @ rates)
    difference = float(costs @ loss.gap(r, members.scaled)) + stationarity + float(residual[rows.width :].sum())
    return Iterate(plane, members.indices, members.scaled, objective, objective - difference, len(members))


def rounds(
    members: WorkingSet, solver: LocalSolver, loss: Loss, *, most: float = math.inf, constant: float = 0.0
) -> Iterator[Iterate]:
    """A pool has at most `most` rows, if that is finite. With 0 the solver gets all the rows, and pools them itself."""
    patience, pool, positions, iterate = Patience(), members, members.indices, measure(members, loss, constant)
    reach, claimed, finished = math.inf, math.inf, None
    if members.scaled.any() and most:
        wrong = (violations := members.violations())[violations > 0]
        reach = REACH * norm(wrong) / math.sqrt(len(wrong)) if len(wrong) else EXACT
    while not patience.is_spent:
        patience.step()
        if most and (near := _near(members, reach, len(pool), most)) is not None:
            pool, positions = members.part(near), near
        before, outcome = members.shortfalls, solver.improve(pool, EXACT)
        strays, active = 0, len(pool)
        if pool is not members and outcome is not Outcome.STUCK:
            shortfalls = 1 - members.constraints.scores(pool.plane)
            is_stray = np.where(members.scaled > 0, -shortfalls, shortfalls) > EXACT + pool.noise
            is_stray[positions] = False
            strays = int(np.count_nonzero(is_stray))
            if strays > FEW * len(pool.free()) + 1 and len(pool) < most:
                reach, pool = reach * (1 + REACH), members
                patience.note("reach", 1 / reach or math.inf)
                continue
            # The pool's own shortfalls are smoother, since rounding moved them only by a share of each step.
            members.scaled = members.scaled.copy()
            shortfalls[positions], members.scaled[positions] = pool.shortfalls, pool.scaled
            members.plane, members.shortfalls, members.combination = pool.plane, shortfalls, pool.combination
        if members.refresh():
            pool = members
        iterate = measure(members, loss, constant)
        if finished and not iterate.gap <= FINISHED_GAP:  # past the optimum, a round can only chase rounding
            (iterate, members.state), finished, pool = finished, None, members
        elif iterate.gap <= FINISHED_GAP:
            finished = iterate._replace(settled=True), members.state
        if math.isfinite(iterate.gap):
            is_closed = iterate.gap <= (4 * EPS if patience.note("gap", iterate.gap) else EXACT)
            # A proof is slow to fail, so the same claim is not passed on again and again.
            if is_solved := outcome is Outcome.SOLVED and not strays and iterate.gap < claimed / 2:
                claimed = iterate.gap
            yield iterate._replace(active=active, settled=iterate.settled or is_closed or is_solved)
        if outcome is Outcome.STUCK:
            return
        # While the multipliers climb toward a large C, the gap stays near 1.
        patience.note("total", 1 / (float(members.costs @ members.scaled) or math.inf) or math.inf)
        # An objective that falls by only a tiny share of the gap is creeping.
        patience.note("objective", iterate.objective, 1 - max(FEW**5, FEW**2 * min(iterate.gap, 1.0)))
        if 0 < most < math.inf and iterate.dual_objective > 0 and (strays or outcome is Outcome.IMPROVED):
            # While it is making exchanges, an active set gains slowly but surely.
            patience.note("dual", 1 / iterate.dual_objective, 1 - math.sqrt(EXACT))
        reach = REACH * norm(members.shortfalls - before) / math.sqrt(len(before)) + EXACT
        pool = members if strays else pool


def _near(members: WorkingSet, reach: float, held: int, most: float) -> Indices | None:
    """The rows of a new pool, or None where the `held` rows of the present one will do."""
    entries, is_forced = members.whole.row_entries, held > most
    if not is_forced and (reach == math.inf or held * entries < BLOCK_ENTRIES):
        return None
    clearance = -members.violations() - ((members.scaled > 0) & (members.scaled < members.dual.cap))  # free rows first
    near = np.flatnonzero(clearance < reach)
    if len(near) > most:
        # The intercept alone would satisfy a pool of one class, so each class gets a share of the places.
        for side in (-1, 1):
            own = near[members.constraints.sides[near] == side]
            clearance[own[lowest(clearance[own], int(FEW * most))]] = -np.inf
        near = np.sort(near[lowest(clearance[near], int(most))])
    is_too_large = len(near) * entries > 2 * COPIED_ENTRIES and not members.whole.is_sparse
    return near if len(near) and (is_forced or (len(near) < SHRINKAGE * held and not is_too_large)) else None
