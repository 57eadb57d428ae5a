"""From the arguments of `refine_many` to checked problems, and from those to stacks that are solved together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperrefine.api.frames import prepared
from hyperrefine.api.posing import as_problem
from hyperrefine.engine.stacked import stack_height
from hyperrefine.errors import InputError, naming
from hyperrefine.model.features import LARGEST_ENTRY, Features, as_rows, is_frame
from hyperrefine.model.formulation import LARGEST_COST, Formulation
from hyperrefine.model.labels import Label, as_labels, computed, membership, refuse_masked
from hyperrefine.model.problem import Problem
from hyperrefine.model.stack import Stack
from hyperrefine.numerics.arithmetic import Indices
from hyperrefine.rows.dense import DenseRows
from hyperrefine.rows.stored import StoredRows

_NO_POINTS = DenseRows(np.empty((1, 0)))
_NOT_LABELLINGS = "the labellings must have shape (problems, rows); for a single one, use refine or feasible"


class Batch:
    """Every problem is checked when the batch is made, so that bad input is refused before any work is done.

    A problem is *alike* when it is the `model` problem but for its signs and the values of its features. Those are
    checked all at once, and a `Problem` is made for one only when it is needed.
    """

    def __init__(
        self,
        X: Features,
        labelings: ArrayLike,
        classes: Sequence[Label] | None,
        sample_weight: ArrayLike | None,
        formulation: Formulation,
        coding: dict[str, Any],
    ) -> None:
        """`coding` has the keywords `missing` and `categorical`."""
        self._labels, self._classes, self._formulation = _as_labelings(labelings), classes, formulation.checked()
        self.count, self._coding, self._weights = len(self._labels), coding, sample_weight
        self._own: dict[int, Problem] = {}  # the small problems that are not alike
        self._is_alike = np.zeros(self.count, dtype=bool)
        self._descriptions: dict[int, Problem] = {}
        self.is_stored = False  # a scan of rows on disk or on a cluster has every core to itself
        if not self.count:
            return
        self._X, self._is_stacked = _as_datasets(X, self._labels)
        self._has_own_weights = _has_own_weights(sample_weight, self.count, len(self._labels[0]))
        is_coded = is_frame(X) or coding["missing"] not in (None, "refuse")
        self._shared = None
        # How a table is coded depends on which of its rows are in use.
        if not (self._is_stacked or formulation.joint) and not (
            is_coded and (classes is not None or self._has_own_weights)
        ):
            data = prepared(X, self._labels[0], None, None if self._has_own_weights else sample_weight, **coding)
            self._shared = data._replace(X=as_rows(data.X))
        if not (self._has_own_weights or formulation.joint) and (
            self._shared or (self._is_stacked and isinstance(self._X, np.ndarray) and not is_coded)
        ):
            self._find_alike()
        for position in np.flatnonzero(~self._is_alike).tolist():
            if _height(problem := self._checked(position)):
                self._own[position] = problem
            # Only what describes the problem is kept, since its rows may be a large copy.
            self._descriptions[position] = replace(problem, rows=_NO_POINTS, y=_NO_POINTS.matrix[0], selection=None)
            self.is_stored |= isinstance(problem.rows, StoredRows)

    def described_by(self, position: int) -> Problem:
        """A problem with the labels, shape and names of the one at this position."""
        return self._descriptions.get(position, None) or self._model

    def problem(self, position: int) -> Problem:
        if not self._is_alike[position]:
            return self._own.get(position) or self._checked(position)
        rows = DenseRows(self._points[position]) if self._is_stacked else self._model.rows
        problem = replace(self._model, rows=rows, y=self._signs[position])
        if not self._formulation.class_weight and not (self._is_stacked and self._formulation.standardize):
            return problem
        scale = None if self._is_stacked else problem.scale
        return replace(problem, formulation=Formulation(), scale=scale).posed(self._formulation)

    def groups(self) -> list[Indices]:
        """The positions of the small dense problems, in groups that can each be one stack."""
        by_shape = defaultdict(list)
        for position, problem in self._own.items():
            by_shape[problem.rows.shape].append(position)
        kinds = [(np.array(positions), stack_height(*shape)) for shape, positions in by_shape.items()]
        if self._is_alike.any():
            kinds.append((np.flatnonzero(self._is_alike), _height(self._model)))
        return [part for kind, height in kinds for part in np.array_split(kind, -(-len(kind) // height))]

    def stack(self, positions: Indices) -> Stack:
        """One of the `groups`."""
        if not self._is_alike[positions[0]]:
            return Stack.of([self._own[position] for position in positions.tolist()])
        points = np.ascontiguousarray(self._points[positions] if self._is_stacked else self._points, np.float64)
        return Stack(
            points, self._signs[positions], cache(lambda k: self.problem(int(positions[k]))), self._model, True
        )

    def _checked(self, position: int) -> Problem:
        y, weights = self._labels[position], self._weights[position] if self._has_own_weights else self._weights  # type: ignore[index]
        with naming("problem", position):
            if (data := self._shared) is None:
                X = self._X[position] if self._is_stacked else self._X
                return as_problem(X, y, self._classes, weights, self._formulation, **self._coding)
            if self._has_own_weights:
                data = data._replace(sample_weight=weights, is_weighted=True)
            intercept = self._formulation.intercept
            problem = Problem.from_arrays(data.X, y, self._classes, data.sample_weight, intercept=intercept)
            return data.described(problem).posed(self._formulation)

    def _find_alike(self) -> None:
        labels = self._labels
        if not isinstance(labels, np.ndarray) or labels.dtype.kind not in "biufU" or not labels.size:
            return
        self._model = model = self._checked(first := int((labels != labels[:, :1]).any(axis=1).argmax()))
        if not _height(model) or None in model.labels:
            return
        positive, used = (mask.reshape(labels.shape) for mask in membership(labels.ravel(), model.labels))
        rows = slice(None) if model.selection is None else model.selection
        positive = positive[:, rows]
        self._is_alike = used.all(axis=1) & used[first].all() & positive.any(axis=1) & ~positive.all(axis=1)
        self._signs = np.where(positive, 1.0, -1.0)
        if not self._is_stacked:
            self._points = model.points(np.arange(len(model.y)))[None]
            return
        self._points = self._X.reshape(*labels.shape, -1)[:, rows]
        # A dataset that is not finite, or that may be out of range, gets the ordinary checks and their messages.
        low, high = (extreme(self._points, axis=(1, 2)).astype(np.float64) for extreme in (np.min, np.max))
        sizes = np.maximum(high, -low)
        self._is_alike &= (sizes > 1 / LARGEST_ENTRY) & (sizes < LARGEST_COST)


def _height(problem: Problem) -> int:
    is_stackable = isinstance(problem.rows, DenseRows) and not problem.formulation.joint
    return stack_height(*problem.rows.shape) if is_stackable else 0


def _as_labelings(labelings: Any) -> NDArray[Any] | list[Any]:
    """An array with a row for each problem, or a list if the labellings differ in length or in type."""
    refuse_masked(labelings := computed(labelings), "labels")
    if hasattr(labelings, "__array__") or not np.iterable(labelings):
        labelings = np.asarray(labelings)
        if labelings.ndim == 2 and labelings.dtype.kind in "biufU":
            return labelings
        if not labelings.ndim:
            raise InputError(_NOT_LABELLINGS)
    arrays = []
    for position, y in enumerate(labelings):
        if np.isscalar(y):
            raise InputError(_NOT_LABELLINGS)
        with naming("problem", position):
            arrays.append(as_labels(y))
    return np.array(arrays) if len({(y.shape, y.dtype.kind) for y in arrays}) == 1 else arrays


def _as_datasets(X: Features, labels: NDArray[Any] | list[Any]) -> tuple[Any, bool]:
    """X, and whether it has a dataset for each labelling. An array of images, with one image a row, is one dataset."""
    count, rows = len(labels), len(labels[0])
    if isinstance(X, Problem):
        raise InputError("a Problem already has its labels; pass the features")
    if isinstance(X, list | tuple) and len(X) == count and all(map(_has_rows, X)) and _length(X[0]) == rows:
        is_even = all(type(one) is np.ndarray and (one.shape, one.dtype) == (X[0].shape, X[0].dtype) for one in X)
        if not is_even:
            return X, True
        X = np.array(X)
    shape: tuple[Any, ...] = getattr(X, "shape", ())
    if len(shape) > 2 and tuple(shape[:2]) == (count, rows):
        refuse_masked(X, "features")
        X = np.asarray(X)
        return X if X.dtype.kind in "biuf" else list(X), True
    if len(shape) > 1 and isinstance(shape[0], int) and shape[0] != rows:
        need = f"({rows}, features), or ({count}, {rows}, features) for a dataset each"
        raise InputError(
            f"there are {count:,} labellings of {rows:,} rows, so X must have shape {need}; it has {shape}"
        )
    return X, False


def _has_rows(X: Features) -> bool:
    """Whether this is a dataset, and not a row of one."""
    return len(X.shape) > 1 if hasattr(X, "shape") else isinstance(X, list | tuple) and len(X) > 0 and np.iterable(X[0])


def _length(X: Features) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


def _has_own_weights(weights: Any, count: int, rows: int) -> bool:
    """Whether there are sample weights for each problem, and not one set for all."""
    is_listed = isinstance(weights, list | tuple) or (isinstance(weights, np.ndarray) and weights.ndim > 1)
    return is_listed and len(weights) == count and np.shape(weights[0]) == (rows,)
