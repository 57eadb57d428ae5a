"""A QR factorisation that gains and loses one column at a time."""

import numpy as np
from scipy.linalg import qr_delete
from scipy.linalg.lapack import dtrtrs

from hyperrefine.numerics.arithmetic import Floats, norm


class Basis:
    """Independent vectors of one length, as the columns of Q·R."""

    def __init__(self, length: int) -> None:
        self.size = 0
        self._q = np.zeros((length, 0), order="F")
        self._r = np.zeros((0, 0), order="F")

    @property
    def q(self) -> Floats:
        return self._q[:, : self.size]

    def split(self, vector: Floats) -> tuple[Floats, Floats]:
        """The vector's coordinates in Q, and what is left of it outside Q."""
        q = self.q
        inside = vector @ q
        if self.size == len(vector):
            return inside, np.zeros_like(vector)
        outside = vector - q @ inside
        # A pass leaves an error in proportion to what it removed, so repeat until one removes little.
        for _ in range(4):
            again = outside @ q
            inside += again
            outside -= q @ again
            if again @ again <= 1e-12 * (outside @ outside):
                return inside, outside
        return inside, np.zeros_like(vector)

    def append(self, inside: Floats, outside: Floats) -> None:
        """Add a vector, given as `split` returned it, with something left outside."""
        size = self.size
        if size == len(self._r):
            room = min(2 * size + 16, len(outside))
            q, r = np.zeros((len(outside), room), order="F"), np.zeros((room, room), order="F")
            q[:, :size], r[:size, :size] = self._q, self._r
            self._q, self._r = q, r
        length = norm(outside)
        self._q[:, size] = outside / length
        self._r[:size, size], self._r[size, size] = inside, length
        self.size += 1

    def remove(self, column: int) -> None:
        size = self.size - 1
        q, r = qr_delete(
            self.q,
            self._r[: size + 1, : size + 1],
            column,
            which="col",
            overwrite_qr=True,
            check_finite=False,
        )
        self._q[:, :size], self._r[:size, :size] = q[:, :size], r[:size]
        self.size = size

    def solve(self, vector: Floats, *, transposed: bool = False) -> Floats:
        """R⁻¹·vector, or R⁻ᵀ·vector."""
        # Whole columns are contiguous, so LAPACK reads them in place.
        solution: Floats = dtrtrs(self._r[:, : self.size], vector, trans=int(transposed))[0]
        return solution
