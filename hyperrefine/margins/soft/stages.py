"""The soft margin's ladder. Each stage goes on from the plane and the multipliers that the last one left."""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from hyperrefine.engine.active_set import LARGEST_SPARSE_BASIS, ActiveSetSolver, is_affordable, prefers_gram
from hyperrefine.engine.axes import Axes, can_rotate
from hyperrefine.engine.constraints import Units
from hyperrefine.engine.descent import CoordinateDescent
from hyperrefine.engine.driver import Stage
from hyperrefine.engine.interior import ExactInteriorPoint, InteriorPoint, allowance
from hyperrefine.engine.newton import NewtonSolver
from hyperrefine.engine.settings import Settings
from hyperrefine.engine.working_set import EXACT, Dual, LocalSolver, WorkingSet
from hyperrefine.margins.soft.losses import LOSSES
from hyperrefine.margins.soft.rounds import FEW, Iterate, measure, rounds
from hyperrefine.margins.soft.sample import HINGE, sample_size, sampled_steps
from hyperrefine.margins.soft.separable import hard_steps, is_dwarfed, is_nearly_separated
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result
from hyperrefine.numerics import kernels
from hyperrefine.numerics.arithmetic import lowest
from hyperrefine.rows import COPIED_ENTRIES, Scattered

# The active-set solver's pool has at most this many rows, or three for each column.
ACTIVE_POOL = 1000
# Below this gap the active set has few exchanges left to make, and coordinate descent would only crawl.
HANDOVER = 1e-4
# QR of rows with this many for count·size² takes about a tenth of a second, and the exact path needs about fifty.
LARGEST_QR = 2e9


class Ladder:
    def __init__(self, problem: Problem, units: Units, init: Result, settings: Settings) -> None:
        self._problem, self._units, self._rows, self._settings = problem, units, units.constraints, settings
        self._loss = LOSSES[problem.formulation.loss]
        self.last = start_of(problem, units, init)
        self._most_free = 0  # after any round of coordinate descent
        self._was_hard = False

    def stages(self) -> Iterator[Stage]:
        for stage in self._soft_stages():
            yield stage
            if self._is_due_for_hard:
                yield Stage("hard margin", self._as_hard_margin)

    @property
    def _is_due_for_hard(self) -> bool:
        return not self._was_hard and is_dwarfed(self._problem, self._rows.width, self.last)

    def _soft_stages(self) -> Iterator[Stage]:
        rows, clock, has_kernels = self._rows, self._settings.clock, kernels.repay(self._rows.seconds_without_kernels)
        clock.allow(allowance(rows))
        if self._loss is HINGE and sample_size(rows):
            yield Stage("sample", self._sampled)
        elif has_kernels and self._suits_kernels:
            # On a few dense rows the active set needs no start.
            if self._loss is not HINGE or rows.is_sparse or rows.count > ACTIVE_POOL // 4:
                yield Stage("coordinate descent", self._descend)
            if most := self._active_pool():
                solver = ActiveSetSolver(clock, by_gram=prefers_gram(rows, ACTIVE_POOL), radius=rows.radius)
                yield Stage("active set", partial(self._rounds, lambda: solver, most))
        if self.last.gap < HANDOVER:  # Newton's method has few steps left to take, however long the start took
            clock.work = min(clock.work, clock.allowance / 2)
        gap, most, is_narrow = math.inf, max(ACTIVE_POOL, 3 * rows.size), rows.count * rows.size**2 < LARGEST_QR
        while self.last.gap < gap / 2 or gap == math.inf:  # the ladder is climbed again for as long as that gains
            is_first, gap = gap == math.inf, min(self.last.gap, 1 / FEW) if math.isfinite(self.last.gap) else 1 / FEW
            if not clock.is_overworked:
                yield Stage("newton", partial(self._rounds, lambda: NewtonSolver(clock), math.inf))
            if not self._was_hard and is_nearly_separated(self._members, self.last):
                yield Stage("hard margin", self._as_hard_margin)
            is_stranded = not self.last.gap < FEW**6 and not is_affordable(rows, min(most, rows.count))
            if clock.is_overworked or (is_stranded and clock.allowance < math.inf):
                yield Stage("interior point", self._from_inside)
            clock.allow(math.inf)
            if is_first and can_rotate(rows):
                yield Stage("principal axes", self._on_principal_axes)
            # The squared hinge gives the active set a column for each row, which makes it the slower of the two.
            path = [Stage("exact interior point", self._to_the_end)] * (is_first and is_narrow)
            yield from path * (self._loss is not HINGE)
            rows.measure(lowest(np.abs(self._members.shortfalls), most))
            if is_affordable(rows, min(most, rows.count)):
                yield Stage("exact active set", partial(self._exactly, most, is_balanced=True))
                yield Stage("unbalanced active set", partial(self._exactly, most, is_balanced=False))
            yield from path * (self._loss is HINGE)

    @property
    def _suits_kernels(self) -> bool:
        rows = self._rows
        if rows.is_sparse or not rows.has_matrix:
            return rows.has_matrix
        # A column that outweighs all the others makes the rows nearly parallel, and sweeps then leave Newton's method a
        # worse start than none. On a few rows the active set copes alone.
        is_few = rows.count <= ACTIVE_POOL and self._loss is HINGE
        if not is_few and math.sqrt(2) * rows.sizes[: rows.width].max(initial=0.0) > rows.radius:
            return False
        return rows.is_plain or rows.count * rows.width <= 2 * COPIED_ENTRIES

    def _descend(self) -> Iterator[Iterate]:
        """Dense rows with a hinge go on to the active set as soon as that has little left to do."""
        rows = self._rows
        for iterate in self._rounds(partial(CoordinateDescent, self._settings.clock, self._settings.early_tol), 0):
            yield iterate
            if rows.is_sparse:
                self._most_free = max(self._most_free, len(self._members.free()))
            elif self._loss is HINGE and (iterate.gap < HANDOVER or rows.count <= ACTIVE_POOL):
                return

    def _active_pool(self) -> int:
        """The size of the active set's pool, or 0 unless the exchanges that are left are few or cheap."""
        rows = self._rows
        if rows.is_sparse:  # a climb can leave few rows free for a time
            is_few = self._most_free < min(LARGEST_SPARSE_BASIS, rows.size // 2) and rows.size > ACTIVE_POOL
            return max(ACTIVE_POOL, 2 * self._most_free) * is_few
        free = len(self._members.free())  # each one beyond the rank needs at least one exchange
        is_few = free <= rows.size or (free <= ACTIVE_POOL and not prefers_gram(rows, ACTIVE_POOL))
        return max(ACTIVE_POOL, 2 * rows.size) * (is_few and self._loss is HINGE)

    def _from_inside(self) -> Iterator[Iterate]:
        """Block pivoting finishes, but on a small dense basis the exact active set copes better with a very large C."""
        members, clock = self._members, self._settings.clock
        yield from self._noting(measure(members, self._loss) for _ in InteriorPoint(members, clock).steps())
        if self.last.gap <= EXACT:
            yield self.last._replace(settled=True)
        is_small = len(members.free()) < ACTIVE_POOL and is_affordable(self._rows, 16 * ACTIVE_POOL)
        if is_small and self._loss is HINGE and not self._rows.is_sparse:
            yield from self._exactly(2 * ACTIVE_POOL, is_balanced=True)
        yield from self._rounds(partial(NewtonSolver, clock, is_finishing=True), math.inf)

    def _on_principal_axes(self) -> Iterator[Iterate]:
        """Newton afresh. What it finds is kept for the next stage if it is better than what there was."""
        axes, members = Axes(self._rows), self._members
        rotated = WorkingSet(axes.rows, members.dual, members.costs)
        for iterate in rounds(rotated, NewtonSolver(self._settings.clock), self._loss):
            yield (found := iterate._replace(plane=axes.restored(iterate.plane)))
            if found.objective < self.last.objective:
                self.last = found
        if self.last.plane is not members.plane:
            members.set_plane(self.last.plane)
            members.set_multipliers(self.last.scaled)

    def _to_the_end(self) -> Iterator[Iterate]:
        """The exact interior-point method. Where rounding ends its path early, the best point on it is the answer."""
        axes, least, best = Axes(self._rows) if can_rotate(self._rows) else None, math.inf, None
        members = WorkingSet(axes.rows if axes else self._rows, self._members.dual, self._members.costs)
        for gap in ExactInteriorPoint(members, self._settings.clock).steps():
            iterate = measure(members, self._loss)
            iterate = iterate._replace(plane=axes.restored(iterate.plane)) if axes else iterate
            yield iterate._replace(settled=gap <= EXACT)
            if (merit := iterate.objective * (1 + min(iterate.gap, 1.0))) < least:
                least, best = merit, iterate
        if best:
            yield best._replace(settled=True)

    def _as_hard_margin(self) -> Iterator[Iterate]:
        """If it finds a plane that is about as good as the last, Newton's method goes on from there."""
        self._was_hard, found, clock = True, None, self._settings.clock
        spent = clock.work, clock.allowance
        for found in hard_steps(self._problem, self._units, self.last, clock):
            yield found
        clock.work, clock.allowance = spent
        if found and found.objective < 2 * self.last.objective:
            self.last, clock.work = found, 0.0
            self._members.set_plane(found.plane)
            self._members.set_multipliers(np.asarray(Scattered(self._rows.count, found.indices, found.scaled)))
            self._members.refresh()
            yield from self._rounds(partial(NewtonSolver, clock, is_finishing=True), math.inf)

    def _exactly(self, most: int, *, is_balanced: bool) -> Iterator[Iterate]:
        plane = self._members.plane if is_balanced else None
        before, state = self.last, self._members.state
        yield from self._rounds(partial(ActiveSetSolver.exact, self._settings.clock, self._rows, plane), most)
        if not self.last.objective < 2 * before.objective:  # it was lost, so the next stage starts where it did
            self.last, self._members.state = before, state

    def _sampled(self) -> Iterator[Iterate]:
        return self._noting(sampled_steps(self._problem, self._rows, self.last.plane, self._settings.clock))

    def _rounds(self, make_solver: Callable[[], LocalSolver], most: float) -> Iterator[Iterate]:
        return self._noting(rounds(self._members, make_solver(), self._loss, most=most))

    def _noting(self, iterates: Iterator[Iterate]) -> Iterator[Iterate]:
        for iterate in iterates:
            self.last = iterate
            yield iterate
            if self._is_due_for_hard:
                return

    @cached_property
    def _members(self) -> WorkingSet:
        """All rows, with the start's multipliers if they fit its plane, and else with that plane at its best scale."""
        loss, (plane, indices, scaled, *_) = self._loss, self.last
        members = WorkingSet(self._rows, Dual(loss.cap, loss.curvature), self._problem.costs_of(slice(None)))
        if not plane.any():
            return members
        members.set_plane(plane)
        if len(indices):
            members.set_multipliers(np.asarray(Scattered(len(members), indices, scaled)))
            if measure(members, loss).gap < 2 * FEW:
                return members
            members.scaled, members.combination = np.zeros(len(members)), members.pull
        scores, square = 1 - members.shortfalls, float(plane[: self._rows.width] @ plane[: self._rows.width])
        factors = np.append(0.0, 2.0 ** np.arange(-3, 4) / (np.abs(scores).mean() or 1.0))
        factors = np.append(factors, 1.0)
        best = min(
            factors.tolist(),
            key=lambda t: np.nan_to_num(t * t * square / 2 + members.costs @ loss.value(1 - t * scores), nan=np.inf),
        )
        members.plane, members.shortfalls = best * plane, 1 - best * scores if best else np.ones(len(scores))
        return members


def start_of(problem: Problem, units: Units, init: Result) -> Iterate:
    """The start in the solver's terms. A multiplier that was at its bound stays there, whatever C was."""
    plane = np.zeros(units.constraints.size) if init.w is None else units.plane(init.w, init.b or 0.0)
    plane = plane if np.isfinite(plane @ plane) else np.zeros(len(plane))
    indices, scaled, cap = np.arange(0), np.zeros(0), LOSSES[problem.formulation.loss].cap
    if init.support is not None:
        indices, known = problem.locate(init.support.rows)
        indices, first = np.unique(indices[known], return_index=True)
        scaled = np.clip(init.support.multipliers[known][first] / problem.costs_of(indices), 0.0, cap)
        if init.at_bound is not None and cap < math.inf:
            scaled[init.at_bound[known][first]] = cap
    return Iterate(plane, indices, scaled, math.inf, -math.inf)
