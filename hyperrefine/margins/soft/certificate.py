"""Two bounds on the least soft-margin objective, computed from the data alone. They decide its status.

With shortfalls r = 1 − y(w·x + b) and costs c = C·weight, any (w, b) has the objective ½‖w‖² + Σc·max(r, 0).
Multipliers with 0 ≤ a ≤ c and Σa·y = 0 bound it from below by Σa − ½‖v‖², where v = Σa·y·x. The difference is

    ½‖w − v‖² + Σ(c·max(r, 0) − a·r),

a sum of terms that are never negative, so no digits cancel. Σa·y = 0 is enforced by scaling down the heavier
class. Without an intercept it is not needed.
"""

import math
from typing import NamedTuple

import numpy as np

from hyperrefine.margins.hard.certificate import FLOOR_ROUNDING, LARGEST_FLOOR, PLAIN_SHARE, WITNESS_ROUNDING
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Status
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, Mask, accurate_dot, norm
from hyperrefine.rows import Rows, row_blocks

# A multiplier within this share of its cost is reported as being at its bound.
AT_BOUND = 1e-9


class SoftCertificate(NamedTuple):
    objective: float
    dual_objective: float
    gap: float
    error: float  # a bound on the error of the gap
    floor: float
    margin: float | None
    shortfalls: Floats

    def status(self, tol: float) -> Status:
        return Status.OPTIMAL if self.gap + self.error <= max(tol, self.floor) else Status.APPROXIMATE


class _Measured(NamedTuple):
    """What is taken from the rows, with bounds on its errors."""

    shortfalls: Floats
    shortfall_error: float  # its effect on the difference
    v: Floats
    v_error: float
    rounding: float  # what storing w, b and the multipliers as floats may add to the difference


def certify(
    problem: Problem, w: Floats, b: float, indices: Indices, multipliers: Floats, tol: float
) -> SoftCertificate:
    """For distinct indices with multipliers from 0 to their costs."""
    assert problem.costs is not None
    a = np.zeros(len(problem.y))
    a[indices] = balanced(multipliers, problem.y[indices]) if problem.formulation.intercept else multipliers
    shortfalls = scan_shortfalls(problem.rows, problem.y, w, b)
    # A plain scan's error is at most this for any one row.
    doubt = (problem.rows.row_entries + 4) * EPS * (problem.rows.magnitude * norm(w) + abs(b) + 1)
    involved = np.flatnonzero((shortfalls > -doubt) | (a > 0))
    plain = _combine(problem, problem.costs, w, a, _plainly(problem, problem.costs, w, b, a, shortfalls, involved))
    if plain.error <= PLAIN_SHARE * min(tol, DEFAULT_TOL):
        return plain
    return _combine(problem, problem.costs, w, a, _accurately(problem, problem.costs, w, b, a, shortfalls, involved))


def scan_shortfalls(rows: Rows, y: Floats, w: Floats, b: float) -> Floats:
    """1 − y(w·x + b) for every row, in plain float64."""
    shortfalls = rows.dot(w)
    shortfalls += b
    shortfalls *= -y
    shortfalls += 1
    return shortfalls


def at_bound(problem: Problem, indices: Indices, multipliers: Floats) -> Mask:
    assert problem.costs is not None
    return multipliers >= problem.costs[indices] * (1 - AT_BOUND)


def balanced(multipliers: Floats, y: Floats) -> Floats:
    """The heavier class's multipliers scaled down to the lighter's sum, unless they differ by rounding alone."""
    positive = y > 0
    totals = float(multipliers[positive].sum()), float(multipliers[~positive].sum())
    if abs(totals[0] - totals[1]) <= 4 * EPS * totals[0]:
        return multipliers
    return np.where(positive == (totals[0] > totals[1]), multipliers * (min(totals) / max(totals)), multipliers)


def _combine(problem: Problem, costs: Floats, w: Floats, a: Floats, measured: _Measured) -> SoftCertificate:
    r, length = measured.shortfalls, problem.length(w)
    w, v = (w, measured.v) if problem.scale is None else (w * problem.scale, measured.v / problem.scale)
    objective = length * length / 2 + float(costs @ np.maximum(r, 0.0))
    distance = norm(w - v)
    difference = distance * distance / 2 + float(np.where(r > 0, costs - a, -a) @ r)
    v_error = measured.v_error + EPS * length
    error = measured.shortfall_error + v_error * (distance + v_error / 2)
    # Far from the optimum the dual may be tiny beside the objective, and is better taken directly.
    dual = objective - difference if difference < objective / 2 else float(a.sum() - v @ v / 2)
    floor = min(FLOOR_ROUNDING + measured.rounding / objective, LARGEST_FLOOR)
    margin = 1 / length if length > 1e-300 else None
    return SoftCertificate(objective, dual, difference / objective, error / objective, floor, margin, r)


def _plainly(
    problem: Problem, costs: Floats, w: Floats, b: float, a: Floats, shortfalls: Floats, involved: Indices
) -> _Measured:
    """In plain float64, with errors bounded through Σc‖x‖ ≤ ‖c‖·‖X‖."""
    rows = problem.rows
    reach = rows.magnitude / (1.0 if problem.scale is None else float(problem.scale.min()))

    def size(weights: Floats) -> float:
        return math.sqrt(weights @ weights) * rows.magnitude * norm(w) + float(weights.sum()) * (abs(b) + 1)

    # The second term allows for what is left of Σa·y.
    v_error = EPS * reach * (len(involved) * norm(a) + 64 * float(a.sum()) * problem.formulation.intercept)
    shortfall_error = (rows.row_entries + 68) * EPS * size(costs[involved])
    rounding = FLOOR_ROUNDING * size(a[(a > 0) & (a < costs)])
    return _Measured(shortfalls, shortfall_error, rows.weighted_sum(a * problem.y), v_error, rounding)


def _accurately(
    problem: Problem, costs: Floats, w: Floats, b: float, a: Floats, shortfalls: Floats, involved: Indices
) -> _Measured:
    """The rows that could count, again with about 25 more bits."""
    y, intercept = problem.y, problem.formulation.intercept
    imbalance = math.fsum((a * y)[involved]) if intercept else 0.0
    # Σa·y = 0 exactly once the heavier class has lost this share of each multiplier.
    is_heavier = y * imbalance > 0
    lost = abs(imbalance) / float(a[is_heavier].sum()) if imbalance else 0.0
    v, v_error, spread = np.zeros((3, len(w)))
    shortfall_error = rounding = 0.0
    for part in row_blocks(problem.rows, len(involved)):
        some = involved[part]
        points, own, cost = problem.rows.take(some), a[some], costs[some]
        scores = accurate_dot(points, w, b)
        shortfalls[some] = r = 1 - y[some] * scores.value
        error = scores.error + EPS / 2 * (np.abs(scores.value) + np.abs(r))
        slopes = np.where(r > error, cost - own, np.where(r < -error, own, cost))
        shortfall_error += float(slopes @ error + lost * (own @ np.abs(r)))
        rounding += FLOOR_ROUNDING * float((own * (own < cost)) @ scores.magnitude)

        sums = accurate_dot(points.T, own * y[some])
        v += sums.value - lost * ((own * y[some] * is_heavier[some]) @ points)
        v_error += sums.error + EPS * (np.abs(v) + np.abs(sums.value) + len(some) * lost * sums.magnitude)
        spread += sums.magnitude
    scale = 1.0 if problem.scale is None else problem.scale
    drift = norm(WITNESS_ROUNDING * spread / scale)
    return _Measured(shortfalls, shortfall_error, v, norm(v_error / scale), rounding + drift * drift / 2)
