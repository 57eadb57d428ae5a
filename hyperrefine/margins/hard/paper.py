"""The paper's Algorithm 1, step for step.

1. The active set is the rows nearest the hyperplane.
2. Find its optimum. If that keeps its margin on every row, it is the optimum of all.
3. Otherwise rotate toward it until the first row reaches the slab.

A scan for each step would take most of the time. So a batch of steps is walked on a pool of near rows, and one scan
then checks all its iterates. The batch is discarded from the first that let a row outside the pool reach the slab, so
the path is the one that a scan at each step would give.
"""

import math
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.active_set import ActiveSetSolver
from hyperrefine.engine.constraints import Constraints
from hyperrefine.engine.driver import Stage
from hyperrefine.engine.patience import IDLE_STEPS
from hyperrefine.engine.working_set import EXACT, Dual, Outcome, WorkingSet
from hyperrefine.margins.hard.records import Bound, Separator, Step
from hyperrefine.margins.hard.rotation import ratio_test
from hyperrefine.margins.hard.stages import Ladder
from hyperrefine.margins.hard.survey import Question, survey
from hyperrefine.margins.margin import Delegate
from hyperrefine.numerics.arithmetic import Floats, Indices, norm

# A row is active when it scores below this, as in the paper.
ACTIVE = 1 + 1e-9
# The rows of the pool, and the steps of a batch. Neither changes the path.
POOL = 1024
BATCH = 32


class _Iterate(NamedTuple):
    plane: Floats
    held: Indices  # rows that stay active whatever rounding does to their scores
    local_margin: float
    step: Step


def paper_stages(ladder: Ladder, delegate: Delegate | None) -> Iterator[Stage]:
    """Algorithm 1, after the block method has found it a start if none is given."""
    for stage in ladder.stages() if ladder.current is None else ():
        yield Stage(stage.name, partial(_until_separated, stage))
        if ladder.current is not None:
            break
    if ladder.current is not None:
        yield Stage("paper", _Walk(ladder, ladder.current, delegate).steps)
        yield from ladder.careful_stages()  # the driver asks for these only where rounding has left the gap open


def _until_separated(stage: Stage) -> Iterator[Step]:
    for step in stage.steps():
        yield step
        if step.separator is not None:
            return


class _Walk:
    def __init__(self, ladder: Ladder, current: Separator, delegate: Delegate | None) -> None:
        self._ladder, self._rows, self._delegate = ladder, ladder.rows, delegate
        self._solver = ActiveSetSolver.exact(ladder.clock, ladder.rows, None)
        self._members = WorkingSet(ladder.rows, Dual())
        self._iterate = _Iterate(current.plane, current.nearest, math.inf, Step(current, None, 0))

    def steps(self) -> Iterator[Step]:
        missed = self._iterate.held
        while True:
            plane, held = self._iterate[:2]
            near = survey(self._rows, Question(plane, held, POOL, math.inf, ACTIVE))
            if near.violators > POOL:
                near = survey(self._rows, Question(plane, held, POOL + near.violators, math.inf, ACTIVE))
            batch = self._walk(pool := np.unique(np.concatenate([near.newcomers, missed, held])))
            if not batch:
                return
            planes = np.array([iterate.plane for iterate in batch]).T
            sound, intruders = self._rows.reduce(partial(_intruders, planes, pool), _merge_intruders)
            missed = intruders if sound else np.union1d(missed, intruders)
            for iterate in batch[:sound]:
                self._iterate, step, ladder = iterate, iterate.step, self._ladder
                ladder.current, ladder.bound, ladder.indices = step.separator, step.bound, self._iterate.held
                yield step
                if step.settled:
                    return

    def _walk(self, pool: Indices) -> list[_Iterate]:
        """The next iterates of Algorithm 1 if the pool, which is sorted, were all the data."""
        rows, members, (plane, held, local_margin, _) = self._rows.select(pool), self._members, self._iterate
        scores, batch = rows.scores(plane), list[_Iterate]()
        while len(batch) < (1 if self._delegate else BATCH):
            is_active = scores < ACTIVE
            is_active[pool.searchsorted(held)] = True
            active = pool[is_active]
            if (bound := self._optimum(active, pool, rows)) is None:
                break
            goal_scores = rows.scores(members.plane)
            blocking = np.flatnonzero((goal_scores < 1 - EXACT - members.noise) & ~is_active)
            alpha, held = 1.0, bound.indices
            if len(blocking):
                alpha, blocker = ratio_test(scores, goal_scores, blocking)
                # In exact arithmetic the local margin falls at every step. Where it did not, drop no row.
                held = np.append(bound.indices if bound.value < local_margin else active, pool[blocker])
            local_margin = min(local_margin, bound.value)
            plane, scores = (1 - alpha) * plane + alpha * members.plane, (1 - alpha) * scores + alpha * goal_scores

            sides = rows.sides[pool.searchsorted(bound.indices)]
            nearest = bound.indices[[sides.argmin(), sides.argmax()][: 1 + bool(sides.any())]]
            separator = Separator(plane, nearest, 1 / norm(plane[: rows.width]))
            batch.append(
                _Iterate(plane, held, local_margin, Step(separator, bound, len(active), alpha, not len(blocking)))
            )
            if not len(blocking):
                break
        return batch

    def _optimum(self, active: Indices, pool: Indices, rows: Constraints) -> Bound | None:
        """Solve the active set, from the last local optimum."""
        members = self._members
        stays = np.isin(members.indices, active)
        is_afresh, kept = bool(members.scaled[~stays].any()), np.flatnonzero(stays)
        newcomers = np.setdiff1d(active, members.indices, assume_unique=True)
        members.exchange(kept, newcomers, rows.select(pool.searchsorted(np.append(members.indices[kept], newcomers))))
        # The other solver names the support vectors. Solving on them removes its tolerance from the step.
        if self._delegate and (multipliers := self._delegate(members.indices)) is not None:
            members.scaled, is_afresh = multipliers, True
        if is_afresh:
            members.plane = members.plane.copy()  # the solver keeps its factor only for the plane that it last set
        for _ in range(IDLE_STEPS * len(members)):
            if (outcome := self._solver.improve(members, EXACT)) is not Outcome.IMPROVED:
                break
        return Bound.of(members.constraints, members.indices, members.scaled) if outcome is Outcome.SOLVED else None


def _intruders(planes: Floats, pool: Indices, block: Constraints, first: int) -> tuple[int, Indices]:
    """How many of the planes, from the first, leave every row outside the pool inactive; and the rows that are not."""
    is_active = block.scores(planes) < ACTIVE
    is_active[pool[(pool >= first) & (pool < first + block.count)] - first] = False
    is_spoiled = np.append(is_active.any(axis=0), True)
    return int(is_spoiled.argmax()), first + np.flatnonzero(is_active.any(axis=1))


def _merge_intruders(one: tuple[int, Indices], other: tuple[int, Indices]) -> tuple[int, Indices]:
    return min(one[0], other[0]), np.append(one[1], other[1])
