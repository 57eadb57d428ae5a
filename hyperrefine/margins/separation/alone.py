"""The columns that separate by themselves. Comparing each class's extremes finds them."""

from typing import NamedTuple

import numpy as np

from hyperrefine.margins.separation.certificate import SCORED_ENTRIES
from hyperrefine.margins.separation.span import tie_rounding
from hyperrefine.model.diagnosis import Separation
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask, Matrix, as_dense
from hyperrefine.rows import blocks


class Cut(NamedTuple):
    """In this column, every row above `low` is of one class and every row below `high` is of the other."""

    feature: int
    separation: Separation
    upper: int  # the class with the high values: 0 for the negative, 1 for the positive
    low: float  # under `high` only where a gap parts the classes
    high: float
    below: int  # how many rows are perfectly predicted on each side
    above: int
    is_indicator: bool  # its values are 0 and 1

    @property
    def perfect(self) -> int:
        return self.below + self.above


def cuts(problem: Problem) -> list[Cut]:
    """Every column that separates alone. Those that predict the most rows come first."""
    count, width = problem.rows.shape
    parts = blocks(count, problem.rows.row_entries, max(SCORED_ENTRIES, 4 * width))
    least, most = np.full((2, width), np.inf), np.full((2, width), -np.inf)
    for part in parts:
        for side in (0, 1):
            if len(indices := part.start + np.flatnonzero((problem.y[part] > 0) == side)):
                points = problem.rows.take(indices)
                np.minimum(least[side], as_dense(points.min(axis=0)).ravel(), out=least[side])
                np.maximum(most[side], as_dense(points.max(axis=0)).ravel(), out=most[side])
    low, high = most[::-1], least  # for each choice of the upper class
    if problem.formulation.intercept:
        is_tied = np.abs(low - high) <= tie_rounding(2) * np.abs(low)
        low, high = np.where(is_tied, np.maximum(low, high), low), np.where(is_tied, np.minimum(low, high), high)
        does_cut = (is_tied | (low < high)) & ((least.min(axis=0) < high) | (low < most.max(axis=0)))
    else:
        does_cut = (low <= 0) & (high >= 0) & ((least.min(axis=0) < 0) | (most.max(axis=0) > 0))
        low = high = np.zeros((2, width))
    uppers, features = np.nonzero(does_cut)
    if not len(features):
        return []
    low, high = low[uppers, features] + 0.0, high[uppers, features] + 0.0
    tallies = np.zeros((3, len(features)), np.intp)
    for part in parts:
        tallies += _tallies(problem.rows.take(np.arange(part.start, part.stop))[:, features], low, high)
    found = []
    for j, upper, one, other, (below, above, others) in zip(
        *(values.tolist() for values in (features, uppers, low, high, tallies.T)), strict=True
    ):
        separation = Separation.COMPLETE if below + above == count else Separation.QUASI_COMPLETE
        found.append(Cut(j, separation, upper, one, other, below, above, not others))
    # Of two dummies that say the same, the one that is 1 on the perfect rows is the plainer.
    return sorted(found, key=lambda cut: (-cut.perfect, not cut.above, cut.feature))


def _tallies(points: Matrix, low: Floats, high: Floats) -> Indices:
    """For each column, how many values are below `high`, above `low`, and neither 0 nor 1."""

    def tests(values: Floats, columns: Indices | slice) -> list[Mask]:
        return [values < high[columns], values > low[columns], (values != 0) & (values != 1)]

    if isinstance(points, np.ndarray):
        return np.array([test.sum(axis=0) for test in tests(points, slice(None))])
    columns, width = points.indices, len(low)
    stored = np.array([np.bincount(columns[test], minlength=width) for test in tests(points.data, columns)])
    absent = points.shape[0] - np.bincount(columns, minlength=width)
    return stored + absent * np.array(tests(np.zeros(width), slice(None)))
