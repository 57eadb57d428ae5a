"""From the solver's best hyperplane and shares to a certified result."""

from collections.abc import Iterator

import numpy as np

from hyperrefine.engine.settings import Settings, describe
from hyperrefine.margins.soft.certificate import at_bound, balanced, certify
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Status, Support
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, Mask, accurate_dot, norm
from hyperrefine.rows import ends, row_blocks
from hyperrefine.solver.reduction import Reduction
from hyperrefine.solver.soft.rounds import Iterate

# If every share is this near to 0 or 1, no row is free.
SNAP = 1e-12
# w is zero when it is under this share of Σa‖x‖, and no two scores differ by more than its root.
VANISHED = 1e-13
# The largest shortfall of a free row that stretching the hyperplane is asked to make up.
MOST_STRETCH = 1e-3


def conclude(reduction: Reduction, iterate: Iterate, shares: Floats, settings: Settings, iterations: int) -> Result:
    """The first of a few nearly equal candidates that the certificate finds optimal, or else the best."""
    results = []
    for candidate in _candidates(reduction, iterate, shares):
        results.append(result := certified(reduction.original, *candidate, settings, iterations))
        if result.status is Status.OPTIMAL and (result.gap or 0.0) <= settings.tol:
            break
    return min(results, key=lambda result: (result.status is not Status.OPTIMAL, result.gap))


def _candidates(
    reduction: Reduction, iterate: Iterate, shares: Floats
) -> Iterator[tuple[Floats, float, Indices, Floats]]:
    problem = reduction.original
    assert problem.costs is not None
    forms = [(iterate.w, iterate.b, shares)]
    if iterate.settled and (tidied := _tidied(reduction.problem, iterate, shares, float(shares @ problem.costs))):
        forms.insert(0, tidied)
    for w, b, shares in forms:
        w, b = reduction.weights(w) + 0.0, reduction.intercept(w, b) + 0.0  # adding zero turns −0.0 into 0.0
        indices = np.flatnonzero(shares)
        multipliers = shares[indices] * problem.costs[indices]
        if problem.formulation.intercept:
            indices, multipliers = _balanced(problem.y, indices, multipliers, shares[indices] < 1)
        yield w, b, indices, multipliers
        if iterate.settled:
            stretch = _stretch(problem, w, b, indices[shares[indices] < 1])
            yield w * stretch, b * stretch, indices, multipliers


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


def _tidied(problem: Problem, iterate: Iterate, shares: Floats, total: float) -> tuple[Floats, float, Floats] | None:
    """With a w that is only rounding set to zero, and b in the middle if a whole interval is optimal."""
    w, b, y = iterate.w, iterate.b, problem.y
    moves = iterate.shortfalls * y  # the change in b that puts each row on the margin
    if np.ptp(y - moves) <= VANISHED**0.5:
        points = problem.rows.take(ends(len(y)))
        if norm(w) <= VANISHED * total * float(np.sqrt((points * points).sum() / points.shape[0])):
            w, b = np.zeros(len(w)), float(np.clip(np.round(b, 6), -1, 1))
            moves = y - b
    if shares.max() < 1 - SNAP or np.abs(shares - shares.round()).max() > SNAP:
        return None if w is iterate.w else (w, b, shares)
    limits_above = (y > 0) == (shares > 0.5)
    if problem.formulation.intercept and limits_above.any() and not limits_above.all():
        b += float(moves[limits_above].min() + moves[~limits_above].max()) / 2
    return w, b, shares.round()


def _balanced(y: Floats, indices: Indices, multipliers: Floats, is_free: Mask) -> tuple[Indices, Floats]:
    """Multipliers with Σa·y = 0. What little is amiss is taken from the free ones, where it costs nothing."""
    sides = y[indices]
    excess = float((multipliers * sides).sum())
    givers = is_free & (sides * excess > 0)
    if abs(excess) < 1e-6 * (held := float(multipliers[givers].sum())):
        multipliers = np.where(givers, multipliers * (1 - abs(excess) / held), multipliers)
    multipliers = balanced(multipliers, sides)
    return indices[multipliers > 0], multipliers[multipliers > 0]


def _stretch(problem: Problem, w: Floats, b: float, free: Indices) -> float:
    """The factor that puts every free row just outside the margin. Inside it, a rounding error costs C times itself."""
    needed = 0.0
    for part in row_blocks(problem.rows, len(free)):
        scores = accurate_dot(problem.rows.take(free[part]), w, b)
        needed = max(needed, float((1 - problem.y[free[part]] * scores.value + 3 * EPS * scores.magnitude).max()))
    return 1 / (1 - min(needed, MOST_STRETCH))
