"""From data of several classes to the problem of each pair, or of each class against the rest."""

import threading
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperrefine.api.alignment import with_columns
from hyperrefine.api.frames import Prepared
from hyperrefine.errors import InputError
from hyperrefine.formats.result_file import as_result
from hyperrefine.model.features import as_rows, check_entries
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import Label, Labels, find_label, label_order, labels_for, plain_label, require_label
from hyperrefine.model.problem import Problem, as_weights
from hyperrefine.model.result import Pairs, Result
from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.rows import COPIED_ENTRIES, Rows
from hyperrefine.rows.dense import DenseRows

MOST_RESULTS = 10**6


class Part(NamedTuple):
    """The rows of some classes that have any weight."""

    rows: Rows
    labels: NDArray[Any]
    weights: Floats | None
    selection: Indices | None  # their row numbers, or None where they are all the rows


class ClassData:
    """Rows of any number of classes, checked and grouped by class once for all the problems that are made of them."""

    def __init__(self, data: Prepared, y: ArrayLike) -> None:
        self.rows, self._names, self._data = as_rows(data.X), data.feature_names, data
        count = self.rows.shape[0]
        self.labels = labels_for(y, count)
        self.weights = None if data.sample_weight is None else as_weights(data.sample_weight, count)
        self.record: dict[str, Any] = {"shape": list(self.rows.shape), "feature_names": self._names}
        self.record |= {**data.record, "weighted": True} if data.is_weighted else data.record
        self._shared, self._lock = dict[tuple[Label, ...], Part](), threading.Lock()

    def empty_model(self, classes: Sequence[Label] | None, one_vs_rest: bool, formulation: Formulation) -> Pairs:
        """A model of these classes that has no results yet."""
        model = Pairs((), self.classes(classes), bool(one_vs_rest), self.record, self.spelled(formulation.checked()))
        if len(model.classes) ** (2 - model.one_vs_rest) > 2 * MOST_RESULTS:
            raise InputError(f"there are {len(model.classes):,} different labels, too many to be classes")
        return model

    def starts(self, init: Pairs, model: Pairs) -> dict[Labels, Result]:
        """The results of `init` that the model needs, with their weights in the order of these columns."""
        wanted, width = set(model.wanted), self.rows.shape[1]
        return {
            result.labels: with_columns(result, self._names, width)[0]
            for result in map(as_result, init.pairs)
            if result.labels is not None and result.labels in wanted
        }

    def classes(self, wanted: Sequence[Label] | None) -> tuple[Label, ...]:
        """The wanted classes as the data spells them, or else all that have any weight."""
        if wanted is not None:
            classes = [self._spelling(label) for label in wanted]
        else:
            classes = sorted((label for label, numbers in self._groups[1].items() if len(numbers)), key=label_order)
        if len(classes) < 2 or len(set(classes)) < len(classes):
            raise InputError(f"it takes two or more different classes, but the classes are {classes}")
        return tuple(classes)

    def spelled(self, formulation: Formulation) -> Formulation:
        """With each class weight under the data's own spelling of its label."""
        if not isinstance(weights := formulation.class_weight, Mapping):
            return formulation
        return formulation._replace(class_weight={str(self._spelling(k)): v for k, v in weights.items()})

    def has(self, label: Label) -> bool:
        return find_label(self._groups[0], label) is not None

    def problem(self, labels: Labels, model: Pairs) -> Problem:
        """Against the rest, the rest is the model's other classes."""
        if None not in labels:
            part = self._part([label for label in labels if label is not None])
        else:
            with self._lock:  # every class against the rest has the same rows
                part = self._shared.get(model.classes) or self._shared.setdefault(model.classes, self._all_of(model))
        problem = Problem.from_arrays(part.rows, part.labels, labels, part.weights)
        return self._data.described(replace(problem, input_shape=self.rows.shape, selection=part.selection))

    @cached_property
    def _groups(self) -> tuple[NDArray[Any], dict[Label, Indices]]:
        """The distinct labels, and for each the numbers of its rows that have any weight."""
        names, codes = np.unique(self.labels, return_inverse=True)
        if self.weights is not None:
            codes[self.weights == 0] = len(names)
        order = codes.argsort(kind="stable")
        groups = np.split(order, np.bincount(codes, minlength=len(names))[: len(names)].cumsum())
        return names, dict(zip(map(plain_label, names), groups, strict=False))

    def _spelling(self, label: Label) -> Label:
        return require_label(self._groups[0], label)

    def _part(self, classes: Sequence[Label]) -> Part:
        """The rows of these classes, found without a pass over the other rows."""
        groups = {label: self._groups[1][label] for label in map(self._spelling, classes)}
        if empty := [label for label, numbers in groups.items() if not len(numbers)]:
            raise InputError(f"every row of the class {empty[0]!r} has weight zero")
        if sum(map(len, groups.values())) == len(self.labels):
            return Part(self.rows, self.labels, self.weights, None)
        selection = np.sort(np.concatenate(list(groups.values())))
        check_entries(rows := self.rows.select(selection), selection)
        return Part(rows, self.labels[selection], None if self.weights is None else self.weights[selection], selection)

    def _all_of(self, model: Pairs) -> Part:
        """The rows of all the model's classes. A small dense matrix is converted once, and not in every scan."""
        part = self._part(model.classes)
        if isinstance(rows := part.rows, DenseRows) and not rows.is_ready and rows.matrix.size <= COPIED_ENTRIES:
            return part._replace(rows=DenseRows(rows.take(np.arange(rows.shape[0]))))
        return part
