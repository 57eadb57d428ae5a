"""The hard margin's ladder. The first stage answers ordinary problems, and each later one mends a way it can fail."""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from hyperrefine.engine.active_set import LARGEST_SPARSE_BASIS, ActiveSetSolver, is_affordable, prefers_gram
from hyperrefine.engine.axes import LARGEST_SVD, Axes, can_rotate
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import DISPARITY, SMALL_SPARSE_FACTOR, Constraints
from hyperrefine.engine.descent import CoordinateDescent
from hyperrefine.engine.driver import Stage
from hyperrefine.engine.interior import InteriorPoint, allowance
from hyperrefine.engine.newton import NewtonSolver
from hyperrefine.engine.ridge import is_factorised
from hyperrefine.engine.working_set import EXACT, Dual, LocalSolver, WorkingSet
from hyperrefine.margins.hard.block import ROUGH, BlockMethod
from hyperrefine.margins.hard.records import Bound, Step
from hyperrefine.margins.hard.start import Start
from hyperrefine.margins.hard.witness import find_witness
from hyperrefine.model.problem import Problem
from hyperrefine.numerics import kernels
from hyperrefine.numerics.arithmetic import Floats, lowest, norm


class Ladder:
    """It holds what one stage hands the next: the working rows, the best separator and the last multipliers."""

    def __init__(self, problem: Problem, rows: Constraints, start: Start, clock: Clock) -> None:
        self._problem, self.rows, self.clock = problem, rows, clock
        self.indices, self.current, self.bound = start.indices, start.current, start.bound
        self._plane: Floats | None = None  # the last local optimum
        self._swept: WorkingSet | None = None  # all rows, as coordinate descent has just left them

    def stages(self) -> Iterator[Stage]:
        rows, clock = self.rows, self.clock
        has_kernels = kernels.repay(rows.seconds_without_kernels)
        clock.allow(allowance(rows))
        if not is_factorised(rows, rows.count) and (rows.has_matrix or not has_kernels):
            yield Stage("coordinate descent" if has_kernels else "newton", partial(self._all_rows, has_kernels))
            if self._swept and self._narrow_to_few(self._swept):
                solver = ActiveSetSolver(clock, by_gram=True, radius=rows.radius)
                yield Stage("active set", partial(self._search, solver))
        elif has_kernels:
            yield Stage("active set", partial(self._search, self._quick_solver(rows)))
        if (has_kernels or is_factorised(rows, rows.count)) and not clock.is_overworked:
            yield Stage("newton", partial(self._search, NewtonSolver(clock)))
        # Rows that are too many for the exact active set have no other way forward.
        is_stranded = self._is_far and not is_affordable(rows, len(self.indices))
        if clock.is_overworked or (is_stranded and clock.allowance < math.inf):
            yield Stage("interior point", self._from_inside)
        clock.allow(math.inf)
        yield from self.careful_stages()

    def careful_stages(self) -> Iterator[Stage]:
        self._swept = None
        rows, sizes = self.rows, self.rows.measure(self.indices)[: self.rows.width]
        is_uneven = sizes.max() > DISPARITY**2 * sizes[sizes > 0].min(initial=math.inf)
        if self.current is None and is_uneven:
            yield Stage("balanced columns", partial(self._balanced, self._quick_solver, is_careful=False))
        if rows.width > LARGEST_SVD and can_rotate(rows):  # with fewer columns, the exact active set is as quick
            yield Stage("principal axes", self._on_principal_axes)
        if is_affordable(rows, len(self.indices)):
            yield Stage("exact active set", partial(self._search_exactly, is_balanced=True))
            if self.current is None:
                exact = partial(ActiveSetSolver.exact, self.clock, plane=None)
                yield Stage("balanced exact active set", partial(self._balanced, exact, is_careful=True))
                yield Stage("exact active set", partial(self._search_exactly, is_balanced=True))
            # Large columns that nearly repeat each other can carry the penalty between them, so this shrinks none.
            yield Stage("unbalanced active set", partial(self._search_exactly, is_balanced=False))

    @property
    def _is_far(self) -> bool:
        return not (self.current and self.bound and self.current.margin > (1 - ROUGH**6) * self.bound.value)

    def _quick_solver(self, rows: Constraints) -> LocalSolver:
        if kernels.repay() and (is_factorised(rows, rows.count) or not rows.has_matrix):
            return ActiveSetSolver(self.clock, by_gram=prefers_gram(rows), radius=rows.radius)
        return NewtonSolver(self.clock)

    def _all_rows(self, has_kernels: bool) -> Iterator[Step]:
        """Many sparse rows are cheap to sweep, and a large share of them are support vectors."""
        self.indices = np.arange(self.rows.count)
        return self._search(CoordinateDescent(self.clock) if has_kernels else NewtonSolver(self.clock))

    def _narrow_to_few(self, members: WorkingSet) -> bool:
        """Keep only the rows near the margin, if coordinate descent has left few enough for the active set."""
        if not 0 < (free := len(members.free())) < min(LARGEST_SPARSE_BASIS, self.rows.size // 2):
            return False
        self.indices = np.sort(lowest(-members.shortfalls - (members.scaled > 0), 2 * free))
        return True

    def _from_inside(self) -> Iterator[Step]:
        self._swept, members = None, WorkingSet(self.rows, Dual(), np.ones(self.rows.count))
        method = BlockMethod(members, self.current, partial(find_witness, self._problem, self.clock))
        yield from self._noting(method.follow(InteriorPoint(members, self.clock).steps()))
        yield from self._noting(method.steps(NewtonSolver(self.clock, is_finishing=True), EXACT))
        if (is_near := (members.scaled > 0) | (np.abs(members.shortfalls) < ROUGH)).any():
            self.indices, self._plane = members.indices[is_near], members.plane

    def _noting(self, steps: Iterator[Step]) -> Iterator[Step]:
        for step in steps:
            self.current, self.bound = step.separator, step.bound or self.bound
            yield step

    def _search_exactly(self, *, is_balanced: bool) -> Iterator[Step]:
        plane = self._plane if self.current is None else self.current.plane
        return self._search(
            ActiveSetSolver.exact(self.clock, self.rows, plane if is_balanced else None), is_careful=True
        )

    def _search(self, solver: LocalSolver, *, is_careful: bool = False) -> Iterator[Step]:
        method = self._method(self.rows, is_careful=is_careful)
        method.current = self.current
        rows = self.rows
        is_small = not rows.is_sparse or min(rows.count, rows.size) <= SMALL_SPARSE_FACTOR
        has_successor = not is_careful and is_small and is_affordable(rows, min(rows.count, rows.size))
        if self._swept:
            method.members.set_multipliers(self._swept.scaled[method.members.indices])
            method.members.set_plane(self._swept.plane)
        elif self.bound is not None and (self.current is not None or self._plane is None):
            _resume(method.members, self.bound)
        # A start whose own support vectors nearly lie on its margin is close to the optimum.
        scaled = method.members.scaled
        is_warm = scaled.any() and float(np.abs(method.members.shortfalls[scaled > 0]).max()) < ROUGH**2
        accuracy = EXACT if is_careful or is_warm else ROUGH
        yield from self._noting(method.steps(solver, accuracy, has_successor=has_successor))
        self.indices, self._plane = method.members.indices, method.members.plane
        self._swept = method.members if isinstance(solver, CoordinateDescent) else None

    def _balanced(self, make_solver: Callable[[Constraints], LocalSolver], *, is_careful: bool) -> Iterator[Step]:
        """Whether the rows are separable does not depend on the columns' units, so this gives all the same size."""
        sizes = np.where(self.rows.sizes > 0, self.rows.sizes, 1.0)
        rows = self.rows.rescaled(sizes[: self.rows.width])
        rows.sizes = self.rows.sizes / sizes
        solver = make_solver(rows)
        method = self._method(rows, is_careful=is_careful)
        for step in method.steps(solver):
            self.indices = method.members.indices
            if step.separator is not None:
                plane = step.separator.plane / sizes
                self.current = step.separator._replace(plane=plane, margin=1 / norm(plane[: rows.width]))
                self.bound = step.bound and Bound.of(self.rows.select(step.bound.indices), *step.bound[:2])
                yield Step(self.current, self.bound, step.active)
                return
            yield step if step.settled else step._replace(bound=None)

    def _on_principal_axes(self) -> Iterator[Step]:
        axes = Axes(self.rows)
        self.clock.check()
        method = self._method(axes.rows, is_careful=False)
        method.current = self.current and self.current._replace(plane=axes.rotated(self.current.plane))
        for step in method.steps(self._quick_solver(axes.rows)):
            self.current = step.separator and step.separator._replace(plane=axes.restored(step.separator.plane))
            self.indices, self.bound = method.members.indices, step.bound or self.bound
            yield step._replace(separator=self.current)

    def _method(self, rows: Constraints, *, is_careful: bool) -> BlockMethod:
        members = WorkingSet(rows, Dual())
        is_all = len(self.indices) == rows.count and rows.is_plain
        members.exchange(
            self.indices[:0],
            np.arange(rows.count) if is_all else self.indices,
            rows if is_all else rows.select(self.indices),
        )
        return BlockMethod(members, None, partial(find_witness, self._problem, self.clock, is_careful=is_careful))


def _resume(members: WorkingSet, bound: Bound) -> None:
    """Take up these multipliers at the scale that is best for the dual, with the plane that they describe."""
    scaled, rows = np.zeros(len(members)), members.whole
    _, positions, known = np.intersect1d(members.indices, bound.indices, assume_unique=True, return_indices=True)
    # Multipliers that nearly prove an overlap would be huge at that scale, and mostly rounding.
    if not len(known) or not bound.value > rows.radius * math.sqrt(EXACT) / DISPARITY:
        return
    scaled[positions] = bound.multipliers[known] / bound.multipliers.sum() / bound.value**2
    members.set_multipliers(scaled)
    members.set_plane(np.append(members.combination[: rows.width], np.zeros(rows.intercepts)))
    if rows.intercepts == 1:
        b = float((members.constraints.sides * members.shortfalls) @ scaled / scaled.sum())
        members.set_plane(np.append(members.plane[: rows.width], b))
