"""How sharp and how accurate the next round is, and when to give up."""

import math

from hyperrefine.solver.soft.newton import Effort

# The first sharpness, unless its product with a cost and the rows' mean squared spread would exceed the next.
FIRST_SHARPNESS = 0.5
FIRST_STIFFNESS = 5.0
# These two are relative to the greatest share: the sharpness after a good start, and the most that rounding allows.
WARM_SHARPNESS = 2.0
LAST_SHARPNESS = 1e13
# The sharpness grows by these factors after a round of one step, two, three, and more.
GROWTH = (2.0, 2.0, 1.4, 1.0)
# It grows by this once no row changes its piece, and halves after a round of more steps than this.
STABLE_GROWTH = 30.0
STRUGGLE = 20
# An inexact linear solve leaves the root of the gap, within this range.
ACCURACY = (0.01, 0.15)
# That falls by this factor with each round that brings no gain although the pieces are right, or after two others.
TIGHTENING = 0.01
# The method ends when this many rounds in a row bring no gain.
PATIENCE = 15


class Schedule:
    def __init__(self, stiffness: float) -> None:
        self.sharpness = min(FIRST_SHARPNESS, FIRST_STIFFNESS / (stiffness or 1.0))
        self._gap, self._least_gap, self._total = 1.0, math.inf, 0.0
        self._idle = self._stalls = 0

    @property
    def accuracy(self) -> float:
        return min(max(math.sqrt(self._gap), ACCURACY[0]), ACCURACY[1]) * TIGHTENING ** min(self._stalls, 5)

    @property
    def is_strict(self) -> bool:
        return self._idle >= PATIENCE // 3

    @property
    def is_over(self) -> bool:
        return self._idle >= PATIENCE

    def warm(self, greatest_share: float) -> None:
        self.sharpness = max(self.sharpness, WARM_SHARPNESS * min(greatest_share, 1.0))

    def advance(self, effort: Effort, gap: float, total: float, greatest_share: float, *, is_stable: bool) -> None:
        """After a round that left this gap and this sum of multipliers."""
        growth = STABLE_GROWTH if is_stable else GROWTH[min(effort.steps, len(GROWTH)) - 1]
        growth = 0.5 if effort.steps > STRUGGLE else growth
        self.sharpness, self._gap = min(self.sharpness * growth, LAST_SHARPNESS * (greatest_share or 1.0)), gap
        if gap < 0.9 * self._least_gap:
            self._least_gap, self._total, self._idle = gap, total, 0
        elif total > 1.1 * self._total:  # while the multipliers climb toward a large C, the gap stays near 1
            self._total, self._idle = total, 0
        else:
            self._idle += 1
            self._stalls += is_stable or self._idle > 2
