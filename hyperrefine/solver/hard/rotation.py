"""Turning a separating hyperplane toward a local optimum.

Along w(α) = (1 − α)·w + α·u every row's score is linear in α, so two score vectors describe the whole
rotation. With the intercept kept midway, the margin is

    (least positive-class score + least negative-class score) / 2‖w(α)‖,

a concave, piecewise linear function over a convex one. It has a single peak.
"""

import math
from typing import NamedTuple

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Indices, norm
from hyperrefine.solver.records import Separator

# Each cut finds a new piece of the concave function; a handful is usual.
MOST_CUTS = 40


class Scanned(NamedTuple):
    """A separator with y times the score of every row. The least in each class is 1."""

    separator: Separator
    scores: Floats


def centre(w: Floats, scores: Floats, y: Floats, noise: float, among: Indices | None = None) -> Scanned | None:
    """The hyperplane with normal w midway between the classes, or None if no intercept separates them.

    `scores` may have any intercept. `among`, if given, holds the nearest row of each class.
    """
    nearest = _nearest(scores, y) if among is None else among[_nearest(scores[among], y[among])]
    low_negative, low_positive = scores[nearest]
    half_width = (low_negative + low_positive) / 2
    if not half_width > noise:
        return None
    centred = y * ((low_negative - low_positive) / 2)
    centred += scores
    centred /= half_width
    w = w / half_width
    return Scanned(Separator(w, nearest, 1 / norm(w)), centred)


def advance(
    current: Scanned | None,
    u: Floats,
    scores: Floats,
    y: Floats,
    noise: float,
    among: Indices | None,
    loss: float | None,
) -> tuple[Scanned | None, float | None]:
    """Move toward u, and give α if there was a hyperplane to move.

    If u is held to be the optimum, `loss` is the share of the margin that may be given up to take u itself.
    """
    if current is None:
        return centre(u, scores, y, noise, among), None
    # At the optimum the margin is flat to rounding, so only u itself is sure to have the right direction.
    last = None if loss is None else centre(u, scores, y, noise, among)
    if last and loss is not None and last.separator.margin > current.separator.margin * (1 - loss):
        return last, 1.0
    return rotate(current, u, scores, y)


def rotate(current: Scanned, u: Floats, u_scores: Floats, y: Floats) -> tuple[Scanned, float]:
    """The hyperplane of greatest margin on the way from the current one to u, and its α."""
    w, nearest = current.separator.w, current.separator.nearest
    # A row that outscores the now nearest row of its class at both ends is never the nearest between them.
    ceiling = u_scores[nearest].max()
    among = np.flatnonzero(u_scores <= ceiling)
    alpha = _best_alpha(w, u, current.scores[among], u_scores[among], y[among])
    if alpha > 0:
        blend = u_scores - current.scores  # in one array, since there may be many millions of rows
        blend *= alpha
        blend += current.scores
        turned = centre((1 - alpha) * w + alpha * u, blend, y, 0.0, among)
        if turned is not None and turned.separator.margin > current.separator.margin:
            return turned, alpha
    return current, 0.0


def ratio_test(scores: Floats, u_scores: Floats, blocking: Indices) -> tuple[float, int]:
    """The paper's α, at which the first blocking row reaches the slab, and that row.

    The blocking rows are those that u scores below 1. The others never approach the slab.
    """
    slack = np.maximum(scores[blocking] - 1, 0.0)
    ratios = slack / (slack + (1 - u_scores[blocking]))
    first = ratios.argmin()
    return float(ratios[first]), int(blocking[first])


def _nearest(scores: Floats, y: Floats) -> Indices:
    """The row of least score in the negative class, then in the positive."""
    positive = y > 0
    return np.array([np.where(positive, np.inf, scores).argmin(), np.where(positive, scores, np.inf).argmin()])


def _best_alpha(w: Floats, u: Floats, start: Floats, end: Floats, y: Floats) -> float:
    """Close in on the peak from both sides, with the tangent of the numerator at each."""
    unit = norm(w)
    w, turn = w / unit, (u - w) / unit
    cross, square = float(w @ turn), float(turn @ turn)  # ‖w(α)‖² = 1 + 2·cross·α + square·α²
    classes = [(start[side], end[side] - start[side]) for side in (y < 0, y > 0)]

    def tangent(alpha: float) -> tuple[float, float]:
        lowest = [(base, rise, (base + alpha * rise).argmin()) for base, rise in classes]
        return sum(float(base[i]) for base, _, i in lowest), sum(float(rise[i]) for _, rise, i in lowest)

    def ascent(line: tuple[float, float], alpha: float) -> float:
        """Has the sign of the margin's derivative along this tangent, and is linear in α."""
        base, rise = line
        return (rise - base * cross) + alpha * (rise * cross - base * square)

    def rising(line: tuple[float, float], alpha: float) -> bool:
        return line[0] + alpha * line[1] > 0 and ascent(line, alpha) > 0

    low, high, left, right = 0.0, 1.0, tangent(0.0), tangent(1.0)
    if rising(right, high):
        return high
    for _ in range(MOST_CUTS):
        if not rising(left, low):
            break
        kink = (right[0] - left[0]) / (left[1] - right[1]) if left[1] > right[1] else high
        alpha = kink = min(max(kink, low), high)
        # The peak of the two tangents is at their kink, or else where one of them turns over.
        if rising(left, kink) == rising(right, kink):
            line = right if rising(right, kink) else left
            fall = ascent(line, 0.0) - ascent(line, 1.0)
            alpha = min(max(ascent(line, 0.0) / fall, low), high) if fall > 0 else kink
        line = tangent(alpha)
        if line in (left, right) or not math.isfinite(alpha):
            return alpha
        if rising(line, alpha):
            low, left = alpha, line
        else:
            high, right = alpha, line
    return low
