"""From the solver's best hyperplane and multipliers to a certified result."""

import numpy as np

from hyperrefine.engine.settings import Settings, describe
from hyperrefine.margins.hard.certificate import Certificate, lower_bound, normalise, upper_bound
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Status, Support
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, accurate_dot
from hyperrefine.rows import blocks
from hyperrefine.solver.records import Bound, Separator
from hyperrefine.solver.reduction import Reduction

# Rounding an intercept above this would show in the twelfth digit of the margin.
LARGE_INTERCEPT = 1e4
STRETCHES = 4096


def conclude(
    reduction: Reduction, separator: Separator | None, bound: Bound | None, settings: Settings, iterations: int
) -> Result:
    """The result for the solver's best pair, with the hyperplane left out unless it is proved to separate."""
    problem = reduction.original
    w = b = lower = None
    if separator and np.isfinite(normal := reduction.weights(separator.w) + 0.0).all():  # −0.0 becomes 0.0
        w, b = (normal, 0.0) if reduction.is_mirrored else _stored_plane(problem, normal, separator.nearest)
        lower = lower_bound(problem, w, b, settings.tol)
    if lower is None or not lower.separates:
        w = b = lower = None
    if bound is None and separator:
        bound = Bound(separator.nearest, np.ones(2), np.inf)
    support = None
    if bound:
        indices, weights = reduction.multipliers(bound)
        weights = weights / weights.sum() if reduction.is_mirrored else normalise(weights, problem.y[indices])
        # At the optimum this scale gives w = Σ multiplier·y·x. Extreme units put it out of range.
        if w is not None and 1e-140 < (length := problem.length(w)) < 1e140:
            weights *= length**2 / (1 if reduction.is_mirrored else 2)
        support = Support(problem.row_numbers(indices), weights)
    certificate = Certificate(lower, support and upper_bound(problem, indices, weights, settings.tol))
    return certified(problem, certificate, (w, b), support, settings, iterations)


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


def intercept(problem: Problem, w: Floats, nearest: Indices) -> float:
    """The b that puts the hyperplane midway between the nearest rows."""
    both = problem.points(nearest).reshape(1, -1)
    return 0.0 - float(accurate_dot(both, np.tile(w, 2)).value[0]) / 2


def _stored_plane(problem: Problem, w: Floats, nearest: Indices) -> tuple[Floats, float]:
    """The w and b to store. Far from the origin, rounding b would cost margin.

    Stretching w by a few roundings moves the ideal b across many floats, so among many such stretches one
    has an ideal b that is very nearly a float.
    """
    b = intercept(problem, w, nearest)
    if not LARGE_INTERCEPT < abs(b) < np.inf:
        return w, b
    stretched = np.outer(1 + EPS * np.arange(blocks(STRETCHES, len(w))[0].stop), w)
    twice, both = np.tile(stretched, 2), problem.points(nearest).ravel()
    intercepts = accurate_dot(twice, both).value / -2
    best = np.abs(accurate_dot(np.column_stack([twice, intercepts]), np.append(both, 2.0)).value).argmin()
    return stretched[best], float(intercepts[best])
