"""A problem as the solvers see it: a matrix Z, and a plane v that should give every row a score z·v of at least 1.

A row is z = y·(x, 1) and the plane is v = (w, b). The first `width` entries of a plane are penalised by ½‖w‖², and
the rest are free intercepts. Z is a view of the user's rows, in which `--standardize` is a change of units, a column
far from zero is centred, the columns that no sparse row stores are left out, and heavy ones may be rotated.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, ClassVar, Self, TypeVar

import numpy as np

from hyperrefine.engine.heavy import Rotation
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import (
    Floats,
    Indices,
    Mask,
    as_dense,
    norm,
    power_of_two,
    shifted,
    with_entries,
)
from hyperrefine.numerics.kernels import read_only
from hyperrefine.numerics.linear import inner_products
from hyperrefine.rows import BLOCK_ENTRIES, COPIED_ENTRIES, Merge, Rows, ends
from hyperrefine.rows.dense import DenseRows
from hyperrefine.rows.sparse import SparseRows

T = TypeVar("T")

# A column is far from zero when its values exceed their range by this factor, and it is heavy when its size exceeds
# the median column's by it. Less than that costs a Gram matrix at most four digits.
DISPARITY = 100.0
# A Gram matrix of more rows than this takes too much time and memory to be the first choice.
LARGEST_GRAM = 6000
# Beyond this size, conjugate gradients on the few entries of sparse rows are usually quicker than a factorisation.
SMALL_SPARSE_FACTOR = 600


@dataclass(eq=False)
class Constraints:
    """The rows (x − centre) / scale, each with its sign. A centre or a scale of None changes nothing."""

    rows: Rows
    y: Floats
    intercepts: int
    centre: Floats | None = None
    scale: Floats | None = None
    has_matrix: ClassVar[bool] = True  # whether there is a `matrix` of the rows, to be swept or rotated
    classes = 1  # if more, so many neighbouring entries of a plane can rise together without moving a score

    def __post_init__(self) -> None:
        self.count, self.width = self.rows.shape
        self.size = self.width + self.intercepts  # the length of a plane
        self.row_entries, self.is_sparse = self.rows.row_entries, self.rows.is_sparse

    @cached_property
    def largest_factor(self) -> int:
        """Regressions up to this size are factorised. A solver raises it when conjugate gradients prove slower."""
        return SMALL_SPARSE_FACTOR if self.is_sparse else LARGEST_GRAM

    @property
    def sides(self) -> Floats:
        """How each score moves with a lone intercept, or zeros where there is no such intercept to balance them."""
        return self.y * self.intercepts

    @property
    def seconds_without_kernels(self) -> float:
        """About how much longer a solve takes without them. Large sparse rows need them to finish in good time."""
        if isinstance(self.rows, SparseRows):
            return 2e-3 + 1e-7 * self.rows.matrix.nnz + (min(self.count, self.width) > SMALL_SPARSE_FACTOR)
        return 2e-3 + 4e-9 * self.count * self.width

    def scores(self, plane: Floats) -> Floats:
        """Z·v, for one plane or a column for each of several. This is one scan."""
        w = plane[: self.width]
        scores = self.rows.dot(w if self.scale is None else (w.T / self.scale).T, self.centre)
        if self.intercepts:
            scores += plane[-1]
        scores *= self.y if plane.ndim == 1 else self.y[:, None]
        return scores

    def combine(self, multipliers: Floats) -> Floats:
        """Zᵀ·a. This is one scan, or less if few multipliers are in use."""
        if self.count * self.row_entries > BLOCK_ENTRIES and 8 * np.count_nonzero(multipliers) < self.count:
            used = multipliers.nonzero()[0]
            if 0 < len(used) * self.row_entries <= 64 * BLOCK_ENTRIES:
                return self.select(used).combine(multipliers[used])
        signed, total = multipliers * self.y, np.empty(self.size)
        total[: self.width] = self.rows.weighted_sum(signed, self.centre)
        if self.scale is not None:
            total[: self.width] /= self.scale
        if self.intercepts:
            total[-1] = signed.sum()
        return total

    def select(self, indices: Indices) -> "Constraints":
        """A copy of these rows in memory, in float64, with the centre and the scale applied."""
        rows = _in_units(self.rows.take(indices), self.centre, self.scale)
        return Constraints(rows, self.y[indices].astype(np.float64, copy=False), self.intercepts)

    def dense(self, columns: Indices | None = None) -> Floats:
        """Z, or some of its columns in rising order, as an array. This is for rows that `select` has copied."""
        matrix, count = self.matrix, self.size if columns is None else len(columns)
        if columns is not None:
            matrix = matrix[:, columns[columns < self.width]]
        array = np.empty((self.count, count))
        np.multiply(as_dense(matrix), self.y[:, None], out=array[:, : matrix.shape[1]])
        array[:, matrix.shape[1] :] = self.y[:, None]
        return array

    def gram(self, first: int, light: Mask) -> Floats:
        """The rows of Z·Zᵀ from `first` on, over the `light` columns. This is for rows that `select` has copied."""
        matrix = self.matrix
        if not light.all():
            matrix = matrix[:, light]
        gram = inner_products(matrix[first:], matrix if first else None)
        gram *= self.y
        gram *= self.y[first:, None]
        return gram

    def weighted_columns(self, factors: Floats) -> Any:
        """Zᵀ·diag(factors), up to the signs of the rows. This is for sparse rows that `select` has copied."""
        from scipy import sparse

        matrix = sparse.hstack([self.matrix, sparse.csr_array(np.ones((self.count, self.intercepts)))], format="csr")
        return with_entries(matrix, matrix.data * np.repeat(factors, np.diff(matrix.indptr))).T.tocsr()

    def narrowed(self) -> "Constraints":
        """Without the columns that none of these rows stores. This is for rows that `select` has copied."""
        if not self.is_sparse:
            return self
        matrix, is_used = self.matrix, np.zeros(self.width, dtype=bool)
        is_used[matrix.indices] = True
        places = is_used.cumsum(dtype=matrix.indices.dtype) - 1
        parts, shape = (matrix.data, places[matrix.indices], matrix.indptr), (self.count, int(places[-1]) + 2)
        return Constraints(SparseRows(type(matrix)(parts, shape=shape)), self.y, self.intercepts)

    def as_csr(self) -> tuple[Any, Any, Floats]:
        """The unsigned rows' pointers, columns and entries, as the kernels take them. Dense rows have no columns."""
        matrix = self.matrix
        if self.is_sparse:
            columns = (
                matrix.indices.astype(np.uint32) if matrix.indices.itemsize > 4 else matrix.indices.view(np.uint32)
            )
            return matrix.indptr.astype(np.uint64), read_only(columns), read_only(matrix.data)
        return np.arange(self.count + 1, dtype=np.uint64) * np.uint64(self.width), None, read_only(matrix.ravel())

    def reduce(self, visit: Callable[..., T], merge: Merge[T], *columns: Any) -> T:
        """`Rows.reduce`, in which `visit` gets each block as constraints."""
        return self.rows.reduce(partial(_visit, visit, self._like), merge, self.y, *columns)

    @property
    def features(self) -> "Constraints":
        """The user's rows. They are these, but for a joint problem, which has several constraints for each."""
        return self

    def with_features(self, rows: Rows) -> "Constraints":
        """The same constraints on other features of the same rows, which are in memory and need no change of units."""
        return Constraints(rows, self.y[np.arange(self.count)].astype(np.float64), self.intercepts)

    def rescaled(self, factors: Floats) -> Self:
        """With each penalised column divided by a factor."""
        if isinstance(self.rows, SparseRows):
            return replace(self, rows=_in_units(self.rows.matrix, None, factors))
        return replace(self, scale=factors if self.scale is None else self.scale * factors)

    @cached_property
    def sizes(self) -> Floats:
        """The root mean square of each column. Of a large dense matrix it is taken from a sample, until `measure`."""
        if self.is_sparse:
            rows = self.rows if isinstance(self.rows, SparseRows) and self.is_plain else SparseRows(self.matrix)
            squares = rows.column_squares / self.count
        else:
            some = ends(self.count, BLOCK_ENTRIES // self.width)
            matrix = (self if len(some) == self.count else self.select(some)).matrix
            squares = np.einsum("ij,ij->j", matrix, matrix) / len(some)
        return np.append(np.sqrt(squares), np.ones(self.intercepts))

    def measure(self, indices: Indices) -> Floats:
        """Take `sizes` from the median nonzero entry among these rows, which no distant row can distort."""
        if not self.is_sparse or len(indices) * self.width <= COPIED_ENTRIES:
            entries = np.abs(as_dense(self.select(indices[:: 1 + len(indices) * self.width // COPIED_ENTRIES]).matrix))
            entries.sort(axis=0)
            medians = entries[len(entries) - 1 - np.count_nonzero(entries, axis=0) // 2, np.arange(self.width)]
            self.sizes = np.append(np.where(medians > 0, medians, self.sizes[: self.width]), np.ones(self.intercepts))
            vars(self).pop("radius", None)
        return self.sizes

    @cached_property
    def radius(self) -> float:
        """The length of a typical row, leaving out the excess of any heavy column, such as a timestamp."""
        sizes = self.sizes[: self.width]
        live = sizes[sizes > 0]
        if not len(live):
            return 1.0
        live.partition(middle := (len(live) - 1) // 2)
        return norm(np.minimum(live, DISPARITY * live[middle]))

    @property
    def is_measured(self) -> bool:
        return "sizes" in vars(self)

    @property
    def _like(self) -> Callable[[Rows, Floats], "Constraints"]:
        return partial(Constraints, intercepts=self.intercepts, centre=self.centre, scale=self.scale)

    @property
    def is_plain(self) -> bool:
        is_float = self.is_sparse or (isinstance(self.rows, DenseRows) and self.rows.is_ready)
        return is_float and self.centre is None and self.scale is None

    @property
    def matrix(self) -> Any:
        """The unsigned rows as a float64 array or a CSR array, copied only if they are not one already."""
        return (self if self.is_plain else self.select(np.arange(self.count))).rows.matrix  # type: ignore[attr-defined]


class Units:
    """A problem's constraints, and the way between their planes and the user's w and b."""

    def __init__(self, problem: Problem, unit: float = 1.0) -> None:
        """Every feature is divided by `unit`, a power of two, which only the hard margin allows."""
        rows, self._width, self.unit = problem.rows, problem.rows.shape[1], unit
        self.columns: Indices | slice = slice(None)
        if isinstance(rows, SparseRows) and rows.narrowed:
            self.columns, rows = rows.narrowed
        self.centre = offsets(rows) if problem.formulation.intercept else None
        self.scale = None if problem.scale is None else problem.scale[self.columns]
        if unit != 1:
            self.scale = np.full(rows.shape[1], unit) if self.scale is None else unit * self.scale
        intercepts = int(problem.formulation.intercept)
        self._rotation = None
        if not isinstance(rows, SparseRows):
            self.constraints = Constraints(rows, problem.y, intercepts, self.centre, self.scale)
            return
        if not (self.centre is None and self.scale is None):
            rows = _in_units(rows.matrix, self.centre, self.scale)
        self.constraints = Constraints(rows, problem.y, intercepts)
        if rows.shape[1] > SMALL_SPARSE_FACTOR and (rotation := Rotation.of(self.constraints.matrix)):
            self._rotation, rotated = rotation, SparseRows(rotation.applied(self.constraints.matrix))
            self.constraints = Constraints(rotated, problem.y, intercepts)

    @classmethod
    def near_one(cls, problem: Problem) -> Self:
        """Units in which the squares of the entries, and of the multipliers, stay in float64's range."""
        size = 1.0 if problem.scale is not None else problem.rows.magnitude
        return cls(problem, 1.0 if not size or abs(math.log2(size)) < 100 else power_of_two(size))

    def features(self, is_chosen: Mask) -> Indices:
        """The user's columns that these penalised columns of the constraints stand for."""
        return np.arange(self._width)[self.columns][is_chosen]

    def plane(self, w: Floats, b: float) -> Floats:
        w = w[self.columns]
        b += 0.0 if self.centre is None else float(w @ self.centre)
        w = w if self.scale is None else w * self.scale
        return np.append(self._rotation.turned(w) if self._rotation else w, [b] * self.constraints.intercepts)

    def hyperplane(self, plane: Floats) -> tuple[Floats, float]:
        w, weights = np.zeros(self._width), plane[: self.constraints.width]
        weights = self._rotation.turned(weights, is_back=True) if self._rotation else weights
        weights = weights if self.scale is None else weights / self.scale
        w[self.columns] = weights + 0.0  # adding zero turns −0.0 into 0.0
        b = float(plane[-1]) + 0.0 if self.constraints.intercepts else 0.0
        return w, b if self.centre is None else b - float(weights @ self.centre)


def _visit(visit: Callable[..., T], like: Callable[..., Constraints], rows: Rows, first: int, *columns: Any) -> T:
    return visit(like(rows, columns[0]), first, *columns[1:])


def _in_units(points: Any, centre: Floats | None, scale: Floats | None) -> Rows:
    """A dense array is changed in place. A sparse one has a centre only in the columns that every row stores."""
    if not isinstance(points, np.ndarray):
        points = points if centre is None else shifted(points, centre)
        return SparseRows(points if scale is None else with_entries(points, points.data / scale[points.indices]))
    if centre is not None:
        points -= centre
    if scale is not None:
        points /= scale
    return DenseRows(points)


def offsets(rows: Rows) -> Floats | None:
    """A value of each column that is far from zero, judged on a few rows, or None if no column is."""
    points, columns = rows.take(ends(rows.shape[0])), np.arange(0)
    if isinstance(rows, SparseRows):
        columns, counts = np.unique(points.indices, return_counts=True)
        columns = columns[counts == points.shape[0]]
        if not len(columns) or not len(columns := columns[rows.is_full[columns]]):
            return None
        points = as_dense(points[:, columns])
    low, high = points.min(axis=0), points.max(axis=0)
    # Unless it is heavy, a dense column that is constant on these rows is left alone, which keeps the scans plain.
    ranges = high - low
    live = np.sort(ranges[ranges > 0])
    typical = 0.0 if rows.is_sparse or not len(live) else float(live[(len(live) - 1) // 2])
    is_far = np.abs(low) > np.where(ranges > 0, ranges, DISPARITY * typical) * DISPARITY**0.5
    if not is_far.any():
        return None
    offsets = np.zeros(rows.shape[1])
    offsets[columns if rows.is_sparse else slice(None)] = is_far * (low + (high - low) / 2)
    return offsets
