"""Platt's scaling, which turns a score s into the probability 1 / (1 + exp(−(slope·s + offset))).

Two classes have one such curve, for the positive class. More classes have one each, against the rest, and a row's
probabilities are then divided by their sum.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask

# Newton's method ends when a step promises less than this. The loss is a mean that starts below 1.
LEAST_GAIN = 1e-15
MOST_STEPS = 100


class Calibration(NamedTuple):
    slopes: Floats
    offsets: Floats

    @classmethod
    def fitted(cls, truth: Indices, scores: Floats, weights: Floats | None, noise: float = 0.0) -> "Calibration":
        """From held-out `scores`, with a column for each class, and each row's class as a position.

        Scores that differ by no more than the share `noise` of their size count as equal, and get a flat curve.
        """
        shares = np.ones(len(truth)) if weights is None else weights
        curves = [_curve(truth == k, scores[:, k], shares, noise) for k in _with_curves(scores.shape[1])]
        return cls(*np.array(curves).T)

    @classmethod
    def recorded_in(cls, solver: Mapping[str, Any], classes: int) -> "Calibration | None":
        """The calibration in the `solver` field of a model of so many classes, if it has one."""
        if (record := solver.get("calibration")) is None:
            return None
        count = len(_with_curves(classes))
        try:
            curves = np.array([record[name] for name in cls._fields], dtype=np.float64)
            if curves.shape == (2, count) and np.isfinite(curves).all():
                return cls(*curves)
        except (ValueError, TypeError, KeyError):
            pass
        raise InputError(f'the result\'s solver.calibration must have "slopes" and "offsets", {count} of each')

    def as_record(self) -> dict[str, list[float]]:
        return {name: values.tolist() for name, values in self._asdict().items()}

    def probabilities(self, scores: Floats) -> Floats:
        """A column for each class, as `scores` has."""
        logits = scores[:, _with_curves(scores.shape[1])] * self.slopes + self.offsets
        logs = -np.logaddexp(0, np.hstack([logits, -logits]) if scores.shape[1] == 2 else -logits)
        shares = np.exp(logs - logs.max(axis=1, keepdims=True))
        return shares / shares.sum(axis=1, keepdims=True)


def _with_curves(classes: int) -> list[int]:
    return [1] if classes == 2 else list(range(classes))


def _curve(is_member: Mask, scores: Floats, weights: Floats, noise: float) -> tuple[float, float]:
    """The slope and the offset of least cross-entropy, by Newton's method with backtracking."""
    members, others = weights[is_member].sum(), weights[~is_member].sum()
    # Platt's targets stop short of 0 and 1, so the slope is finite even where the scores separate the classes.
    targets, shares = np.where(is_member, (members + 1) / (members + 2), 1 / (others + 2)), weights / weights.sum()
    centre = shares @ scores
    spread = np.abs(scores - centre).max() if np.ptp(scores) > noise * abs(centre) else np.inf
    design = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])

    def loss(curve: Floats) -> float:
        logits = design @ curve
        return float(shares @ (np.logaddexp(0, logits) - targets * logits))

    curve = np.zeros(2)
    for _ in range(MOST_STEPS):
        p = np.exp(-np.logaddexp(0, -design @ curve))
        gradient = (shares * (p - targets)) @ design
        step = np.linalg.lstsq((design.T * (shares * p * (1 - p))) @ design, gradient)[0]
        before = loss(curve)
        while gradient @ step > LEAST_GAIN and loss(curve - step) > before - gradient @ step / 4:
            step /= 2
        curve -= step
        if gradient @ step <= LEAST_GAIN:
            break
    return curve[0] / spread, curve[1] - curve[0] * centre / spread
