"""The rows of any number of classes, posed as one problem."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from hyperrefine.errors import InputError
from hyperrefine.model.features import Features, as_rows, feature_names
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import Label, Labels, all_classes, labels_for, listing, require_label
from hyperrefine.model.problem import Problem, as_weights, check_range
from hyperrefine.numerics.arithmetic import Floats, Indices


@dataclass(frozen=True, eq=False)
class JointProblem(Problem):
    """Here `y` is the position of each row's label among `classes`, and `class_costs` has an entry for each class."""

    classes: tuple[Label, ...] = ()

    @classmethod
    def from_arrays(
        cls,
        X: Features,
        y: ArrayLike,
        classes: Sequence[Label | None] | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        intercept: bool = True,
    ) -> "JointProblem":
        """Check X (n, ...) and y (n,), and keep the rows of the `classes` that have a positive `sample_weight`.

        By default the classes are all those that have weight, from the least to the greatest. Two are needed, with
        or without an `intercept`.
        """
        rows = as_rows(X)
        labels = labels_for(y, rows.shape[0])
        weights = None if sample_weight is None else as_weights(sample_weight, len(labels))
        used = np.ones(len(labels), dtype=bool) if weights is None else weights > 0
        if not used.any():
            raise InputError("every row has weight zero")
        chosen = all_classes(labels[used]) if classes is None else _named(labels, classes)
        if len(chosen) < 2:
            which = "is present: every row" if used.all() else "has any weight: every row that counts"
            raise InputError(f"only one class {which} has the label {chosen[0]!r}")
        positions = _positions(labels, chosen)
        used &= positions >= 0
        if not (counts := np.bincount(positions[used], minlength=len(chosen))).all():
            raise InputError(f"every row of the class {chosen[counts.argmin()]!r} has weight zero")
        selection = None if used.all() else np.flatnonzero(used)
        check_range(kept := rows if selection is None else rows.select(selection), selection)
        return cls(
            kept,
            positions[used],
            Labels(None, None),
            rows.shape,
            selection,
            None if weights is None else weights[used],
            feature_names(X),
            class_costs=(1.0,) * len(chosen),
            classes=tuple(chosen),
        )

    @property
    def naming(self) -> dict[str, Any]:
        return {"labels": None, "classes": self.classes}

    @property
    def cost_rule(self) -> Callable[..., Floats]:
        return partial(_costs, np.array(self.class_costs))

    def subset(self, indices: Indices) -> "JointProblem":
        """Some of the rows, in rising order and of every class, with no formulation."""
        fields: dict[str, Any] = vars(super().subset(indices)) | {"class_costs": (1.0,) * len(self.classes)}
        return replace(self, **fields)

    def _class_weights(self, formulation: Formulation) -> Floats:
        factors = np.ones(len(self.classes))
        if isinstance(formulation.class_weight, Mapping):
            for label, factor in formulation.class_weight.items():
                factors[self._side(label, self.classes)] = factor
        elif formulation.class_weight:
            totals = np.bincount(self.y.astype(np.intp), self.weights)
            factors = totals.sum() / (len(totals) * totals)
        return factors


def _named(labels: NDArray[Any], wanted: Sequence[Label | None]) -> list[Label]:
    if isinstance(wanted, str) or len(wanted) < 2 or any(label is None for label in wanted):
        raise InputError("the classes of a joint problem must be two or more labels")
    chosen = [require_label(labels, label) for label in wanted if label is not None]
    if len(set(chosen)) < len(chosen):
        raise InputError(f"the classes must differ, but are {listing(list(map(repr, chosen)))}")
    return chosen


def _positions(labels: NDArray[Any], classes: Sequence[Label]) -> NDArray[Any]:
    """Of each label among the classes, or −1."""
    distinct, inverse = np.unique(labels, return_inverse=True)
    position = {label: k for k, label in enumerate(classes)}
    return np.array([position.get(label, -1) for label in distinct.tolist()], dtype=np.intp)[inverse]


def _costs(class_costs: Floats, y: Indices, weights: Floats | None = None) -> Floats:
    return class_costs[y] if weights is None else class_costs[y] * weights
