"""The few rows that a local solver sees, centred and scaled."""

import numpy as np

from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask, norm
from hyperrefine.solver.records import SCORE_ROUNDING, Bound, Local, Plane

# Room is set aside generously: memory costs nothing until it is written, and regrowing it does.
RESERVED_ENTRIES = 2**21
# A scan admits up to this share of the number of supports, and always has room for this many rows.
GROWTH = 0.6
SMALLEST_BLOCK = 64


def block_size(problem: Problem, supports: int) -> int:
    """How many rows a scan may admit."""
    n, d = problem.rows.shape
    # On tall data, twenty Newton steps on this many rows cost about one scan.
    return max(int(GROWTH * supports), SMALLEST_BLOCK, min(n // (20 * d), 4096))


class WorkingSet:
    """Holds z = y·(x − anchor) / unit for each member, so that its signed score is z·w + y·b.

    The unit is a power of two near the largest entry. Local solvers therefore see numbers near 1, in
    whatever units the data came. `by_column` gives each column its own unit, which changes the optimum but not
    whether the rows overlap. A *position* counts the members.
    """

    def __init__(
        self, problem: Problem, indices: Indices, anchor: Floats | None = None, *, by_column: bool = False
    ) -> None:
        self.problem = problem
        self.indices = indices
        self.y = problem.y[indices].astype(np.float64, copy=False)
        points = problem.points(indices)
        # Taken this way, the mean of a constant column is that constant exactly.
        self.anchor: Floats = points[0] + (points - points[0]).mean(axis=0) if anchor is None else anchor
        points -= self.anchor
        self.by_column = by_column
        largest = np.abs(points).max(axis=0 if by_column else None)
        self.unit: Floats = np.ldexp(0.5, np.maximum(np.frexp(largest)[1], -1000))  # so that 1 / unit is finite
        points *= self.y[:, None] / self.unit
        self.z = self._buffer = points
        self._gram = np.empty((0, 0))

    def __len__(self) -> int:
        return len(self.indices)

    def scores(self, w: Floats, b: float) -> Floats:
        return self.z @ w + b * self.y

    def gram(self, positions: Indices) -> Floats:
        """A new array of zᵢ·zⱼ + yᵢ·yⱼ for these members. Products that earlier calls computed are reused.

        The second term has no effect on multipliers with Σa·y = 0, and keeps d + 1 rows independent.
        """
        known, size = len(self._gram), len(self)
        if 16 * len(positions) ** 2 < (size - known) * size:  # too few to pay for all the others' products
            z, y = self.z[positions], self.y[positions]
            return z @ z.T + y[:, None] * y
        if known < size:
            gram = np.empty((size, size))
            gram[:known, :known] = self._gram
            np.matmul(self.z[known:], self.z.T, out=gram[known:])
            gram[known:] += self.y[known:, None] * self.y
            gram[:known, known:] = gram[known:, :known].T
            self._gram = gram
        return self._gram.take(positions, axis=0).take(positions, axis=1)

    def add(self, indices: Indices) -> None:
        """Append rows that are not yet members."""
        old, size = len(self), len(self) + len(indices)
        if size > len(self._buffer):
            n, d = self.problem.rows.shape
            self._buffer = np.empty((min(max(2 * size, RESERVED_ENTRIES // d), n), d))
            self._buffer[:old] = self.z
        self.indices = np.concatenate([self.indices, indices])
        self.y = self.problem.y[self.indices].astype(np.float64, copy=False)
        self.z = self._buffer[:size]
        np.subtract(self.problem.points(indices), self.anchor, out=self.z[old:])
        self.z[old:] *= self.y[old:, None] / self.unit

    def keep(self, kept: Mask) -> Indices:
        """Drop the other members, and return the old position of each that stays."""
        size = int(np.count_nonzero(kept))
        # Filling the holes from the end moves far fewer rows than closing them up.
        order = np.arange(size)
        holes = np.flatnonzero(~kept[:size])
        order[holes] = size + np.flatnonzero(kept[size:])
        self.z[holes] = self.z[order[holes]]
        self._gram = self.gram(order) if len(self._gram) == len(self) else np.empty((0, 0))
        self.z, self.indices, self.y = self.z[:size], self.indices[order], self.y[order]
        return order

    def bound(self, multipliers: Floats) -> Bound | None:
        """The upper bound from one multiplier ≥ 0 for each member, if they give one."""
        total, excess = float(multipliers.sum()), float(multipliers @ self.y)
        if not abs(excess) < total * (1 - 1e-6):
            return None
        weights = multipliers / ((total + excess * self.y) / 2)
        used = weights.nonzero()[0]
        return Bound(self.indices[used], weights[used], norm(self.unit * (weights @ self.z)) / 2)

    def local(self, w: Floats, b: float, multipliers: Floats, *, exact: bool) -> Local:
        """A solution in the data's own units."""
        heaviest = self.z[multipliers.argmax()]
        noise = SCORE_ROUNDING * (float(np.abs(heaviest) @ np.abs(w)) + abs(b) + 1)
        return Local(Plane(w / self.unit, self.anchor, b), self.bound(multipliers), exact, noise)
