"""From the solver's best hyperplane and multipliers to a certified result."""

import numpy as np

from hyperrefine.arithmetic import EPS, Floats, accurate_dot, norm
from hyperrefine.certificate import Certificate, lower_bound, normalise, upper_bound
from hyperrefine.problem import Problem
from hyperrefine.result import Result, Status, Support
from hyperrefine.rows import blocks
from hyperrefine.solver.records import Bound, Separator
from hyperrefine.solver.settings import Settings

# Rounding an intercept above this would show in the twelfth digit of the margin.
LARGE_INTERCEPT = 1e4
STRETCHES = 4096


def conclude(
    problem: Problem, separator: Separator | None, bound: Bound | None, settings: Settings, iterations: int
) -> Result:
    """The result for the solver's best pair, with the hyperplane left out unless it is proved to separate."""
    w = b = lower = None
    if separator and np.isfinite(separator.w).all():
        w, b = _stored_plane(problem, separator)
        lower = lower_bound(problem, w, b)
        if not lower.separates:
            w = b = lower = None
    if bound is None and separator:
        bound = Bound(separator.nearest, np.ones(2), np.inf)
    support = None
    if bound:
        order = bound.indices.argsort()
        indices = bound.indices[order]
        weights = normalise(bound.multipliers[order], problem.y[indices])
        # At the optimum this scale gives w = Σ multiplier·y·x. Extreme units put it out of range.
        if w is not None and 1e-140 < (length := norm(w)) < 1e140:
            weights *= length**2 / 2
        support = Support(problem.row_numbers(indices), weights)
    certificate = Certificate(lower, support and upper_bound(problem, indices, weights))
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
        tol=settings.tol,
        labels=problem.labels,
        support=support,
        iterations=iterations,
        solver=settings.about,
        notes=settings.notes,
        data={"shape": list(problem.input_shape)},
    )


def intercept(problem: Problem, separator: Separator) -> float:
    """The b that puts the hyperplane midway between the nearest rows."""
    both = problem.rows.take(separator.nearest).reshape(1, -1)
    return 0.0 - float(accurate_dot(both, np.tile(separator.w, 2)).value[0]) / 2


def _stored_plane(problem: Problem, separator: Separator) -> tuple[Floats, float]:
    """The w and b to store. Far from the origin, rounding b would cost margin.

    Stretching w by a few roundings moves the ideal b across many floats, so among many such stretches one
    has an ideal b that is very nearly a float.
    """
    w, b = separator.w + 0.0, intercept(problem, separator)  # adding zero turns −0.0 into 0.0
    if not LARGE_INTERCEPT < abs(b) < np.inf:
        return w, b
    stretched = np.outer(1 + EPS * np.arange(blocks(STRETCHES, len(w))[0].stop), w)
    twice, both = np.tile(stretched, 2), problem.rows.take(separator.nearest).ravel()
    intercepts = accurate_dot(twice, both).value / -2
    best = np.abs(accurate_dot(np.column_stack([twice, intercepts]), np.append(both, 2.0)).value).argmin()
    return stretched[best], float(intercepts[best])
