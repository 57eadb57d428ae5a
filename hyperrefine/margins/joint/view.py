"""A joint problem restated as a binary one with no intercept, whose rows are the comparisons and all have y = 1.

The intercepts are its last columns. Their scale is zero, which leaves them out of ‖w‖. The comparison of row number r
with the class at position j has the row number r·K + j.
"""

import math
import re
from dataclasses import replace
from typing import Any

import numpy as np

from hyperrefine.margins.joint.balance import ClassBalance
from hyperrefine.margins.joint.comparisons import ComparisonRows, Comparisons
from hyperrefine.model.joint import JointProblem
from hyperrefine.model.labels import Labels
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import JointSupport, Result, Support
from hyperrefine.numerics.arithmetic import Floats, Indices, power_of_two


class View:
    def __init__(self, joint: JointProblem) -> None:
        self.joint, self._classes = joint, len(joint.classes)
        (count, self._features), formulation = joint.rows.shape, joint.formulation
        self.comparisons = comparisons = Comparisons.all_of(joint.y.astype(np.intp), self._classes)
        # The intercepts' columns are about as large as a row, so that the error bounds suit data in any units.
        self._constant = power_of_two(joint.rows.magnitude / math.sqrt(count)) * formulation.intercept
        rows: Any = ComparisonRows(joint.rows, comparisons, self._constant)
        scale = None if joint.scale is None else np.repeat(joint.scale, self._classes)
        if formulation.intercept:
            scale = np.append(np.ones(rows.width) if scale is None else scale, np.zeros(self._classes))
        self.problem = Problem(
            rows,
            np.ones(rows.shape[0]),
            Labels(None, True),
            rows.shape,
            joint.row_numbers(comparisons.point) * self._classes + comparisons.rival,
            None if formulation.C is None else joint.costs_of(slice(None))[comparisons.point],
            joint.feature_names,
            formulation=formulation._replace(intercept=False, joint=False),
            scale=scale,
            balance=ClassBalance(comparisons) if formulation.intercept else None,
        )

    def flat(self, W: Floats, b: Floats) -> Floats:
        """The view's w, from a row of weights and an intercept for each class."""
        return np.append(W.T, b / self._constant) if self._constant else W.T.ravel()

    def by_class(self, w: Floats) -> tuple[Floats, Floats]:
        """The inverse of `flat`."""
        width = self._classes * self._features
        b = w[width:] * self._constant if self._constant else np.zeros(self._classes)
        return np.ascontiguousarray(w[:width].reshape(self._features, self._classes).T), b

    def restated(self, result: Result) -> Result:
        """A joint result, or an empty one, as a result of the view."""
        w = None if result.w is None else self.flat(result.w, result.b)
        return replace(result, w=w, b=None if w is None else 0.0, support=self.restated_support(result.support))

    def ring(self) -> Support:
        """Balanced multipliers to start from: a row of each class against the class before it and the one after.

        The intercepts alone can satisfy comparisons that form no cycle of classes, which would tell a solver nothing.
        """
        own, rows = np.unique(self.joint.y, return_index=True)
        numbers = self.joint.row_numbers(rows) * self._classes
        numbers = np.union1d(*(numbers + (own.astype(np.intp) + step) % self._classes for step in (-1, 1)))
        return Support(numbers, np.ones(len(numbers)))

    def restated_support(self, support: Support | None) -> Support | None:
        if not isinstance(support, JointSupport):
            return None
        is_known = (support.rivals >= 0) & (support.rivals < self._classes)
        return Support(np.where(is_known, support.rows * self._classes + support.rivals, -1), support.multipliers)

    def joint_support(self, support: Support) -> JointSupport:
        rows, rivals = np.divmod(support.rows, self._classes)
        return JointSupport(rows, support.multipliers, rivals)

    def rows_of(self, numbers: Indices) -> Indices:
        """The distinct rows of the data that these rows of the view come from."""
        return np.unique(numbers // self._classes)

    def reworded(self, fault: str) -> str:
        """A fault that was found on the view, in terms of the data's rows and classes."""

        def comparison(found: re.Match[str]) -> str:
            row, rival = divmod(int(found[1]), self._classes)
            return "entry" if row < 0 else f"row {row} against the class {self.joint.classes[rival]!r}"

        fault = fault.replace("a row of the two classes", "a comparison of this problem")
        return re.sub(r"row (-?\d+)", comparison, fault.replace("to one of the classes", "to any row"))
