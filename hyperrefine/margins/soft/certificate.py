"""Two bounds on the least soft-margin objective, computed from the data alone. They decide its status.

With shortfalls r = 1 − y(w·x + b) and costs c = C·weight, any (w, b) has the objective ½‖w‖² + Σc·loss(r). Multipliers
a = c·s with 0 ≤ s ≤ cap and Σa·y = 0 bound it from below by Σc·(s − ½γ·s²) − ½‖v‖², where v = Σa·y·x. The difference is

    ½‖w − v‖² + Σc·(loss(r) − s·r + ½γ·s²),

a sum of terms that are never negative, so no digits cancel. Σa·y = 0 is enforced by scaling down the heavier class.
Without an intercept it is not needed, and a view of a joint problem has its own way to enforce its like.
"""

import math
import operator
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from hyperrefine.margins.hard.certificate import FLOOR_ROUNDING, LARGEST_FLOOR, PLAIN_SHARE, WITNESS_ROUNDING
from hyperrefine.margins.soft.losses import LOSSES, Loss
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Status
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, Mask, accurate_dot, as_dense, exact_sums, norm
from hyperrefine.rows import COPIED_ENTRIES, Rows, Scattered, blocks, row_blocks

# A multiplier within this share of its cost is reported as being at its bound.
AT_BOUND = 1e-9
# After `balanced`, the classes' sums differ by at most this many ε of either. NumPy sums pairwise: 19 additions within
# a run of 128 numbers, and one for each of at most 33 doublings up to 2⁴⁰ numbers. At ε/2 an addition, the two sums err
# by 52ε together. `balanced` leaves 4ε alone, and its division and product add ε. That is 57, rounded up.
IMBALANCE = 64
# A plain score errs by (entries + 2)·ε/2 of its size, and the shortfall by ε/2 more. An error e in r moves the row's
# loss by slope·e and its share of the gap by as much again, hence entries + 4. The imbalance adds its own share of s·r.
SHORTFALL_ROUNDINGS = 4 + IMBALANCE


class SoftCertificate(NamedTuple):
    objective: float
    dual_objective: float
    gap: float
    error: float  # a bound on the error of the gap
    floor: float
    margin: float | None

    def status(self, tol: float) -> Status:
        return Status.OPTIMAL if self.gap + self.error <= max(tol, self.floor) else Status.APPROXIMATE


class _Sums(NamedTuple):
    """What is taken from some rows. Every field adds up over blocks."""

    loss: float
    gap: float  # the rows' share of the difference
    dual: float  # Σc·(s − ½γ·s²)
    gap_error: float
    rounding: float  # what storing w and b as floats may add to the difference
    v: Floats
    v_error: Floats | float  # for each column, or one bound on the norm
    spread: Floats | float  # Σa·|x|, in the same way

    def joined(self, other: "_Sums") -> "_Sums":
        sums = _Sums._make(map(operator.add, self, other))
        return sums._replace(v_error=sums.v_error + EPS * (np.abs(sums.v) if np.ndim(sums.v_error) else norm(sums.v)))


class _Claim(NamedTuple):
    w: Floats
    b: float
    loss: Loss
    costs: Callable[..., Floats]
    magnitude: float  # of all the rows


def certify(
    problem: Problem, w: Floats, b: float, indices: Indices, multipliers: Floats, tol: float
) -> SoftCertificate:
    """For distinct indices in rising order, with multipliers from 0 to their caps."""
    y, intercept = problem.y[indices], problem.formulation.intercept
    a, lost = balanced(multipliers, y) if intercept else multipliers, np.zeros(len(y))
    if problem.balance is not None and len(a):
        a, positions, remainders, *_ = problem.balance.exactly(indices, a)
        np.subtract.at(lost, positions, remainders / a[positions])
    claim = _Claim(w, b, LOSSES[problem.formulation.loss], problem.cost_rule, problem.rows.magnitude)
    columns = (problem.y, Scattered(len(problem.y), indices, a), *problem.cost_columns)
    sums = problem.rows.reduce(partial(_plainly, claim), _Sums.joined, *columns)
    reach = 1.0 if (divisors := problem.divisors) is None else 1 / float(divisors.min())
    # This is the imbalance's share of Σa·‖x‖.
    left = IMBALANCE * EPS * norm(a) * claim.magnitude * bool(intercept or problem.balance)
    plain = _combine(problem, w, sums._replace(v_error=reach * (sums.v_error + left)))
    if plain.error <= PLAIN_SHARE * min(tol, DEFAULT_TOL):
        return plain

    if intercept and abs(multipliers @ y) < AT_BOUND / IMBALANCE * multipliers.sum():
        # Scaling rounded the multipliers, which a very large column would magnify. A small imbalance is kept instead.
        a, columns = multipliers, (problem.y, Scattered(len(problem.y), indices, multipliers), *problem.cost_columns)
    # The balance is exact once each multiplier has lost this share of itself.
    if intercept and (imbalance := math.fsum((a * y).tolist())):
        lost[y * imbalance > 0] = abs(imbalance) / float(a[y * imbalance > 0].sum())
    losing, most_lost = Scattered(len(problem.y), indices, lost), float(lost.max(initial=0.0))
    sums = problem.rows.reduce(partial(_accurately, claim, most_lost), _Sums.joined, losing, *columns)
    scale = np.ones(len(w)) if divisors is None else divisors
    v, v_error, spread = sums.v, np.asarray(sums.v_error), np.asarray(sums.spread)
    # In a column as large as a timestamp even the accurate sum errs too much, so such columns are summed exactly.
    heavy = np.flatnonzero(v_error / scale > math.sqrt(EPS * plain.objective))
    for part in blocks(len(heavy), max(len(a), 1), COPIED_ENTRIES):
        some, runs = heavy[part], blocks(len(a), problem.rows.row_entries, COPIED_ENTRIES)
        points = np.vstack([as_dense(problem.rows.take(indices[run])[:, some]) for run in runs])
        v[some] = exact_sums(points, a * y) - (a * y * lost) @ points
        v_error[some] = EPS * (np.abs(v[some]) + (EPS + (len(a) + IMBALANCE) * most_lost) * spread[some])
    drift = norm(WITNESS_ROUNDING * spread / scale)
    return _combine(problem, w, sums._replace(v_error=norm(v_error / scale), rounding=sums.rounding + drift**2 / 2))


def at_bound(problem: Problem, indices: Indices, multipliers: Floats) -> Mask:
    return multipliers >= caps(problem, indices) * (1 - AT_BOUND)


def caps(problem: Problem, indices: Indices) -> Floats:
    return problem.costs_of(indices) * LOSSES[problem.formulation.loss].cap


def balanced(multipliers: Floats, y: Floats) -> Floats:
    """The heavier class's multipliers scaled down to the lighter's sum, unless they differ by rounding alone."""
    positive = y > 0
    totals = float(multipliers[positive].sum()), float(multipliers[~positive].sum())
    if abs(totals[0] - totals[1]) <= 4 * EPS * totals[0]:
        return multipliers
    return np.where(positive == (totals[0] > totals[1]), multipliers * (min(totals) / max(totals)), multipliers)


def _combine(problem: Problem, w: Floats, sums: _Sums) -> SoftCertificate:
    length = problem.length(w)
    w = w if problem.scale is None else w * problem.scale
    v = sums.v if (divisors := problem.divisors) is None else sums.v / divisors
    objective, distance = length * length / 2 + sums.loss, norm(w - v)
    difference, v_error = distance * distance / 2 + sums.gap, float(sums.v_error) + EPS * length
    error = sums.gap_error + v_error * (distance + v_error / 2)
    # Far from the optimum the dual may be tiny beside the objective, and is better taken directly.
    dual = objective - difference if difference < objective / 2 else sums.dual - float(v @ v) / 2
    floor = min(FLOOR_ROUNDING + sums.rounding / objective, LARGEST_FLOOR)
    margin = 1 / length if length > 1e-300 else None
    return SoftCertificate(objective, dual, difference / objective, error / objective, floor, margin)


def _shortfalls(claim: _Claim, rows: Rows, y: Floats, a: Floats) -> tuple[Floats, Indices, float]:
    """In plain float64, with the rows that could count, and a bound on the error of any one shortfall."""
    r = 1 - y * (rows.dot(claim.w) + claim.b)
    doubt = (rows.row_entries + 4) * EPS * (claim.magnitude * norm(claim.w) + abs(claim.b) + 1)
    return r, np.flatnonzero((r > -doubt) | (a > 0)), doubt


def _row_sums(loss: Loss, c: Floats, r: Floats, s: Floats) -> tuple[float, float, float]:
    return float(c @ loss.value(r)), float(c @ loss.gap(r, s)), float(c @ (s - loss.curvature / 2 * s * s))


def _plainly(claim: _Claim, rows: Rows, first: int, y: Floats, a: Floats, *weights: Floats) -> _Sums:
    """In plain float64, with errors bounded through Σc‖x‖ ≤ ‖c‖·‖X‖."""
    r, involved, doubt = _shortfalls(claim, rows, y, a)
    r, c = r[involved], claim.costs(y, *weights)[involved]
    s, magnitude = a[involved] / c, min(claim.magnitude, rows.magnitude)

    def size(factors: Floats) -> float:
        """A bound on Σ factor·(|w|·|x| + |b| + 1)."""
        return norm(factors) * magnitude * norm(claim.w) + float(factors.sum()) * (abs(claim.b) + 1)

    slopes = c * np.maximum(claim.loss.slope(r + doubt), s)
    errors = (
        (rows.row_entries + SHORTFALL_ROUNDINGS) * EPS * size(slopes),
        FLOOR_ROUNDING * size(c * s * (s < claim.loss.cap)),
    )
    v_error = EPS * len(involved) * norm(a) * magnitude
    return _Sums(*_row_sums(claim.loss, c, r, s), *errors, rows.weighted_sum(a * y), v_error, 0.0)


def _accurately(
    claim: _Claim, most_lost: float, rows: Rows, first: int, shares: Floats, y: Floats, a: Floats, *weights: Floats
) -> _Sums:
    """The rows that could count, again with about 25 more bits."""
    involved, costs, loss = _shortfalls(claim, rows, y, a)[1], claim.costs(y, *weights), claim.loss
    total = _Sums(0.0, 0.0, 0.0, 0.0, 0.0, *np.zeros((3, len(claim.w))))
    for part in row_blocks(rows, len(involved)):
        some = involved[part]
        points, signed, c = rows.take(some), a[some] * y[some], costs[some]
        scores, sums, s = accurate_dot(points, claim.w, claim.b), accurate_dot(points.T, signed), a[some] / c
        r = 1 - y[some] * scores.value
        error = scores.error + EPS / 2 * (np.abs(scores.value) + np.abs(r))
        # The row's share of the gap has the derivative slope(r) − s, which is monotonic.
        slopes = np.maximum(np.abs(loss.slope(r + error) - s), np.abs(loss.slope(r - error) - s))
        lost = shares[some]
        gap_error = float(c @ (slopes * error + lost * s * (np.abs(r - loss.curvature * s) + lost * s)))
        rounding = FLOOR_ROUNDING * float((c * s * (s < loss.cap)) @ scores.magnitude)
        v_error = sums.error + EPS * (np.abs(sums.value) + (len(some) + IMBALANCE) * most_lost * sums.magnitude)
        v = sums.value - (lost * signed) @ points
        total = total.joined(_Sums(*_row_sums(loss, c, r, s), gap_error, rounding, v, v_error, sums.magnitude))
    return total
