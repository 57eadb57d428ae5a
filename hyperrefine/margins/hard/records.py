"""What the parts of a hard-margin solve hand each other. All are in the units of the solver's constraints."""

from typing import NamedTuple

import numpy as np

from hyperrefine.engine.constraints import Constraints
from hyperrefine.numerics.arithmetic import Floats, Indices, norm


class Separator(NamedTuple):
    """A plane that separates all rows, scaled and centred so that the nearest row of each class scores 1."""

    plane: Floats
    nearest: Indices  # one row of each class, or one row where no lone intercept balances them
    margin: float


class Bound(NamedTuple):
    """Positive multipliers, and the solver's estimate of the upper bound that they give."""

    indices: Indices
    multipliers: Floats
    value: float

    @classmethod
    def of(cls, rows: Constraints, indices: Indices, multipliers: Floats) -> "Bound | None":
        """From one multiplier ≥ 0 for each of these rows, if both classes have some."""
        sides, total = rows.sides, float(multipliers.sum())
        excess = float(multipliers @ sides)
        if not abs(excess) < total:
            return None
        weights = multipliers / (total + excess * sides)
        used = weights.nonzero()[0]
        return cls(indices[used], multipliers[used], norm(rows.combine(weights)[: rows.width]))


class Step(NamedTuple):
    """The state after one iteration."""

    separator: Separator | None
    bound: Bound | None
    active: int
    alpha: float | None = None
    settled: bool = False  # the stage holds this to be the answer


class Front(NamedTuple):
    """Rows that may be the nearest of their class at some point of a rotation, with their scores at both ends."""

    indices: Indices
    sides: Floats
    start: Floats
    end: Floats

    def joined(self, other: "Front") -> "Front":
        return Front._make(map(np.append, self, other))

    def part(self, positions: Indices) -> "Front":
        return Front._make(field[positions] for field in self)

    def pruned(self) -> "Front":
        """Without the rows that another of their class scores below at both ends."""
        order = np.lexsort((self.end, self.start, self.sides))
        ends, is_kept = self.end[order], np.ones(len(order), dtype=bool)
        cut = int(np.count_nonzero(self.sides < 0))
        for side in (slice(0, cut), slice(cut, None)):
            is_kept[side][1:] = ends[side][1:] < np.minimum.accumulate(ends[side])[:-1]
        return self.part(order[is_kept])
