"""The comparisons as the solvers see them. Centring and scaling are done on the points, as for two classes."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from hyperrefine.engine.constraints import Constraints, Units
from hyperrefine.margins.joint.comparisons import Cells, Comparisons, class_sums, written_out
from hyperrefine.margins.joint.view import View
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask, as_dense
from hyperrefine.numerics.linear import inner_products
from hyperrefine.rows import Merge, Rows, T


class JointConstraints(Constraints):
    """The rows (x, 1) ⊗ (e_y − e_j)."""

    has_matrix = False

    def __init__(self, points: Constraints, comparisons: Comparisons, intercepts: int) -> None:
        """The `points` all have the sign +1, and no intercept."""
        self.points, self.comparisons, self.intercepts = points, comparisons, intercepts
        self.count, self.width = len(comparisons.point), comparisons.classes * points.width
        self.size, self.classes = self.width + intercepts, comparisons.classes
        self.row_entries, self.is_sparse = points.row_entries, points.is_sparse
        self._cells = Cells(comparisons, points.count)

    def __repr__(self) -> str:
        return f"JointConstraints(count={self.count}, size={self.size})"

    @cached_property
    def y(self) -> Floats:  # type: ignore[override]
        return np.ones(self.count)

    @cached_property
    def sides(self) -> Floats:
        return np.zeros(self.count)

    @property
    def seconds_without_kernels(self) -> float:
        """Newton's method factorises many times what the active set factorises once."""
        return 2e-3 + 3e-7 * min(self.count, self.size) ** 2

    def scores(self, plane: Floats) -> Floats:
        scores = self.points.scores(plane[: self.width].reshape(-1, self.comparisons.classes))
        if self.intercepts:
            scores += plane[self.width :]
        return self._cells.differences(scores)

    def combine(self, multipliers: Floats) -> Floats:
        points, table = self.points, self._cells.totals(multipliers)
        weights = class_sums(points.rows, table, points.centre)
        return np.append(
            weights if points.scale is None else weights / points.scale[:, None], table.sum(0)[: self.intercepts]
        )

    def select(self, indices: Indices) -> "JointConstraints":
        used, comparisons = self.comparisons.part(indices)
        return JointConstraints(self.points.select(used), comparisons, self.intercepts)

    def dense(self, columns: Indices | None = None) -> Floats:
        if columns is None:
            return written_out(self.points.matrix, self.comparisons, float(bool(self.intercepts)))
        features, classes = np.divmod(columns[columns < self.width], self.comparisons.classes)
        array = self.comparisons.signs(np.append(classes, columns[len(classes) :] - self.width))
        array[:, : len(classes)] *= as_dense(self.points.matrix[:, features])[self.comparisons.point]
        return array

    def gram(self, first: int, light: Mask) -> Floats:
        """An entry is x·x′ times (e_y − e_j)·(e_y′ − e_j′). A feature is light in every class or in none."""
        point, own, rival, classes = self.comparisons
        matrix, light = self.points.matrix, light[::classes]
        matrix = matrix if light.all() else matrix[:, light]
        new, positions = np.unique(point[first:], return_inverse=True)
        if self.is_sparse:
            products = (matrix[new] @ matrix.T).toarray()
        else:
            products = inner_products(matrix) if len(new) == len(matrix) else inner_products(matrix[new], matrix)
        signs = self.comparisons.signs(np.arange(classes)).T.astype(np.int8, order="C")
        gram = products.take(point, axis=1).take(positions, axis=0)
        gram *= signs[own[first:]] - signs[rival[first:]]
        return np.asarray(gram)

    def reduce(self, visit: Callable[..., T], merge: Merge[T], *columns: Any) -> T:
        return visit(self, 0, *map(np.asarray, columns))

    @property
    def features(self) -> Constraints:
        return self.points

    def with_features(self, rows: Rows) -> "JointConstraints":
        return JointConstraints(self.points.with_features(rows), self.comparisons, self.intercepts)

    def rescaled(self, factors: Floats) -> Self:
        """The factors of a feature are the same in every class."""
        points = self.points.rescaled(factors[:: self.comparisons.classes])
        return type(self)(points, self.comparisons, self.intercepts)

    @cached_property
    def sizes(self) -> Floats:
        return self._for_each_class(self.points.sizes)

    def measure(self, indices: Indices) -> Floats:
        self.sizes = self._for_each_class(self.points.measure(np.unique(self.comparisons.point[indices])))
        vars(self).pop("radius", None)
        return self.sizes

    @property
    def is_plain(self) -> bool:
        return self.points.is_plain

    def _for_each_class(self, sizes: Floats) -> Floats:
        """A row has a feature's value in only two of that feature's columns."""
        classes = self.comparisons.classes
        return np.append(np.repeat(sizes * (2 / classes) ** 0.5, classes), np.ones(self.intercepts))


class JointUnits(Units):
    """The way between the solvers' planes and those of the view, a class at a time."""

    def __init__(self, view: View, make_units: Callable[..., Units]) -> None:
        """`make_units` is how the margin chooses units for two classes."""
        problem, self._view = view.joint, view
        self._units = units = make_units(replace(problem, y=np.ones(len(problem.y))))
        classes, width = len(problem.classes), problem.rows.shape[1]
        intercepts = classes * units.constraints.intercepts
        self.constraints = JointConstraints(replace(units.constraints, intercepts=0), view.comparisons, intercepts)
        self.unit = units.unit
        self.columns = (np.arange(width)[units.columns][:, None] * classes + np.arange(classes)).ravel()

    def features(self, is_chosen: Mask) -> Indices:
        return self._units.features(is_chosen.reshape(-1, self._view.comparisons.classes).sum(axis=1) > 0)

    def plane(self, w: Floats, b: float) -> Floats:
        planes = np.array([self._units.plane(*one) for one in zip(*self._view.by_class(w), strict=True)])
        return _unshared(planes).T.ravel()

    def hyperplane(self, plane: Floats) -> tuple[Floats, float]:
        planes = plane.reshape(-1, self._view.comparisons.classes).T
        W, b = zip(*map(self._units.hyperplane, _unshared(planes)), strict=True)
        return self._view.flat(np.array(W), np.array(b)), 0.0


def _unshared(planes: Floats) -> Floats:
    """What the planes of all classes share changes no comparison. Without it ‖W‖ is least, and b sums to zero."""
    return planes - planes.mean(axis=0)
