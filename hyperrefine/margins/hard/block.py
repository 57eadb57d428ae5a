"""The block method: the paper's loop, admitting many blocking rows at each scan.

1. The working set is the last support vectors, and the rows that score least under the last local optimum.
2. Find its optimum, roughly at first.
3. Scan all rows against that optimum.
4. Rotate toward it as far as the margin grows. Until some local optimum separates all rows, there is nothing to rotate.

Rows are dropped from the working set only when the upper bound or the sum of the multipliers has set a new record, so
the loop cannot cycle.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np

from hyperrefine.engine.constraints import Constraints
from hyperrefine.engine.patience import Patience
from hyperrefine.engine.working_set import EXACT, LocalSolver, Outcome, WorkingSet
from hyperrefine.margins.hard.records import Bound, Separator, Step
from hyperrefine.margins.hard.rotation import centre, rotate
from hyperrefine.margins.hard.survey import Question, Survey, survey
from hyperrefine.numerics.arithmetic import Floats, Indices, lowest
from hyperrefine.rows import COPIED_ENTRIES

# A scan admits up to this share of the number of support vectors, and always has room for this many rows.
GROWTH = 0.6
SMALLEST_BLOCK = 64
# A local optimum may be this far off until the violators are under this share of the support vectors.
# So a row this far outside the margin may soon be a violator, and is admitted or kept too.
ROUGH = 0.1
# Between scans of large data, the loop works on a pool of near rows, which holds at most one row in this many.
TALL = 8

# Given the rows that may overlap, with their multipliers, it returns a proof that they do, if it finds one.
WitnessFinder = Callable[[Indices, Floats], Bound | None]


class BlockMethod:
    def __init__(self, members: WorkingSet, current: Separator | None, find_witness: WitnessFinder) -> None:
        self.members, self.current, self._find_witness = members, current, find_witness
        self._rows = members.whole
        self._pool: tuple[Indices, Constraints] | None = None  # near rows in memory, which include the members
        self._pool_size = min(
            4 * SMALLEST_BLOCK * self._rows.size,
            COPIED_ENTRIES // 4 // self._rows.row_entries,
            self._rows.count // TALL,
        )
        self._ratio, self._total = 1.0, 0.0  # at the last search for a witness

    def steps(self, solver: LocalSolver, accuracy: float = ROUGH, *, has_successor: bool = False) -> Iterator[Step]:
        """With a successor, it ends when the rows seem to overlap but no witness can be found."""
        members, patience = self.members, Patience()
        # From no start at all, an even sample saves the first two scans or so.
        if self.current is None and not members.scaled.any() and self._is_tall(len(members)):
            sample = np.linspace(0, self._rows.count - 1, self._pool_size, dtype=np.intp)
            self._fill_pool(np.setdiff1d(sample, members.indices, assume_unique=True))
        while not patience.is_spent:
            patience.step()
            outcome = solver.improve(members, accuracy)
            if self.current is None and (witness := self._witness(ROUGH, is_last_chance=outcome is Outcome.STUCK)):
                yield Step(None, witness, len(members), settled=True)
                return
            if outcome is Outcome.STUCK or (has_successor and self._ratio < ROUGH**3):
                return
            bound = Bound.of(members.constraints, members.indices, members.scaled)
            supports = 0 if bound is None else len(bound.indices)
            has_fallen = bound is not None and patience.note("bound", bound.value, 1 - math.sqrt(EXACT))
            has_fallen |= patience.note("total", 1 / (members.scaled.sum() or math.inf) or math.inf)
            patience.note("violation", float(members.violations().max()))
            # A plane that leans on far more rows than it has coordinates would draw in most of the data.
            if outcome is Outcome.IMPROVED and (accuracy <= EXACT or supports > 2 * self._rows.size + SMALLEST_BLOCK):
                continue
            count = max(int(GROWTH * supports), SMALLEST_BLOCK)
            found = self._survey_pool(count)
            if found is None:
                found = self._survey_all(count)
                is_settled = accuracy <= EXACT and not found.violators
                alpha = self._advance(found, is_settled)
                yield Step(self.current, bound, len(members), alpha, is_settled)
                if is_settled:
                    return
            if found.violators and (outcome is Outcome.SOLVED or has_fallen):
                patience.forget("violation")
            worst = 1 - float(found.scores.min(initial=1.0))
            accuracy = EXACT if found.violators <= ROUGH * supports else min(ROUGH * worst, ROUGH)
            self._admit(found.newcomers[lowest(found.scores, count)], supports if has_fallen else len(members))

    def follow(self, path: Iterator[float]) -> Iterator[Step]:
        """Rotate toward each plane of an interior-point method, whose members are all the rows."""
        members = self.members
        for _ in path:
            # On this path the ratio is low at first even if the rows are separable, and it falls quickly if not.
            if self.current is None and (witness := self._witness(ROUGH**4)):
                yield Step(None, witness, len(members), settled=True)
                return
            alpha = self._advance(self._survey_all(0), is_optimum=False)
            bound = Bound.of(members.constraints, members.indices, members.scaled)
            yield Step(self.current, bound, len(members), alpha)

    def _witness(self, low: float, *, is_last_chance: bool = False) -> Bound | None:
        """‖w‖² / Σa falls to 0 if the rows overlap, and ends at 1 if not. While it is low, a witness is sought."""
        w, total = self.members.plane[: self._rows.width], float(self.members.scaled.sum())
        ratio = float(w @ w) / total if total > 0 else 1.0
        is_new = ratio < ROUGH * self._ratio or ROUGH * total > self._total
        if not ((ratio < low and is_new) or is_last_chance):
            return None
        self._ratio, self._total = ratio, total
        return self._find_witness(self.members.indices, self.members.scaled)

    def _question(self, members: Indices, count: int) -> Question:
        return Question(self.members.plane, members, count, 1 + ROUGH, 1 - EXACT - self.members.noise)

    def _survey_pool(self, count: int) -> Survey | None:
        """The pool's violators, unless it has too few."""
        if self._pool is None:
            return None
        indices, rows = self._pool
        found = survey(rows, self._question(indices.searchsorted(self.members.indices), count))
        # The cheaper a scan of all rows is beside one of the pool, the sooner it is worth making.
        is_spent = found.violators <= count * TALL * len(indices) // self._rows.count
        return None if is_spent else found._replace(newcomers=indices[found.newcomers])

    def _survey_all(self, count: int) -> Survey:
        rows, members = self._rows, self.members
        question, is_tall = self._question(members.indices, count), self._is_tall(count)
        if is_tall:
            question = question._replace(most=self._pool_size, near=math.inf)
        if self.current is not None:
            ceiling = float(rows.select(self.current.nearest).scores(members.plane).max())
            question = question._replace(start=self.current.plane, ceiling=ceiling + EXACT + members.noise)
        found = survey(rows, question)
        self._pool = None
        if is_tall and found.violators:
            self._fill_pool(found.newcomers)
        return found

    def _is_tall(self, count: int) -> bool:
        return self._rows.count * self._rows.row_entries > COPIED_ENTRIES // 2 and self._pool_size > 2 * count

    def _fill_pool(self, newcomers: Indices) -> None:
        indices = np.sort(np.append(self.members.indices, newcomers))
        self._pool = indices, self._rows.select(indices)

    def _advance(self, found: Survey, is_optimum: bool) -> float | None:
        """Move toward the local optimum. Returns α, if there was a hyperplane to move."""
        current, goal, noise = self.current, self.members.plane, self.members.noise
        if current is None or is_optimum:
            self.current = centre(self._rows, goal, found.front, found.front.end, noise)
            if current is None:
                return None
            # At the optimum the margin is flat to rounding, so only the goal itself has the right direction.
            if self.current is not None and self.current.margin > current.margin * (1 - 4 * (EXACT + noise)):
                return 1.0
        self.current, alpha = rotate(self._rows, current, goal, found.front)
        return alpha

    def _admit(self, newcomers: Indices, supports: int) -> None:
        if not len(newcomers):
            return
        members = self.members
        # Near the rank, the rows that have just left the support vectors are soon needed again.
        spare = int(2 * supports * min(supports / self._rows.size, 1.0) ** 2)
        is_kept = (members.scaled > 0) | (members.shortfalls > -ROUGH)
        is_kept[lowest(-members.shortfalls, supports + spare)] = True
        kept = np.flatnonzero(is_kept)
        indices = np.append(members.indices[kept], newcomers)
        rows = (
            self._rows.select(indices)
            if self._pool is None
            else self._pool[1].select(self._pool[0].searchsorted(indices))
        )
        members.exchange(kept, newcomers, rows)
