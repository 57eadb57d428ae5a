"""Constraints on their principal axes.

A rotation keeps every length, and so poses the same problem. It turns columns that nearly repeat each other into one
large column and some small ones, which the solvers can balance.
"""

import numpy as np

from hyperrefine.engine.active_set import is_affordable
from hyperrefine.engine.constraints import Constraints
from hyperrefine.numerics.arithmetic import Floats, as_dense
from hyperrefine.numerics.linear import inner_products
from hyperrefine.rows import COPIED_ENTRIES
from hyperrefine.rows.dense import DenseRows

# Beyond this many rows and columns the axes come from the covariance, which is quicker but resolves half the digits.
LARGEST_SVD = 500


def can_rotate(rows: Constraints) -> bool:
    rows = rows.features
    return rows.count * rows.size <= COPIED_ENTRIES if rows.is_sparse else is_affordable(rows, rows.count)


class Axes:
    def __init__(self, rows: Constraints) -> None:
        plain, self._classes = rows.features.select(np.arange(rows.features.count)), rows.classes
        points = as_dense(plain.matrix)
        if min(points.shape) <= LARGEST_SVD:
            self._axes = np.linalg.svd(points, full_matrices=False)[2]
        elif plain.count < plain.width:  # only the span of wide rows matters, and QR gives it without losing digits
            span, triangle = np.linalg.qr(points.T)
            self._axes = (span @ np.linalg.eigh(inner_products(triangle))[1]).T
        else:
            self._axes = np.linalg.eigh(inner_products(points.T))[1].T
        self.rows = rows.with_features(DenseRows(inner_products(points, self._axes)))

    def rotated(self, plane: Floats) -> Floats:
        return self._turned(self._axes, plane)

    def restored(self, plane: Floats) -> Floats:
        return self._turned(self._axes.T, plane)

    def _turned(self, matrix: Floats, plane: Floats) -> Floats:
        width = matrix.shape[1] * self._classes
        return np.append(matrix @ plane[:width].reshape(-1, self._classes), plane[width:])
