"""Turning a separating hyperplane toward a local optimum.

Along v(α) = (1 − α)·v + α·u every row's score is linear in α, so its scores at both ends describe the whole rotation.
With the intercept kept midway between the classes, the margin is

    (least positive-class score + least negative-class score) / 2‖w(α)‖,

a concave, piecewise linear function over a convex one. It has a single peak.
"""

import numpy as np

from hyperrefine.engine.constraints import Constraints
from hyperrefine.engine.working_set import EXACT
from hyperrefine.margins.hard.records import Front, Separator
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, norm


def centre(rows: Constraints, plane: Floats, front: Front, scores: Floats, noise: float = 0.0) -> Separator | None:
    """The plane moved midway between the classes, or None if no intercept makes it separate them.

    `scores` are those of the front, which holds the nearest row of each class.
    """
    nearest = np.array([side[scores[side].argmin()] for side in _classes(front)], dtype=np.intp)
    if len(nearest) < 1 + (rows.intercepts == 1) or not (half_width := float(scores[nearest].mean())) > noise:
        return None
    plane = plane / half_width
    if len(nearest) == 2:
        plane[-1] += (scores[nearest[0]] - scores[nearest[1]]) / 2 / half_width
    return Separator(plane, front.indices[nearest], 1 / norm(plane[: rows.width]))


def rotate(rows: Constraints, current: Separator, goal: Floats, front: Front) -> tuple[Separator, float]:
    """The hyperplane of greatest margin on the way from the current one to the goal, and its α."""
    alpha = _best_alpha(current.plane[: rows.width], goal[: rows.width], front)
    plane, scores = (1 - alpha) * current.plane + alpha * goal, (1 - alpha) * front.start + alpha * front.end
    # Near a goal that has next to no w, the classes' scores cancel, and a margin would be mostly rounding.
    noise = EPS / EXACT * abs(float(scores.min(initial=1.0)))
    turned = centre(rows, plane, front, scores, noise) if alpha > 0 else None
    return (turned, alpha) if turned is not None and turned.margin > current.margin else (current, 0.0)


def ratio_test(scores: Floats, goal_scores: Floats, blocking: Indices) -> tuple[float, int]:
    """The paper's α, at which the first blocking row reaches the slab, and that row.

    The blocking rows are those that the goal scores below 1. The others never approach the slab.
    """
    slack = np.maximum(scores[blocking] - 1, 0.0)
    ratios = slack / (slack + (1 - goal_scores[blocking]))
    first = ratios.argmin()
    return float(ratios[first]), int(blocking[first])


def _classes(front: Front) -> list[Indices]:
    return [side for side in (np.flatnonzero(front.sides < 0), np.flatnonzero(front.sides >= 0)) if len(side)]


def _best_alpha(w: Floats, u: Floats, front: Front) -> float:
    """Walk along the pieces of the numerator, until the margin stops rising."""
    unit = norm(w)
    w, turn = w / unit, (u - w) / unit
    cross, square = float(w @ turn), float(turn @ turn)  # ‖w(α)‖² = 1 + 2·cross·α + square·α²
    bases, rises, classes = front.start, front.end - front.start, _classes(front)
    nearest, alpha = [side[bases[side].argmin()] for side in classes], 0.0
    for _ in front.indices:
        # This piece ends where a row that falls faster overtakes the nearest of its class.
        end, overtaking = 1.0, None
        for k, (side, row) in enumerate(zip(classes, nearest, strict=True)):
            if len(faster := side[rises[side] < rises[row]]):
                meetings = (bases[faster] - bases[row]) / (rises[row] - rises[faster])
                if meetings.min() < end:
                    end, overtaking = max(float(meetings.min()), alpha), (k, faster[meetings.argmin()])
        # On this piece the margin's derivative has the sign of ascent + α·bend.
        base, rise = float(bases[nearest].sum()), float(rises[nearest].sum())
        ascent, bend = rise - base * cross, rise * cross - base * square
        if ascent + alpha * bend <= 0:
            break
        if ascent + end * bend < 0:
            return -ascent / bend
        alpha = end
        if overtaking is None:
            break
        nearest[overtaking[0]] = overtaking[1]
    return alpha
