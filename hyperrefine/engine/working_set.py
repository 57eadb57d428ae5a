"""The rows that a local solver works on, with their multipliers, and what every local solver promises.

All margins share one dual. With a cost c for each row and its multiplier a = c·s, it is to maximise

    Σa − ½‖w‖² − ½γ·Σc·s²,   where 0 ≤ s ≤ cap and (w, 0) = Zᵀa.

The hinge has cap = 1 and γ = 0, the squared hinge has no cap and γ = ½, and the hard margin has neither. A row is
*free* when its scaled multiplier s is strictly between its bounds. At the optimum its shortfall r = 1 − z·v is γ·s.
"""

import math
from enum import Enum, auto
from typing import NamedTuple, Protocol

import numpy as np

from hyperrefine.engine.constraints import LARGEST_GRAM, Constraints
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, Mask

# A shortfall this small counts as zero. It is a hundredth of the default tolerance.
EXACT = 1e-11
# The greatest ratio of one row's curvature to a column's ridge. It leaves float64 six digits for the number of rows.
STIFFNESS = 1e10
# A running sum has lost two digits once its terms have shrunk to this share of their greatest size.
SHRUNK = 0.01


class Dual(NamedTuple):
    """How a loss shapes the dual."""

    cap: float = math.inf
    curvature: float = 0.0  # γ


class Outcome(Enum):
    IMPROVED = auto()
    SOLVED = auto()  # to the accuracy that was asked for
    STUCK = auto()  # this solver can do no more


class WorkingSet:
    """Some rows of a problem. All other rows keep their multipliers, and so add the constant `pull` to Zᵀa."""

    def __init__(self, whole: Constraints, dual: Dual, costs: Floats | None = None) -> None:
        """Without `costs` it starts empty. With them it holds every row, and copies none."""
        self.whole = self.constraints = whole
        self.dual, self.costs = dual, np.empty(0) if costs is None else costs
        self.indices = np.arange(len(self.costs))
        self.plane, self.pull = np.zeros(whole.size), np.zeros(whole.size)
        self.combination = self.pull  # pull + Zᵀa
        self.scaled, self.shortfalls = np.zeros(len(self.costs)), np.ones(len(self.costs))
        self._gram, self._light, self._largest_total = np.empty((0, 0)), np.empty(0, dtype=bool), 0.0

    def __len__(self) -> int:
        return len(self.indices)

    @property
    def multipliers(self) -> Floats:
        return self.costs * self.scaled

    @property
    def noise(self) -> float:
        """How far rounding may move a score."""
        return 4 * EPS * (float(self.whole.sizes @ np.abs(self.plane)) + 1)

    @property
    def state(self) -> tuple[Floats, Floats, Floats, Floats]:
        """What a solver changes. It replaces these arrays and never writes to them, so they can be put back."""
        return self.plane, self.shortfalls, self.scaled, self.combination

    @state.setter
    def state(self, state: tuple[Floats, Floats, Floats, Floats]) -> None:
        self.plane, self.shortfalls, self.scaled, self.combination = state

    def set_multipliers(self, scaled: Floats) -> None:
        # Adding only the change keeps the rounding of a large sum the same from step to step.
        if (change := scaled - self.scaled).any():
            self.combination = self.combination + self.constraints.combine(self.costs * change)
        self.scaled = scaled

    def refresh(self) -> bool:
        """Sum Zᵀa anew if the multipliers were once so much larger that their rounding would swamp it."""
        total = float(self.costs @ self.scaled)
        if is_stale := total < SHRUNK * self._largest_total:
            self.combination, self._largest_total = self.pull + self.constraints.combine(self.multipliers), 0.0
        self._largest_total = max(self._largest_total, total)
        return is_stale

    def set_plane(self, plane: Floats) -> None:
        self.plane, self.shortfalls = plane, 1 - self.constraints.scores(plane)

    def free(self) -> Indices:
        """The positions of the rows whose multipliers are strictly between their bounds."""
        return np.flatnonzero((self.scaled > 0) & (self.scaled < self.dual.cap))

    def violations(self) -> Floats:
        """How far each shortfall is from what its multiplier calls for. It is negative for a row with room to spare."""
        excess = self.shortfalls - self.dual.curvature * self.scaled if self.dual.curvature else self.shortfalls
        return np.where(self.scaled > 0, np.where(self.scaled < self.dual.cap, np.abs(excess), -excess), excess)

    def exchange(self, kept: Indices, newcomers: Indices, rows: Constraints) -> None:
        """Keep the members at these positions, and add rows of cost 1. `rows` holds both, in that order."""
        self._gram = _part(self._gram, kept) if len(self._gram) == len(self) else np.empty((0, 0))
        self.indices, self.constraints = np.concatenate([self.indices[kept], newcomers]), rows
        self.costs = np.concatenate([self.costs[kept], np.ones(len(newcomers))])
        self.scaled = np.concatenate([self.scaled[kept], np.zeros(len(newcomers))])
        self.set_plane(self.plane)

    def part(self, positions: Indices) -> "WorkingSet":
        """A working set of these members, in which the others are constant."""
        part = WorkingSet(self.whole, self.dual)
        part.constraints, part.indices = self.constraints.select(positions), self.indices[positions]
        part.costs, part.scaled = self.costs[positions], self.scaled[positions]
        part.plane, part.shortfalls, part.combination = self.plane, self.shortfalls[positions], self.combination
        part.pull = self.combination - part.constraints.combine(part.multipliers)
        return part

    def gram(self, light: Mask, positions: Indices | None = None) -> Floats:
        """Z·Zᵀ over the light columns, for all members or as a new array for some. Earlier products are reused."""
        known, count = len(self._gram) if np.array_equal(light, self._light) else 0, len(self)
        # Beyond these sizes a copy of the whole matrix's entries costs more than the products themselves.
        is_large = count > (LARGEST_GRAM // 4 if self.whole.is_sparse and self.whole.has_matrix else LARGEST_GRAM)
        if positions is not None and (is_large or 8 * len(positions) ** 2 < (count - known) * count):
            return self.constraints.select(positions).gram(0, light)
        if known < count:
            gram = new = self.constraints.gram(known, light)
            if known:
                gram = np.empty((count, count))
                gram[:known, :known], gram[known:], gram[:known, known:] = self._gram, new, new[:, :known].T
            self._gram, self._light = gram, light
        return self._gram if positions is None else _part(self._gram, positions)


class LocalSolver(Protocol):
    def improve(self, members: WorkingSet, accuracy: float) -> Outcome:
        """Do a bounded amount of work toward a plane and multipliers whose `violations` are within the accuracy."""


def _part(gram: Floats, positions: Indices) -> Floats:
    return gram.take(positions, axis=0).take(positions, axis=1)
