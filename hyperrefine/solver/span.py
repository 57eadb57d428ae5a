"""Wide rows in the coordinates of their own span.

With X·Xᵀ = L·Lᵀ, the n rows of L have the same lengths and angles as those of X, so they pose the same problem in
n dimensions. Its answer u belongs to w = Xᵀ·L⁻ᵀ·u. After one Gram product, no step costs anything in d.
"""

import numpy as np

from hyperrefine.numerics.arithmetic import Floats
from hyperrefine.numerics.linear import back_substitute, cholesky, forward_substitute
from hyperrefine.rows import Rows
from hyperrefine.rows.dense import DenseRows

# It pays from this many features a row, and this many entries in all, up to this many rows.
WIDE = 3
FEWEST_ENTRIES = 2**17
MOST_ROWS = 4000
# A row with less than the root of this share of its length outside the others' span would lose too many digits.
LEAST_PIVOT = 1e-5


class Span:
    def __init__(self, rows: Rows, constant: float, lower: Floats) -> None:
        self._wide, self._constant, self._lower = rows, constant, lower
        self.rows = DenseRows(lower)

    @classmethod
    def of(cls, rows: Rows, *, intercept: bool) -> "Span | None":
        """None unless the rows are wide and well apart from each other's span."""
        n, d = rows.shape
        if rows.is_sparse or not (WIDE * n <= d and n <= MOST_ROWS and FEWEST_ENTRIES <= n * d <= 2**28):
            return None
        if not 1e-100 < rows.magnitude < 1e100:
            return None
        gram = (rows if isinstance(rows, DenseRows) else DenseRows(rows.take(np.arange(n)))).gram()
        # A constant feature changes nothing beside an intercept, and makes centred rows independent.
        constant = float(gram.trace()) / n**2 * intercept
        gram += constant
        try:
            return cls(rows, constant, cholesky(gram, LEAST_PIVOT))
        except np.linalg.LinAlgError:
            return None

    def narrowed(self, w: Floats) -> Floats:
        """A u with the same scores."""
        return forward_substitute(self._lower, self._wide.dot(w))

    def widened(self, u: Floats) -> Floats:
        return self._wide.weighted_sum(back_substitute(self._lower, u))

    def level(self, u: Floats) -> float:
        """What the constant feature adds to every score."""
        return self._constant * float(back_substitute(self._lower, u).sum())
