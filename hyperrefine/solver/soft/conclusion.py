"""From the solver's best hyperplane and shares to a certified result."""

import numpy as np

from hyperrefine.arithmetic import EPS, Floats, Indices, accurate_dot, norm
from hyperrefine.problem import Problem
from hyperrefine.result import Result, Status, Support
from hyperrefine.rows import blocks, ends
from hyperrefine.soft_certificate import at_bound, balanced, certify
from hyperrefine.solver.reduction import Reduction
from hyperrefine.solver.settings import Settings, describe
from hyperrefine.solver.soft.rounds import Iterate

# A share this near 1, or this small beside the largest, is there by rounding alone.
SNAP = 1e-12
# w is zero when it is under this share of Σa‖x‖, and no two scores differ by more than its root.
VANISHED = 1e-13
# The largest shortfall of a free row that stretching the hyperplane is asked to make up.
MOST_STRETCH = 1e-3


def conclude(reduction: Reduction, iterate: Iterate, shares: Floats, settings: Settings, iterations: int) -> Result:
    problem, w, b = reduction.original, iterate.w, iterate.b
    assert problem.costs is not None
    if iterate.settled:
        shares = np.where(shares > 1 - SNAP, 1.0, shares * (shares > SNAP * shares.max()))
        w, b = _tidied(reduction.problem, iterate, shares, float(shares @ problem.costs))
    w, b = reduction.weights(w) + 0.0, reduction.intercept(w, b) + 0.0  # adding zero turns −0.0 into 0.0
    indices = np.flatnonzero(shares)
    multipliers = shares[indices] * problem.costs[indices]
    if problem.formulation.intercept:
        indices, multipliers = _balanced(problem.y, indices, multipliers, shares[indices] < 1)
    result = certified(problem, w, b, indices, multipliers, settings, iterations)
    if iterate.settled and (result.gap or 0.0) > settings.tol / 100:
        stretch = _stretch(problem, w, b, indices[shares[indices] < 1])
        other = certified(problem, w * stretch, b * stretch, indices, multipliers, settings, iterations)
        return min(result, other, key=lambda candidate: (candidate.status is not Status.OPTIMAL, candidate.gap))
    return result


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


def _tidied(problem: Problem, iterate: Iterate, shares: Floats, total: float) -> tuple[Floats, float]:
    """The hyperplane with a w that is only rounding set to zero, and b in the middle if a whole interval is optimal."""
    w, b, y = iterate.w, iterate.b, problem.y
    moves = iterate.shortfalls * y  # the change in b that puts each row on the margin
    if np.ptp(y - moves) <= VANISHED**0.5:
        points = problem.rows.take(ends(len(y)))
        if norm(w) <= VANISHED * total * float(np.sqrt((points * points).sum() / points.shape[0])):
            w, b = np.zeros(len(w)), float(np.clip(np.round(b, 6), -1, 1))
            moves = y - b
    if problem.formulation.intercept and not ((shares > 0) & (shares < 1)).any():
        limits_above = (y > 0) == (shares > 0)
        if limits_above.any() and not limits_above.all():
            b += float(moves[limits_above].min() + moves[~limits_above].max()) / 2
    return w, b


def _balanced(y: Floats, indices: Indices, multipliers: Floats, is_free: np.ndarray) -> tuple[Indices, Floats]:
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
    for part in blocks(len(free), problem.rows.row_entries, max(2**16, 4 * len(w))):
        scores = accurate_dot(problem.rows.take(free[part]), w, b)
        needed = max(needed, float((1 - problem.y[free[part]] * scores.value + 3 * EPS * scores.magnitude).max()))
    return 1 / (1 - min(needed, MOST_STRETCH))
