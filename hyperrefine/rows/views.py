"""Rows as they look after a change of coordinates. Dense rows are not copied, and sparse rows stay sparse."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Indices, Matrix, shifted, with_entries
from hyperrefine.rows import Rows
from hyperrefine.rows.dense import DenseRows
from hyperrefine.rows.sparse import SparseRows

# A scan subtracts the origin first, which is slower, once |w|·|origin| would cost a score this many roundings.
FAR_ORIGIN = 1e5


def scan(rows: Rows, w: Floats, origin: Floats) -> Floats:
    """(X − origin) @ w, for w of shape (d,) or (d, k)."""
    if np.max(np.abs(origin) @ np.abs(w)) > FAR_ORIGIN:
        return rows.dot(w, origin)
    products = rows.dot(w)
    products -= origin @ w
    return products


def rescaled(rows: Rows, centre: Floats, scale: Floats) -> Rows:
    """(X − centre) / scale. For sparse rows the centre is zero outside the columns that every row stores."""
    if isinstance(rows, SparseRows):
        return SparseRows(with_entries(rows.matrix, shifted(rows.matrix, centre).data / scale[rows.matrix.indices]))
    return _Rescaled(rows, centre, scale)


def mirrored(rows: Rows, y: Floats) -> Rows:
    """Each row times its sign, and then the origin as one more row."""
    if isinstance(rows, SparseRows):
        matrix, (n, d) = rows.matrix, rows.shape
        parts = (matrix.data * y.repeat(np.diff(matrix.indptr)), matrix.indices, np.pad(matrix.indptr, (0, 1), "edge"))
        return SparseRows(type(matrix)(parts, shape=(n + 1, d)))
    return _Mirrored(rows, y)


class _View(ABC):
    is_sparse = False

    def __init__(self, rows: Rows) -> None:
        self._rows = rows
        self.shape = rows.shape
        self.row_entries = rows.row_entries

    @abstractmethod
    def take(self, indices: Indices) -> Matrix: ...

    def select(self, indices: Indices) -> Rows:
        return DenseRows(self.take(indices))


class _Rescaled(_View):
    def __init__(self, rows: Rows, centre: Floats, scale: Floats) -> None:
        super().__init__(rows)
        self._centre, self._scale = centre, scale
        self._origin = centre if centre.any() else None

    @cached_property
    def magnitude(self) -> float:
        offset = float(np.abs(self._centre).sum()) * math.sqrt(self.shape[0])
        return min((self._rows.magnitude + offset) / float(self._scale.min()), 1e290)

    def dot(self, v: Floats, origin: Floats | None = None) -> Floats:
        products = scan(self._rows, (v.T / self._scale).T, self._centre)
        if origin is not None:
            products -= origin @ v
        return products

    def weighted_sum(self, weights: Floats, origin: Floats | None = None) -> Floats:
        total = self._rows.weighted_sum(weights, self._origin) / self._scale
        return total if origin is None else total - weights.sum() * origin

    def deviations(self, weights: Floats, origin: Floats) -> Floats:
        return self._rows.deviations(weights, self._centre + origin * self._scale) / self._scale

    def take(self, indices: Indices) -> Matrix:
        points = self._rows.take(indices)
        points -= self._centre
        points /= self._scale
        return points


class _Mirrored(_View):
    def __init__(self, rows: Rows, y: Floats) -> None:
        super().__init__(rows)
        self._signs = np.append(y, y[:1] * 0)
        self.shape = (len(self._signs), rows.shape[1])
        self.magnitude = rows.magnitude

    def dot(self, v: Floats, origin: Floats | None = None) -> Floats:
        products = np.zeros(self.shape[:1] + v.shape[1:])
        np.multiply(self._rows.dot(v).T, self._signs[:-1], out=products[:-1].T)
        if origin is not None:
            products -= origin @ v
        return products

    def weighted_sum(self, weights: Floats, origin: Floats | None = None) -> Floats:
        total = self._rows.weighted_sum((weights * self._signs)[:-1])
        return total if origin is None else total - weights.sum() * origin

    def deviations(self, weights: Floats, origin: Floats) -> Floats:
        sides = (self._rows.deviations((weights * (self._signs == sign))[:-1], sign * origin) for sign in (-1, 1))
        return np.hypot(np.hypot(*sides), math.sqrt(weights[-1]) * origin)

    def take(self, indices: Indices) -> Matrix:
        return self._rows.take(indices % self._rows.shape[0]) * self._signs[indices, None]
