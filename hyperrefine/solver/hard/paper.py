"""The paper's Algorithm 1, step for step.

1. The active set is the rows nearest the hyperplane.
2. Find its optimum u. If u keeps its margin on every row, it is the optimum of all.
3. Otherwise rotate toward u until the first row reaches the slab.

A scan for each step would take most of the time. So a batch of steps is walked on a pool of near rows,
and one scan then checks all its iterates. From the first that let a row outside the pool reach the slab,
the batch is discarded. What is reported is therefore the same path that scanning at each step would give.
"""

import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import Floats, Indices, lowest, norm
from hyperrefine.rows.views import scan
from hyperrefine.solver.hard.active_set import ActiveSetSolver
from hyperrefine.solver.hard.block import BlockMethod
from hyperrefine.solver.hard.rotation import Scanned, centre, ratio_test
from hyperrefine.solver.hard.start import Start
from hyperrefine.solver.hard.working_set import SMALLEST_BLOCK, WorkingSet
from hyperrefine.solver.records import Bound, Local, Plane, Separator, Step

# A row is active when it scores within this of 1.
ACTIVE_SLACK = 1e-9
POOL = 1024
BATCH = 32
BATCH_ENTRIES = 2**22  # scores held while a batch is checked

# Multipliers for the rows at these indices from another solver, or None where it fails.
Delegate = Callable[[Problem, Indices], Floats | None]


class _Iterate(NamedTuple):
    plane: Plane
    held: Indices  # rows that stay active whatever rounding does to their scores
    local_margin: float
    step: Step | None


def paper_steps(
    problem: Problem, start: Start, clock: Clock, slack: float, delegate: Delegate | None
) -> Iterator[Step]:
    """Algorithm 1, after the block method has found it a start if none is given."""
    current = start.current
    if current is None:
        search = BlockMethod(problem, start, clock, slack)
        for step in search:
            yield step
            if current := search.current:
                break
        else:
            return
    walk = _Walk(problem, current, clock, slack, delegate)
    yield from walk
    # The driver asks for more only where rounding has left the gap open.
    yield from BlockMethod(problem, walk.as_start(), clock, slack).exact_steps(walk.members.indices)


class _Walk:
    def __init__(
        self, problem: Problem, current: Scanned, clock: Clock, slack: float, delegate: Delegate | None
    ) -> None:
        self._problem, self._slack, self._delegate = problem, slack, delegate
        w, nearest = current.separator.w, current.separator.nearest
        first = np.union1d(nearest, lowest(current.scores, SMALLEST_BLOCK))
        self._solver = ActiveSetSolver.near(problem, first, Bound(nearest, np.ones(2), math.inf), clock, slack)
        self.members = self._solver.members  # every row that has been active
        self._iterate = _Iterate(Plane(w, self.members.anchor, -1.0), nearest, math.inf, None)
        self._scores = current.scores

    def __iter__(self) -> Iterator[Step]:
        y = self._problem.y
        length = 1 if self._delegate else max(min(BATCH, BATCH_ENTRIES // len(y)), 1)
        missed = self._iterate.held
        while True:
            near = lowest(self._scores, POOL + int(np.count_nonzero(self._scores < 1 + ACTIVE_SLACK)))
            pool = np.unique(np.concatenate([near, missed, self._iterate.held]))
            batch = self._walk(pool, length)
            if not batch:
                return
            scores = scan(self._problem.rows, np.array([it.plane.w for it in batch]).T, self.members.anchor)
            scores += [it.plane.b for it in batch]
            scores *= y[:, None]
            intruding = scores < 1 + ACTIVE_SLACK
            intruding[pool] = False
            spoiled = intruding.any(axis=0)
            sound = int(spoiled.argmax()) if spoiled.any() else len(batch)
            intruders = np.flatnonzero(intruding.any(axis=1))
            missed = intruders if sound else np.union1d(missed, intruders)
            if sound:
                self._iterate, self._scores = batch[sound - 1], scores[:, sound - 1].copy()
            for step in filter(None, (it.step for it in batch[:sound])):
                yield step
                if step.settled:
                    return

    def as_start(self) -> Start:
        current = centre(self._iterate.plane.w, self._scores, self._problem.y, 0.0)
        return Start(current, self._scores, self._iterate.step and self._iterate.step.bound)

    def _walk(self, pool: Indices, length: int) -> list[_Iterate]:
        """The next iterates of Algorithm 1 if the pool, which is sorted, were all the data."""
        rows = WorkingSet(self._problem, pool, self.members.anchor)
        (plane, held, local_margin, _), scores = self._iterate, self._scores[pool]
        batch: list[_Iterate] = []
        while len(batch) < length:
            is_active = scores < 1 + ACTIVE_SLACK
            is_active[pool.searchsorted(held)] = True
            active = pool[is_active]
            local = self._optimum(active)
            if local is None or local.plane is None or local.bound is None:
                break
            u, supports = local.plane, local.bound.indices
            u_scores = rows.scores(u.w * rows.unit, u.b)
            blocking = np.flatnonzero((u_scores < 1 - max(self._slack, local.noise)) & ~is_active)
            alpha = 1.0
            if len(blocking):
                alpha, blocker = ratio_test(scores, u_scores, blocking)
                # In exact arithmetic the local margin falls at every step. Where it did not, drop no row.
                held = np.append(supports if local.bound.value < local_margin else active, pool[blocker])
            local_margin = min(local_margin, local.bound.value)
            plane = Plane((1 - alpha) * plane.w + alpha * u.w, u.anchor, (1 - alpha) * plane.b + alpha * u.b)
            scores = (1 - alpha) * scores + alpha * u_scores

            sides = self._problem.y[supports]
            separator = Separator(plane.w, supports[[sides.argmin(), sides.argmax()]], 1 / norm(plane.w))
            step = Step(separator, local.bound, len(active), alpha, settled=not len(blocking))
            batch.append(_Iterate(plane, held, local_margin, step))
            if step.settled:
                break
        return batch

    def _optimum(self, active: Indices) -> Local | None:
        members = self.members
        is_wanted = np.zeros(len(self._problem.y), dtype=bool)
        is_wanted[active] = True
        among = is_wanted[members.indices]
        is_wanted[members.indices] = False
        if len(newcomers := active[is_wanted[active]]):
            members.add(newcomers)
            among = np.append(among, np.ones(len(newcomers), dtype=bool))
        if self._delegate and (multipliers := self._delegate(self._problem, members.indices[among])) is not None:
            # The other solver names the supports. Solving on them removes its tolerance from the step.
            order = np.argsort(-multipliers)[: max(np.count_nonzero(multipliers), 1)]
            self._solver.guess(np.flatnonzero(among)[order])
        return self._solver.solve(may_overlap=False, among=among)
