"""Making what use can be made of a starting hyperplane and its multipliers."""

from typing import NamedTuple

import numpy as np

from hyperrefine.margins.hard.certificate import lower_bound, normalise, weighs_both_classes
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Result
from hyperrefine.numerics.arithmetic import Floats, norm, power_of_two
from hyperrefine.solver.hard.rotation import Scanned, centre
from hyperrefine.solver.records import Bound

# An intercept this many times the spread of the scores has cost them too many digits.
FAR_INTERCEPT = 100.0


class Start(NamedTuple):
    current: Scanned | None = None  # the hyperplane, if some intercept makes it separate
    scores: Floats | None = None  # how near each row is to it, whether or not it separates
    bound: Bound | None = None
    notes: tuple[str, ...] = ()
    normal: Floats | None = None  # the w of those scores


def prepare(problem: Problem, init: Result) -> Start:
    """Nothing in `init` is trusted: it only suggests where to look first."""
    bound = _bound(problem, init)
    if init.w is None:
        return Start(bound=bound)
    if not init.w.any():
        return Start(bound=bound, notes=("The start has w = 0 and separates nothing, so it was replaced.",))

    given = lower_bound(problem, init.w, init.b or 0.0, DEFAULT_TOL)
    w = init.w / power_of_two(float(np.abs(init.w).max()))
    w /= norm(w)
    if given.separates:
        current = centre(w, given.distances, problem.y, 0.0)
        return _from_separator(current, bound, ())

    # The intercept may be so far off that the distances have lost their digits.
    heights = given.distances - problem.y * (problem.y[0] * given.distances[0])
    if not abs(init.b or 0.0) / norm(init.w) < FAR_INTERCEPT * np.abs(heights).max():
        heights = problem.y * problem.rows.dot(w, problem.points(np.array([0]))[0])
    noise = 1e-12 * float(np.abs(heights).max())
    cause = f"The start does not separate {len(given.offenders):,} of {len(problem.y):,} rows"
    for sign, repair in ((1, "moving its intercept"), (-1, "reversing its direction")):
        if current := centre(sign * w, sign * heights, problem.y, noise):
            return _from_separator(current, bound, (f"{cause}; it was repaired by {repair}.",))
    scores, normal = (given.distances, None) if bound is None else (heights, w)
    return Start(None, scores, bound, (f"{cause}; it was repaired by searching from there.",), normal)


def _from_separator(current: Scanned | None, bound: Bound | None, notes: tuple[str, ...]) -> Start:
    return Start(current, current and current.scores, bound, notes, current and current.separator.w)


def _bound(problem: Problem, init: Result) -> Bound | None:
    if init.support is None:
        return None
    indices, known = problem.locate(init.support.rows)
    multipliers = init.support.multipliers
    usable = known & (multipliers > 0)
    indices, first = np.unique(indices[usable], return_index=True)
    multipliers = multipliers[usable][first]
    if not weighs_both_classes(multipliers, problem.y[indices]):
        return None
    weights = normalise(multipliers, problem.y[indices])
    points = problem.rows.take(indices)
    points = points if problem.rows.is_sparse else points - points[0]
    return Bound(indices, weights, norm((weights * problem.y[indices]) @ points) / 2)
