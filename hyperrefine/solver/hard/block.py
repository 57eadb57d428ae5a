"""The block method: the paper's loop, admitting many blocking rows at each scan.

1. The working set is the last supports, the rows now nearest, and the rows that most violate the last
   local optimum.
2. Find its optimum u, roughly at first.
3. Score every row against u.
4. Rotate toward u as far as the margin grows. Until some u separates all rows, there is nothing to rotate.

Rough solves and dropped rows could cycle. When the upper bound stops falling, or the certificate rejects
the answer, the exact solver takes over and no row is dropped again, which must end.
"""

import math
from collections.abc import Generator, Iterator
from typing import Protocol

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, lowest, norm
from hyperrefine.solver.hard.newton import NewtonSolver
from hyperrefine.solver.hard.rotation import Scanned, advance
from hyperrefine.solver.hard.start import Start
from hyperrefine.solver.hard.working_set import SMALLEST_BLOCK, WorkingSet, block_size
from hyperrefine.solver.records import Local, Plane, Step

# Rows that score below this are admitted beside the violators, since they are likely to be the next.
NEAR_SCORE = 1.1
# The fast solver has this many iterations to lower the upper bound by this share.
PATIENCE = 8
PROGRESS = 1e-6


class LocalSolver(Protocol):
    members: WorkingSet

    def solve(self, *, may_overlap: bool) -> Local | None: ...

    def admit(self, newcomers: Indices, scores: Floats, violators: int) -> None: ...


class BlockMethod:
    def __init__(self, problem: Problem, start: Start, clock: Clock, slack: float) -> None:
        self._problem, self._start, self._clock, self._slack = problem, start, clock, slack
        self.current: Scanned | None = start.current
        self._bound = start.bound

    def __iter__(self) -> Iterator[Step]:
        fast = NewtonSolver(WorkingSet(self._problem, self._first_rows()), self._clock, self._slack)
        resumed = self._bound and fast.resume(self._bound, self._start.normal)
        yield from self._iterate(fast, resumed, PATIENCE)
        yield from self.exact_steps(fast.members.indices)

    def exact_steps(self, indices: Indices) -> Iterator[Step]:
        indices = yield from self._exact_run(indices)
        if self.current is None:
            # Whether the rows overlap does not depend on the columns' scales, so try again without them.
            even = WorkingSet(self._problem, indices, by_column=True)
            yield from self._iterate(NewtonSolver(even, self._clock, self._slack), None, 4 * PATIENCE)
            indices = even.indices
        # A second run is centred on a support of the last, which makes its rounding smaller.
        yield from self._exact_run(indices)

    def _exact_run(self, indices: Indices) -> Generator[Step, None, Indices]:
        """Returns the rows that the working set ends with."""
        from hyperrefine.solver.hard.active_set import ActiveSetSolver  # brings in SciPy

        exact = ActiveSetSolver.near(self._problem, indices, self._bound, self._clock, self._slack)
        yield from self._iterate(exact, None, math.inf)
        return exact.members.indices

    def _iterate(self, solver: LocalSolver, local: Local | None, patience: float) -> Iterator[Step]:
        record, stalls = math.inf, 0
        while stalls < patience and (local := local or solver.solve(may_overlap=self.current is None)):
            self._bound = local.bound or self._bound
            if local.plane is None:
                yield Step(None, local.bound, len(solver.members), None, settled=True)
                return
            scores = self._scores(local.plane, solver.members)
            newcomers, violators = self._newcomers(solver.members, scores, local)
            settled = local.exact and not violators
            among, y = self._shortlist(solver.members, newcomers), self._problem.y
            loss = 10 * self._slack + 4 * local.noise if settled else None
            self.current, alpha = advance(self.current, local.plane.w, scores, y, local.noise, among, loss)
            yield Step(self.current and self.current.separator, local.bound, len(solver.members), alpha, settled)
            if settled:
                return
            solver.admit(self._with_nearest(newcomers, solver.members), scores, violators)
            value = local.bound.value if local.bound else math.inf
            record, stalls = (value, 0) if value < record * (1 - PROGRESS) else (record, stalls + 1)
            local = None

    def _scores(self, plane: Plane, members: WorkingSet) -> Floats:
        """By a scan, unless the plane is parallel to the start, whose scores are known. They serve only once."""
        (_, known, _, _, normal), self._start = self._start, Start()
        if known is None or normal is None:
            return plane.scan(self._problem)
        ratio = norm(plane.w) / norm(normal)
        if not norm(plane.w - ratio * normal) <= 8 * EPS * norm(plane.w):
            return plane.scan(self._problem)
        row, y = members.indices[0], self._problem.y
        score = members.z[0] @ (plane.w * members.unit) + y[row] * plane.b
        return ratio * known + y * float(y[row] * (score - ratio * known[row]))

    def _newcomers(self, members: WorkingSet, scores: Floats, local: Local) -> tuple[Indices, int]:
        """The outside rows to admit, and how many outside rows violate the local optimum."""
        near = scores < NEAR_SCORE
        near[members.indices] = False
        indices = np.flatnonzero(near)
        nearness = scores[indices]
        violators = int(np.count_nonzero(nearness < 1 - max(self._slack, local.noise)))
        supports = len(local.bound.indices) if local.bound else 0
        return indices[lowest(nearness, block_size(self._problem, supports))], violators

    def _shortlist(self, members: WorkingSet, newcomers: Indices) -> Indices | None:
        """A few rows that include the lowest of each class, if the newcomers are from both."""
        sides = self._problem.y[newcomers]
        return np.append(members.indices, newcomers) if abs(sides.sum()) < len(sides) else None

    def _with_nearest(self, newcomers: Indices, members: WorkingSet) -> Indices:
        nearest = () if self.current is None else self.current.separator.nearest
        absent = [row for row in nearest if row not in members.indices and row not in newcomers]
        return np.append(newcomers, absent) if absent else newcomers

    def _first_rows(self) -> Indices:
        """The start's supports; or else from each class the rows nearest the start, or an even sample."""
        start, chosen = self._start, []
        if start.bound is not None:
            return start.bound.indices
        for side in (self._problem.y < 0, self._problem.y > 0):
            indices = np.flatnonzero(side)
            if start.scores is None:
                chosen.append(indices[:: max(2 * len(indices) // SMALLEST_BLOCK, 1)])
            else:
                scores = start.scores[indices]
                active = int(np.count_nonzero(scores < NEAR_SCORE)) if start.current else 0
                count = max(min(active, self._problem.rows.shape[1]), SMALLEST_BLOCK // 2)
                chosen.append(indices[lowest(scores, count)])
        return np.concatenate(chosen)
