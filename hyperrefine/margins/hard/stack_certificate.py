"""The bounds of `certificate.py` for a stack of small problems, in the cases that are common and clear.

The rules and the constants are the same. Where that file would go on to more accurate sums, these functions give None,
and the problem goes to that file. `points` and y are as in a `Stack`, and the features are not standardized.
"""

import math

import numpy as np

from hyperrefine.margins.hard.certificate import (
    FLOOR_ROUNDING,
    PLAIN_SHARE,
    WITNESS_ROUNDING,
    LowerBound,
    UpperBound,
)
from hyperrefine.model.result import DEFAULT_TOL
from hyperrefine.numerics.arithmetic import EPS, Floats, Mask, accurate_dot, stacked_dot

# A witness may use only this share of its allowance, so that `verify`, which sums in another order, accepts it too.
WITNESS_SHARE = 0.99

_NO_ROWS = np.arange(0)


def lower_bounds(points: Floats, y: Floats, w: Floats, b: Floats, tol: float) -> list[LowerBound | None]:
    """The margin of each hyperplane that plain float64 shows to separate, with an error well within `tol`."""
    scores = y * (stacked_dot(points, w) + b[:, None])
    magnitudes = stacked_dot(np.abs(points), np.abs(w)) + np.abs(b)[:, None]
    least, lengths = scores.min(axis=1), _lengths(w)
    errors = (points.shape[2] + 4) * EPS / 2 * magnitudes.max(axis=1) / least
    floors = (least - (scores - FLOOR_ROUNDING * magnitudes).min(axis=1)) / least
    is_clear = _is_in_range(least) & _is_in_range(lengths) & (errors <= PLAIN_SHARE * min(tol, DEFAULT_TOL))
    return [
        LowerBound(margin, True, floor, error, False, _NO_ROWS, _NO_ROWS) if clear else None
        for clear, margin, floor, error in _each(is_clear, least / lengths, floors, errors)
    ]


def upper_bounds(
    points: Floats, y: Floats, multipliers: Floats, intercept: bool, tol: float
) -> list[UpperBound | None]:
    """Half the distance between the hull points of each problem's multipliers, where plain float64 is enough."""
    totals = multipliers.sum(axis=1, keepdims=True)
    if intercept:
        positive, negative = ((multipliers * side).sum(axis=1, keepdims=True) for side in (y > 0, y < 0))
        totals = 2 * np.where(y > 0, positive, negative)
    weights, is_used = multipliers / totals, multipliers > 0
    margins = _lengths(stacked_dot(points.mT, weights * y))
    sizes = _lengths(weights) * np.sqrt((np.einsum("kij,kij->ki", points, points) * is_used).sum(axis=1))
    errors = (is_used.sum(axis=1) + 4) * EPS * sizes / margins
    is_clear = _is_in_range(sizes) & (multipliers.min(axis=1) >= 0) & (errors <= PLAIN_SHARE * min(tol, DEFAULT_TOL))
    return [
        UpperBound(margin, False, 2 * WITNESS_ROUNDING * size, error) if clear else None
        for clear, margin, size, error in _each(is_clear, margins, sizes, errors)
    ]


def overlaps(points: Floats, y: Floats, multipliers: Floats, intercept: bool) -> list[UpperBound | None]:
    """The bound of each problem whose multipliers name a point in both hulls. This is `hull_difference` for a stack."""
    # Each problem's support rows come first. Its first row, with no weight, fills the places that are left over.
    is_used, problems = multipliers > 0, np.arange(len(y))[:, None]
    counts = is_used.sum(axis=1, keepdims=True)
    order = np.argsort(~is_used, axis=1, kind="stable")[:, : max(int(counts.max()), 1)]
    weights = np.where(is_used, multipliers, 0.0)[problems, order]
    order = np.where(weights > 0, order, order[:, :1])
    points, signed, offset = points[problems % len(points), order], weights * y[problems, order], 0.0
    if intercept:
        low, high = points.min(axis=1), points.max(axis=1)
        offset = low * (high - low <= np.minimum(np.abs(low), np.abs(high)) / 2)
        if np.any(offset):
            points -= np.asarray(offset)[:, None]
    value, spread, error = accurate_dot(points.mT, signed)
    totals, imbalance = weights.sum(axis=1, keepdims=True) / 2, np.zeros((len(y), 1))
    if intercept:
        imbalance = np.array([[math.fsum(row)] for row in signed.tolist()]) / totals
        value -= imbalance * stacked_dot(points.mT, weights) / 2
        error += np.abs(imbalance) * (counts * EPS + np.abs(imbalance)) * spread
    distances, spread = (np.abs(value) + error) / totals, spread / totals
    meet = (distances <= WITNESS_SHARE * WITNESS_ROUNDING * (spread + 2 * np.abs(offset))).all(axis=1)
    drifts = WITNESS_ROUNDING * _lengths(spread)
    # `verify` would normalise, and so round, the multipliers of classes whose sums differ by more than rounding.
    meet &= (np.abs(imbalance) <= counts * EPS)[:, 0] & (_is_in_range(drifts) | ~spread.any(axis=1))
    return [
        UpperBound(margin, True, drift) if met else None
        for met, margin, drift in _each(meet & (multipliers.min(axis=1) >= 0), _lengths(distances) / 2, drifts)
    ]


def _lengths(vectors: Floats) -> Floats:
    return np.sqrt(np.vecdot(vectors, vectors))


def _is_in_range(values: Floats) -> Mask:
    """Whether a value is positive, and its square is far from both underflow and overflow."""
    return (values > 1e-100) & (values < 1e100)


def _each(*columns: Floats | Mask) -> "zip[tuple[float, ...]]":
    return zip(*(column.tolist() for column in columns), strict=True)
