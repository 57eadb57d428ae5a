"""The losses of a soft margin, as functions of a row's shortfall r = 1 − y(w·x + b) and its scaled multiplier s.

Each value here is for a cost of 1. `gap` is the row's share of the duality gap, loss(r) − s·r + ½γ·s², written so that
no digits cancel.
"""

import math
from abc import ABC, abstractmethod

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Matrix


class Loss(ABC):
    power: int
    cap: float  # the greatest scaled multiplier
    curvature: float  # γ

    def value(self, r: Matrix) -> Matrix:
        """This also takes exact fractions."""
        return np.maximum(r, 0) if self.power == 1 else np.maximum(r, 0) ** self.power

    @abstractmethod
    def slope(self, r: Floats) -> Floats:
        """The derivative from the left, which is the scaled multiplier that goes with this shortfall."""

    @abstractmethod
    def gap(self, r: Floats, s: Floats) -> Floats: ...


class Hinge(Loss):
    power, cap, curvature = 1, 1.0, 0.0

    def slope(self, r: Floats) -> Floats:
        return (r > 0).astype(np.float64)

    def gap(self, r: Floats, s: Floats) -> Floats:
        return ((r > 0) - s) * r


class SquaredHinge(Loss):
    power, cap, curvature = 2, math.inf, 0.5

    def slope(self, r: Floats) -> Floats:
        return 2 * np.maximum(r, 0.0)

    def gap(self, r: Floats, s: Floats) -> Floats:
        return (np.maximum(r, 0.0) - s / 2) ** 2 - s * np.minimum(r, 0.0)


LOSSES: dict[str, Loss] = {"hinge": Hinge(), "squared_hinge": SquaredHinge()}
