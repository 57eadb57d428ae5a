"""The heavy columns of sparse rows: timestamps, prices and the like, beside words that are far smaller."""

from typing import NamedTuple

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Indices, Matrix, accurate_dot, lowest
from hyperrefine.rows import COPIED_ENTRIES

# They are sought among this many of the largest columns, in twice as many rows.
CANDIDATES = 256
# They nearly repeat each other if their matrix of cosines has an eigenvalue under this.
REPEATED = 1e-3


def heavy_columns(matrix: Matrix) -> tuple[Indices, Floats]:
    """The columns of a CSR array that each outweigh the bulk of the others, and how many times larger they are."""
    end = matrix.indptr[min(matrix.shape[0], 2 * CANDIDATES)]
    squares = np.bincount(matrix.indices[:end], matrix.data[:end] ** 2).astype(np.float64, copy=False)
    used = np.flatnonzero(squares)
    largest = np.sort(used[lowest(-squares[used], min(CANDIDATES, len(used) // 8))])
    sizes, squares[largest] = squares[largest], 0.0
    is_heavy = sizes > (bulk := squares.sum())
    return largest[is_heavy], np.sqrt(sizes[is_heavy] / (bulk + sizes[~is_heavy].sum()))


class Rotation(NamedTuple):
    """Heavy columns on their principal axes, which poses the same problem.

    It turns the times of creation and of the last change into their mean and their difference, which can be balanced.
    """

    columns: Indices
    axes: Floats

    @classmethod
    def of(cls, matrix: Matrix) -> "Rotation | None":
        """None unless the heavy columns nearly repeat each other."""
        columns, _ = heavy_columns(matrix)
        if len(columns) < 2 or len(columns) * matrix.shape[0] > COPIED_ENTRIES:
            return None
        block = matrix[:, columns]
        lengths = np.sqrt((products := (block.T @ block).toarray()).diagonal())
        if not np.isfinite(products).all() or np.linalg.eigvalsh(products / lengths / lengths[:, None])[0] > REPEATED:
            return None
        order = np.argsort(-lengths)  # with the largest columns first, the small singular vectors keep their digits
        return cls(columns[order], np.linalg.svd(np.linalg.qr(block.toarray()[:, order], mode="r"))[2])

    def applied(self, matrix: Matrix) -> Matrix:
        block, others = matrix[:, self.columns].toarray(), matrix.copy()
        others.data[np.isin(others.indices, self.columns)] = 0.0
        entries = np.column_stack([accurate_dot(block, axis).value for axis in self.axes])
        parts = entries.ravel(), np.tile(self.columns, len(block)), np.arange(len(block) + 1) * len(self.columns)
        rotated = type(matrix)(parts, shape=matrix.shape)
        rotated.sort_indices()
        return others + rotated

    def turned(self, w: Floats, *, is_back: bool = False) -> Floats:
        """A normal vector on the axes, or from there back on the columns."""
        turned = w.copy()
        turned[self.columns] = (self.axes.T if is_back else self.axes) @ w[self.columns]
        return turned
