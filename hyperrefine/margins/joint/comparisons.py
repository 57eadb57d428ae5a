"""The rows x ⊗ (e_y − e_j) of the joint margin, which are never all written out.

Each compares the score of a point's own class y with that of a rival class j. A plane holds Wᵀ, a feature at a time,
and then any intercepts. So a scan is one product X·Wᵀ, from which each comparison picks two entries.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Indices, Matrix, as_dense
from hyperrefine.rows import COPIED_ENTRIES, Merge, Rows, T, blocks
from hyperrefine.rows.dense import DenseRows
from hyperrefine.rows.sparse import SparseRows


class Comparisons(NamedTuple):
    """The first three fields have an entry for each comparison."""

    point: Indices
    own: Indices
    rival: Indices
    classes: int

    @classmethod
    def all_of(cls, y: Indices, classes: int) -> "Comparisons":
        """Each point against every other class, in order."""
        others = np.arange(classes - 1)
        rival = (others + (others >= y[:, None])).ravel()
        return cls(np.arange(len(y)).repeat(classes - 1), y.repeat(classes - 1), rival, classes)

    def part(self, indices: Indices) -> tuple[Indices, "Comparisons"]:
        """The points that these comparisons involve, and the comparisons as those of just these points."""
        points, positions = np.unique(self.point[indices], return_inverse=True)
        return points, Comparisons(positions, self.own[indices], self.rival[indices], self.classes)

    def signs(self, classes: Indices) -> Floats:
        """The entries of each e_y − e_j at these classes."""
        return np.subtract(self.own[:, None] == classes, self.rival[:, None] == classes, dtype=np.float64)


class Cells:
    """Where some comparisons lie in a table with a row for each point and a column for each class."""

    def __init__(self, comparisons: Comparisons, points: int) -> None:
        point, own, rival, classes = comparisons
        self._own, self._rival, self._shape = point * classes + own, point * classes + rival, (points, classes)

    def differences(self, scores: Floats) -> Floats:
        """For each comparison, the score of the point's own class less the rival's."""
        return scores.take(self._own) - scores.take(self._rival)

    def totals(self, multipliers: Floats) -> Floats:
        """The transpose of `differences`: how much each point adds to the weights of each class."""
        size = math.prod(self._shape)
        table = np.bincount(self._own, multipliers, size) - np.bincount(self._rival, multipliers, size)
        return table.astype(np.float64, copy=False).reshape(self._shape)


def class_sums(points: Rows, table: Floats, origin: Floats | None = None) -> Floats:
    """`(X - origin).T @ table`, for a table with a row for each point."""
    if origin is None and (isinstance(points, SparseRows) or (isinstance(points, DenseRows) and points.is_ready)):
        return np.asarray(points.matrix.T @ table)
    used, total = np.flatnonzero(table.any(axis=1)), np.zeros((points.shape[1], table.shape[1]))
    for part in blocks(len(used), points.row_entries, COPIED_ENTRIES):
        some = points.take(used[part])
        total += (some if origin is None else some - origin).T @ table[used[part]]
    return total


@dataclass(eq=False)
class ComparisonRows:
    """The comparisons as `Rows` in the user's units, for the certificates. Only `take` writes any of them out."""

    points: Rows
    comparisons: Comparisons
    constant: float  # the entry of a row in the column of its own class's intercept, or 0 if there are no such columns

    def __post_init__(self) -> None:
        classes, count = self.comparisons.classes, len(self.comparisons.point)
        self.width = classes * self.points.shape[1]  # without the intercepts
        self.shape = (count, self.width + classes * bool(self.constant))
        # SciPy is slow to import, so dense points give dense rows while a whole set of support vectors is small.
        self.is_sparse = self.points.is_sparse or min(self.shape) * self.shape[1] > COPIED_ENTRIES
        self.row_entries = 2 * self.points.row_entries + 2 if self.is_sparse else self.shape[1]

    @cached_property
    def magnitude(self) -> float:
        with_constant = math.hypot(self.points.magnitude, self.constant * math.sqrt(self.points.shape[0]))
        return math.sqrt(2 * self.comparisons.classes) * with_constant

    @cached_property
    def _cells(self) -> Cells:
        return Cells(self.comparisons, self.points.shape[0])

    def dot(self, v: Floats) -> Floats:
        scores = self.points.dot(v[: self.width].reshape(-1, self.comparisons.classes))
        return self._cells.differences(scores + self.constant * v[self.width :] if self.constant else scores)

    def weighted_sum(self, weights: Floats) -> Floats:
        table = self._cells.totals(weights)
        return np.append(class_sums(self.points, table), self.constant * table.sum(axis=0) if self.constant else [])

    def reduce(self, visit: Callable[..., T], merge: Merge[T], *columns: Any) -> T:
        return visit(self, 0, *map(np.asarray, columns))

    def take(self, indices: Indices) -> Matrix:
        used, some = self.comparisons.part(indices)
        points = self.points.take(used)
        if not self.is_sparse:
            return written_out(points, some, self.constant)
        from scipy.sparse import csr_array

        entries, count = csr_array(points)[some.point].tocoo(), len(indices)
        rows, columns, values = [], [], []
        for sign, classes in ((1.0, some.own), (-1.0, some.rival)):
            rows += [entries.row, np.arange(count * bool(self.constant))]
            columns += [
                entries.col.astype(np.intp) * some.classes + classes[entries.row],
                self.width + classes[: len(rows[-1])],
            ]
            values += [sign * entries.data, np.full(len(rows[-1]), sign * self.constant)]
        places = np.concatenate(rows), np.concatenate(columns)
        return csr_array((np.concatenate(values), places), shape=(count, self.shape[1]))


def written_out(points: Matrix, comparisons: Comparisons, constant: float) -> Floats:
    """A few comparisons as the rows of a dense array."""
    point, own, rival, classes = comparisons
    count, width = len(point), points.shape[1]
    array, entries = np.zeros((count, width + bool(constant), classes)), as_dense(points[point])
    entries = np.column_stack([entries, np.full(count, constant)]) if constant else entries
    array[np.arange(count), :, own] = entries
    array[np.arange(count), :, rival] = -entries
    return array.reshape(count, array.shape[1] * classes)
