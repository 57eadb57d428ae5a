"""A hard-margin solve from start to result."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial

import numpy as np

from hyperrefine.engine.clock import Clock
from hyperrefine.engine.settings import Progress, Settings
from hyperrefine.margins.hard.certificate import relative_gap
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Status
from hyperrefine.solver.driver import near_enough, run, with_reduction
from hyperrefine.solver.hard.block import BlockMethod
from hyperrefine.solver.hard.conclusion import conclude, intercept
from hyperrefine.solver.hard.start import Start, prepare
from hyperrefine.solver.records import Step
from hyperrefine.solver.reduction import Reduction

# Takes the plain problem, the start, the clock and the slack.
Method = Callable[[Problem, Start, Clock, float], Iterable[Step]]

# Sparse rows are made dense for the working set if it could then hold no more than this.
DENSE_ENTRIES = 2**22


# The solver tests for overflow where it matters, and the certificate has the last word.
@np.errstate(all="ignore")
def solve_hard(problem: Problem, init: Result, settings: Settings, method: Method | None = None) -> Result:
    return with_reduction(partial(_solve, method=method), problem, init, settings)


def _solve(reduction: Reduction, init: Result, settings: Settings, method: Method | None) -> Result:
    start = prepare(reduction.problem, reduction.start(init))
    notes = start.notes
    if init.status is Status.NOT_SEPARABLE:
        rechecked = conclude(reduction, None, start.bound, settings, 0)
        if rechecked.status is Status.NOT_SEPARABLE:
            return rechecked
        notes = ("The start's proof of overlap does not hold on this data.",)
    settings = settings._replace(notes=settings.notes or notes)
    steps = (method or _block_steps)(reduction.problem, start, settings.clock, settings.slack)
    best = _Best(reduction, start, settings)
    del start  # its scores are as long as the data
    return run(steps, best, settings)


def _block_steps(problem: Problem, start: Start, clock: Clock, slack: float) -> Iterator[Step]:
    n, d = problem.rows.shape
    if problem.rows.is_sparse and min(n, 2 * d) * d > DENSE_ENTRIES:
        from hyperrefine.solver.hard.sparse import sparse_steps

        return sparse_steps(problem, start, clock, slack)
    return iter(BlockMethod(problem, start, clock, slack))


class _Best:
    def __init__(self, reduction: Reduction, start: Start, settings: Settings) -> None:
        self._reduction, self._settings = reduction, settings
        self._separator, self._bound = start.current and start.current.separator, start.bound
        self._margin = self._separator and self._separator.margin

    def update(self, step: Step) -> bool:
        self._separator = step.separator or self._separator
        if step.bound and (step.settled or self._bound is None or step.bound.value < self._bound.value):
            self._bound = step.bound
        if self._separator is None:
            return step.settled
        # The last step may lose a rounding error, which is not a fall.
        self._margin = max(self._separator.margin, self._margin or 0.0)
        gap = relative_gap(self._margin, self._bound and self._bound.value)
        return step.settled or self._settings.goal is Status.SEPARATING or near_enough(gap, self._settings)

    def progress(self, step: Step, iteration: int) -> Progress:
        reduction, separator, factor = self._reduction, self._separator, 1 + self._reduction.is_mirrored
        margin = self._margin and factor * self._margin
        ceiling = self._bound and max(factor * self._bound.value, margin or 0.0)
        w = b = None
        if separator:
            w = reduction.weights(separator.w)
            b = 0.0 if reduction.is_mirrored else intercept(reduction.original, w, separator.nearest)
        figures = (margin, ceiling, relative_gap(margin, ceiling), step.active, step.alpha)
        return Progress(iteration, *figures, self._settings.clock.elapsed, w, b)

    def conclude(self, iterations: int) -> Result:
        return conclude(self._reduction, self._separator, self._bound, self._settings, iterations)
