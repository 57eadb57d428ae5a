"""The rows that a report is about, and whether the model was fitted to them."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hyperrefine.api.claims import judge, still_holds
from hyperrefine.api.class_data import ClassData
from hyperrefine.api.frames import Prepared
from hyperrefine.api.predict import class_positions, classes_of
from hyperrefine.errors import InputError
from hyperrefine.margins import margin_of
from hyperrefine.model.features import check_entries
from hyperrefine.model.joint import JointProblem
from hyperrefine.model.labels import all_classes, listing
from hyperrefine.model.problem import Problem, column_deviations
from hyperrefine.model.result import DEFAULT_TOL, Pairs, Result
from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.rows import Rows

# A margin or an objective that is recomputed on the same rows agrees within this share, whatever their order.
SAME_FIGURE = 1e-6


class Sample(NamedTuple):
    """The rows that have any weight, and whose label is a class of the model."""

    rows: Rows
    truth: Indices  # each row's class, as a position among the model's
    weights: Floats | None
    numbers: Indices  # of these rows, among all the input's
    counts: Indices  # the rows of each class
    left_out: int  # the rows with other labels
    feature_names: list[str] | None

    @classmethod
    def of(
        cls, rows: Rows, labels: NDArray[Any], weights: Floats | None, model: Result | Pairs, names: list[str] | None
    ) -> "Sample":
        truth = class_positions(labels, classes := classes_of(model))
        has_weight = np.ones(len(truth), dtype=bool) if weights is None else weights > 0
        if not has_weight.any():
            raise InputError("every row has weight zero")
        if not len(numbers := np.flatnonzero(has_weight & (truth >= 0))):
            found, known = (listing(list(map(repr, items))) for items in (all_classes(labels), classes))
            raise InputError(f"the labels are {found}, but the model's classes are {known}")
        check_entries(rows := rows if len(numbers) == len(truth) else rows.select(numbers), numbers)
        weights = None if weights is None or (weights[numbers] == 1).all() else weights[numbers]
        counts = np.bincount(truth[numbers], minlength=len(classes))
        return cls(rows, truth[numbers], weights, numbers, counts, int(has_weight.sum()) - len(numbers), names)

    def deviations(self) -> Floats:
        """The standard deviation of each feature."""
        shares = np.ones(len(self.truth)) if self.weights is None else self.weights
        return column_deviations(self.rows, shares / shares.sum())


def is_training_data(model: Result | Pairs, data: Prepared, labels: NDArray[Any]) -> bool | None:
    """Whether a model was fitted to these rows, where no fingerprint can tell. None means that it is not known.

    The two halves of a split have one shape, so where it can, a result's own proof is tried on the rows.
    """
    if "shape" not in model.data:
        return None
    classes = ClassData(data, labels)
    if model.data["shape"] != list(classes.rows.shape):
        return False
    result = next(iter(model.pairs), None) if isinstance(model, Pairs) else model
    if result is None or not (result.labels or result.classes) or result.support is None or result.status is None:
        return None
    if not all(label is None or classes.has(label) for label in classes_of(model)):
        return False
    if model.data.get("weighted") and not data.is_weighted:
        return None
    is_weighted = bool(model.data.get("weighted"))
    if isinstance(model, Pairs):
        assert result.labels is not None
        problem = classes.problem(result.labels, model)
    else:
        kind, intercept = JointProblem if model.formulation.joint else Problem, model.formulation.intercept
        problem = kind.from_arrays(classes.rows, labels, classes_of(model), data.sample_weight, intercept=intercept)
    problem = replace(problem, weights=problem.weights if is_weighted else None)
    problem, result, tol = problem.posed(result.formulation), replace(result, data={}), result.tol or DEFAULT_TOL
    if still_holds(problem, result, tol):
        return True
    # The proof names rows by number, so it fails on reordered training rows. Their margin or objective stays.
    figure = margin_of(result.formulation).bounds[0]
    then, now = getattr(result, figure), getattr(judge(problem, result, "decided", tol), figure)
    return None if then is None or (now is not None and math.isclose(then, now, rel_tol=SAME_FIGURE)) else False
