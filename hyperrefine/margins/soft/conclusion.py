"""From the solver's best hyperplane and multipliers to a certified result."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache, partial

import numpy as np

from hyperrefine.engine.constraints import Constraints, Units
from hyperrefine.engine.settings import Progress, Settings, describe
from hyperrefine.engine.working_set import EXACT
from hyperrefine.margins.polish import polished
from hyperrefine.margins.soft.certificate import at_bound, balanced, caps, certify
from hyperrefine.margins.soft.losses import LOSSES
from hyperrefine.margins.soft.rounds import FEW, Iterate
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Result, Status, Support
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, accurate_dot, norm
from hyperrefine.rows import Scattered, row_blocks


class Best:
    """The least objective and the greatest dual objective may be from different steps."""

    def __init__(self, problem: Problem, units: Units, first: Iterate, settings: Settings) -> None:
        self._problem, self._units, self._settings = problem, units, settings
        self._step = self._primal = self._dual = self._least = first
        self._highest = first.dual_objective
        self._verdict: Result | None = None

    def update(self, step: Iterate) -> bool:
        self._step = step
        if step.settled or step.objective < self._primal.objective:
            self._primal = step
        if step.objective < self._highest * (1 - FEW):  # that estimate of the dual was far from a bound
            self._dual, self._highest = step, step.dual_objective
        if step.settled or step.dual_objective > self._dual.dual_objective:
            self._dual = step
        self._least = step if step.objective < self._lowest else self._least
        self._highest = max(self._highest, step.dual_objective)
        return step.settled or self._settings.is_near_enough(self._gap)

    @property
    def _lowest(self) -> float:
        return self._least.objective

    @property
    def _gap(self) -> float:
        return min(max(1 - self._highest / self._lowest, 0.0), 1.0) if self._lowest < math.inf else 1.0

    def progress(self, iteration: int) -> Progress:
        plane = self._primal.plane
        margin = 1 / length if (length := norm(plane[: self._units.constraints.width])) > 1e-300 else None
        figures = (margin, None, self._gap, self._step.active, None, self._settings.clock.elapsed)
        objectives = (self._lowest, min(max(self._highest, 0.0), self._lowest)) if self._lowest < math.inf else ()
        return Progress(iteration, *figures, *self._units.hyperplane(plane), *objectives)

    def conclude(self, iterations: int) -> Result:
        """The first of a few nearly equal candidates whose gap is within the tolerance, or else the best so far."""
        results = [] if self._verdict is None else [replace(self._verdict, iterations=iterations)]
        for candidate in self._candidates():
            self._settings.clock.break_silence()
            results.append(result := certified(self._problem, *candidate, self._settings, iterations))
            if result.status is Status.OPTIMAL and (result.gap or 0.0) <= self._settings.tol:
                break
        if (result.dual_objective or 0.0) < 0:  # far from the optimum, multipliers can bound less than none at all
            w, b = self._units.hyperplane(self._least.plane)
            results.append(certified(self._problem, w, b, np.arange(0), np.zeros(0), self._settings, iterations))
        self._verdict = min(
            reversed(results), key=lambda one: (one.status is not Status.OPTIMAL, one.gap, one.objective)
        )
        return self._verdict

    def is_final(self, result: Result) -> bool:
        """A gap within the floor is put down to rounding only if the solver sees much less of it."""
        return (gap := result.gap or 0.0) <= max(self._settings.tol, DEFAULT_TOL) / FEW or self._step.gap < FEW * gap

    def explained(self, result: Result) -> Result:
        return result

    def _candidates(self) -> Iterator[tuple[Floats, float, Indices, Floats]]:
        problem, rows, plane = self._problem, self._units.constraints, self._primal.plane
        loss = LOSSES[problem.formulation.loss]
        used = self._dual.scaled.nonzero()[0]
        indices, scaled = self._dual.indices[used], self._dual.scaled[used]
        forms = [(plane, scaled)]
        if self._primal.settled and (tidied := _tidied(problem, rows, plane, indices, scaled)):
            forms.insert(0, tidied)
        for plane, scaled in forms:
            (w, b), limits = self._units.hyperplane(plane), caps(problem, indices)
            multipliers = scaled * problem.costs_of(indices)
            if problem.formulation.intercept:
                multipliers = _balanced(problem.y[indices], multipliers, limits)
            elif problem.balance and len(indices):
                multipliers = problem.balance.mended(indices, multipliers, limits)
            support = indices[multipliers > 0], multipliers[multipliers > 0]
            yield w, b, *support
            if not (self._step.settled or self._settings.is_near_enough(self._gap)) or self._settings.clock.is_up():
                return
            allowed = math.sqrt(max(self._settings.tol, EPS) * float(multipliers.sum())) / 8
            is_on_margin = (multipliers > 0) & (multipliers < limits) & (scaled * loss.curvature < EXACT)
            stretched, better = cache(partial(_stretched, problem, w, b, indices[is_on_margin])), None
            for better in polished(problem, w, *support, loss.cap, allowed):
                yield w, b, *better
                if self._primal.settled:
                    yield *stretched(), *better
            if self._primal.settled and not better:
                yield *stretched(), *support


def certified(
    problem: Problem, w: Floats, b: float, indices: Indices, multipliers: Floats, settings: Settings, iterations: int
) -> Result:
    """A result whose status and figures are the certificate's."""
    certificate = certify(problem, w, b, indices, multipliers, settings.tol)
    return Result(
        status=certificate.status(settings.tol),
        w=w,
        b=b,
        margin=certificate.margin,
        objective=certificate.objective,
        dual_objective=certificate.dual_objective,
        gap=certificate.gap,
        floor=certificate.floor,
        support=Support(problem.row_numbers(indices), multipliers),
        at_bound=at_bound(problem, indices, multipliers),
        iterations=iterations,
        **describe(problem, settings),
    )


def _tidied(
    problem: Problem, rows: Constraints, plane: Floats, indices: Indices, scaled: Floats
) -> tuple[Floats, Floats] | None:
    """With a w that is only rounding set to zero, and b in the middle if a whole interval is optimal."""
    w, tidy = plane[: rows.width], None
    if not len(scaled):
        return None
    if norm(w) * rows.radius < math.sqrt(EXACT):
        total = float(scaled @ problem.costs_of(indices))
        if float(np.abs(w) @ rows.sizes[: rows.width]) < math.sqrt(EXACT) and norm(w) < EXACT * total * rows.radius:
            b = plane[rows.width :]
            plane = np.append(0 * w, np.where(np.abs(np.abs(b) - 1) < math.sqrt(EXACT), np.sign(b), b))
            tidy = plane, scaled
    if (
        LOSSES[problem.formulation.loss].cap != 1
        or scaled.max() < 1 - EXACT
        or np.abs(scaled - scaled.round()).max() > EXACT
    ):
        return tidy
    if rows.intercepts == 1:
        is_bound = Scattered(rows.count, indices, scaled.round())
        visit = partial(_room_for_intercept, np.append(plane[:-1], 0.0))
        rise, fall = rows.reduce(visit, partial(np.minimum), is_bound)
        plane = np.append(plane[:-1], (rise - fall) / 2) if rise + fall < math.inf else plane
    return plane, scaled.round()


def _room_for_intercept(plane: Floats, block: Constraints, first: int, is_bound: Floats) -> Floats:
    """How far b can rise from zero, and how far it can fall, before some row crosses the margin."""
    moves, limits_rise = (1 - block.scores(plane)) * block.sides, (block.sides > 0) == (is_bound > 0)
    return np.array([moves[limits_rise].min(initial=np.inf), -moves[~limits_rise].max(initial=-np.inf)])


def _balanced(y: Floats, multipliers: Floats, limits: Floats) -> Floats:
    """Multipliers with Σa·y = 0. What little is amiss is made up by the free ones, where it costs next to nothing."""
    excess = float(multipliers @ y)
    room = np.minimum(multipliers, limits - multipliers)
    if abs(excess) < (total := float(room.sum())):
        multipliers = np.minimum(multipliers - y * room * (excess / total), limits)
    return balanced(multipliers, y)


def _stretched(problem: Problem, w: Floats, b: float, free: Indices) -> tuple[Floats, float]:
    """Scaled up until every free row is just outside the margin. Inside it, a rounding error costs C times itself."""

    def shortfalls(w: Floats, b: float) -> tuple[Floats, float]:
        """The greatest in each class, and the size of the largest score's terms."""
        greatest, size = np.zeros(2) - np.inf, 0.0
        for part in row_blocks(problem.rows, len(free)):
            scores, y = accurate_dot(problem.rows.take(free[part]), w, b), problem.y[free[part]]
            np.maximum.at(greatest, (y > 0).astype(np.intp), 1 - y * scores.value + 2 * scores.error + EPS)
            size = max(size, float(scores.magnitude.max()))
        return greatest, size

    # Scaling rounds w and b anew, and b can take up what that does to all rows alike. So the least factors go first.
    excess, stretched = 0.0, (w, b)
    while excess < 1:
        stretched = w * (1 + excess), b * (1 + excess)
        greatest, size = shortfalls(*stretched)
        if has_both := problem.formulation.intercept and np.isfinite(greatest).all():
            stretched = stretched[0], stretched[1] + float(greatest[1] - greatest[0]) / 2
            greatest, size = shortfalls(*stretched)
        if not greatest.max() > 0:
            break
        excess = max(
            2 * excess, EPS * size / 64, EPS, 0.0 if excess else float(greatest.mean() if has_both else greatest.max())
        )
    return stretched
