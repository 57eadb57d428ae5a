"""From the solver's best hyperplane and multipliers to a certified result."""

import math
from dataclasses import replace

import numpy as np

from hyperrefine.engine.constraints import Units
from hyperrefine.engine.settings import Progress, Settings, describe
from hyperrefine.margins.hard.certificate import (
    Certificate,
    give_a_bound,
    lower_bound,
    normalise,
    relative_gap,
    upper_bound,
)
from hyperrefine.margins.hard.records import Bound, Separator, Step
from hyperrefine.margins.polish import polished
from hyperrefine.model.labels import listing
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Status, Support
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, accurate_dot, as_dense, norm, used_columns
from hyperrefine.rows import blocks

# Rounding an intercept above this would show in the twelfth digit of the margin.
LARGE_INTERCEPT = 1e4


class Best:
    """The greatest margin and the least upper bound may be from different steps."""

    def __init__(self, problem: Problem, units: Units, first: Step, settings: Settings) -> None:
        self._problem, self._units, self._settings = problem, units, settings
        self._step, self._separator, self._bound = first, first.separator, first.bound
        self._margin = first.separator and first.separator.margin
        self._first = first.separator
        self._verdict: Result | None = None

    def update(self, step: Step) -> bool:
        self._step, self._separator = step, step.separator or self._separator
        self._first = self._first or step.separator
        if step.bound and (step.settled or self._bound is None or step.bound.value < self._bound.value):
            self._bound = step.bound
        if self._separator is None:
            return step.settled
        # The last step may lose a rounding error, which is not a fall.
        self._margin = max(self._separator.margin, self._margin or 0.0)
        gap = relative_gap(self._margin, self._bound and self._bound.value)
        return step.settled or self._settings.goal is Status.SEPARATING or self._settings.is_near_enough(gap)

    def progress(self, iteration: int) -> Progress:
        margin = self._margin and self._units.unit * self._margin
        ceiling = self._bound and max(self._units.unit * self._bound.value, margin or 0.0)
        w, b = (None, None) if self._separator is None else self._units.hyperplane(self._separator.plane)
        figures = (margin, ceiling, relative_gap(margin, ceiling), self._step.active, self._step.alpha)
        return Progress(iteration, *figures, self._settings.clock.elapsed, w, b)

    def conclude(self, iterations: int) -> Result:
        result = conclude(self._problem, self._units, self._separator, self._bound, self._settings, iterations)
        if result.status is Status.UNDECIDED and self._first is not self._separator:  # rounding spoilt a later one
            result = conclude(self._problem, self._units, self._first, self._bound, self._settings, iterations)
        earlier = self._verdict
        if earlier is not None and result.status in (Status.APPROXIMATE, Status.UNDECIDED):
            result = min(result, replace(earlier, iterations=iterations), key=lambda one: one.gap or math.inf)
        self._verdict = result
        return result

    def is_final(self, result: Result) -> bool:
        return True

    def explained(self, result: Result) -> Result:
        if result.status is not Status.APPROXIMATE or self._separator is None:
            return result
        note = _faint_columns(self._problem, self._units, self._separator)
        return replace(result, notes=(*result.notes, note)) if note else result


def conclude(
    problem: Problem,
    units: Units,
    separator: Separator | None,
    bound: Bound | None,
    settings: Settings,
    iterations: int,
) -> Result:
    """The result for the solver's best pair, with the hyperplane left out unless it is proved to separate."""
    w = b = lower = upper = support = None
    if separator and np.isfinite((plane := units.hyperplane(separator.plane))[0]).all():
        w, b = _stored_plane(problem, *plane, separator.nearest)
        lower = lower_bound(problem, w, b, settings.tol)
    if lower is None or not lower.separates:
        w = b = lower = None
    if bound is None and separator:
        bound = Bound(separator.nearest, np.ones(len(separator.nearest)), np.inf)
    if bound and give_a_bound(problem, bound.indices, bound.multipliers):
        order = bound.indices.argsort()
        indices = bound.indices[order]
        weights = normalise(bound.multipliers[order], problem.y[indices], problem.formulation.intercept)
        if problem.balance and w is not None:
            weights = problem.balance.mended(indices, weights, np.full(len(indices), np.inf))
            indices, weights = indices[weights > 0], weights[weights > 0]
        length = 0.0 if w is None else problem.length(w)
        # At the optimum this scale gives w = Σ multiplier·y·x. Extreme units put it out of range.
        if 1e-140 < length < 1e140:
            weights *= length**2 / weights.sum()
        upper = upper_bound(problem, indices, weights, settings.tol)
        is_open = (Certificate(lower, upper).gap or 0.0) > settings.tol
        if w is not None and is_open and settings.goal is Status.OPTIMAL and not settings.clock.is_up():
            factor = float(weights.sum()) / length
            allowed = factor * math.sqrt(max(settings.tol, EPS)) / 4
            for better in polished(problem, w / length * factor, indices, weights, math.inf, allowed):
                closer = upper_bound(problem, *better, settings.tol) if give_a_bound(problem, *better) else upper
                if closer.margin < upper.margin:
                    (indices, weights), upper = better, closer
                if (Certificate(lower, upper).gap or 0.0) <= settings.tol:
                    break
        support = Support(problem.row_numbers(indices), weights)
    return certified(problem, Certificate(lower, upper), (w, b), support, settings, iterations)


def certified(
    problem: Problem,
    certificate: Certificate,
    plane: tuple[Floats | None, float | None],
    support: Support | None,
    settings: Settings,
    iterations: int,
) -> Result:
    """A result whose status and figures are the certificate's."""
    feasible = settings.goal is Status.SEPARATING and certificate.separates
    return Result(
        status=Status.SEPARATING if feasible else certificate.status(settings.tol),
        w=plane[0],
        b=plane[1],
        margin=certificate.margin,
        upper_bound=certificate.upper_bound,
        gap=certificate.gap,
        floor=certificate.floor,
        support=support,
        iterations=iterations,
        **describe(problem, settings),
    )


def _faint_columns(problem: Problem, units: Units, separator: Separator) -> str | None:
    """A note on the columns that carry w, if the rounding of the other columns is larger than they are."""
    rows = units.constraints
    w, sizes = np.abs(separator.plane[: rows.width]), rows.sizes[: rows.width]
    is_faint = (sizes < math.sqrt(EPS) * sizes.max()) & (w > math.sqrt(EPS) * w.max())
    if not norm(w * ~is_faint) < math.sqrt(EPS) * norm(w):
        return None
    columns = units.features(is_faint).tolist()
    names = listing([repr(problem.feature_names[j]) for j in columns] if problem.feature_names else columns)
    names = f"column{'s' * (len(columns) > 1)} {names}{' (counting from 0)' * (not problem.feature_names)}"
    size = f"{sizes[is_faint].max() / sizes.max():.0e} of the size of the largest column"
    return (
        f"The hyperplane separates the rows through {names}, at {size}. That is too small for float64 to close the "
        "gap. Leave such columns out if they are only noise, or standardize the features if they are not."
    )


def _stored_plane(problem: Problem, w: Floats, b: float, nearest: Indices) -> tuple[Floats, float]:
    """The w and b to store, with b midway between the nearest rows. Far from the origin, rounding b would cost margin.

    Stretching w by a few roundings moves the ideal b across many floats, so among many such stretches one has an
    ideal b that is very nearly a float.
    """
    if len(nearest) < 2:
        return w, b
    columns, points = used_columns(problem.rows.take(nearest))
    both, used = as_dense(points).ravel(), w[columns]
    terms = both * np.tile(used, 2)
    if not LARGE_INTERCEPT < float(np.abs(terms).sum()) < np.inf:
        return w, 0.0 - float(terms.sum()) / 2
    stretches = 1 + EPS * np.arange(blocks(int(LARGE_INTERCEPT), len(used))[0].stop)
    twice = np.tile(np.outer(stretches, used), 2)
    intercepts = accurate_dot(twice, both).value / -2
    best = np.abs(accurate_dot(np.column_stack([twice, intercepts]), np.append(both, 2.0)).value).argmin()
    return stretches[best] * w, float(intercepts[best]) + 0.0
