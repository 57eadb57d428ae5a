"""How well a model's class scores agree with the true classes. The definitions are scikit-learn's.

`truth` holds each row's class as a position, and `scores` has a column for each class, the greatest of which is the
prediction. Every weight is positive. A figure that is undefined, such as the recall of a class with no rows, is NaN.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hyperrefine.numerics.arithmetic import Floats, Indices, Mask


class Confusion(NamedTuple):
    """The weight of the rows of each true class (down) and each predicted class (across)."""

    matrix: Floats

    @classmethod
    def of(cls, truth: Indices, predicted: Indices, count: int, weights: Floats | None) -> "Confusion":
        return cls(np.bincount(truth * count + predicted, weights, count**2).reshape(count, count).astype(np.float64))

    @property
    def totals(self) -> Floats:
        return self.matrix.sum(axis=1)

    @property
    def accuracy(self) -> float:
        return float(self.matrix.trace() / self.matrix.sum())

    @property
    def balanced_accuracy(self) -> float:
        return mean_of_defined(self.recall)

    @property
    def precision(self) -> Floats:
        return _ratio(self.matrix.diagonal(), self.matrix.sum(axis=0))

    @property
    def recall(self) -> Floats:
        return _ratio(self.matrix.diagonal(), self.totals)

    @property
    def f1(self) -> Floats:
        return _ratio(2 * self.matrix.diagonal(), self.totals + self.matrix.sum(axis=0))


def auc(is_member: Mask, scores: Floats, weights: Floats | None) -> float:
    """The chance that a member of the class scores higher than another row, with a tie counting as half."""
    members, others = _by_falling_score(is_member, scores, weights)
    if not (members.any() and others.any()):
        return np.nan
    return float((others / others.sum()) @ (members.cumsum() - members / 2) / members.sum())


def average_precision(is_member: Mask, scores: Floats, weights: Floats | None) -> float:
    """The mean, over the members of the class, of the precision among the rows that score at least as high."""
    members, others = _by_falling_score(is_member, scores, weights)
    if not members.any():
        return np.nan
    return float(members @ (members.cumsum() / (members + others).cumsum()) / members.sum())


def for_each_class(
    ranking: Callable[[Mask, Floats, Floats | None], float], truth: Indices, scores: Floats, weights: Floats | None
) -> Floats:
    """`auc` or `average_precision` for each class against the rest."""
    return np.array([ranking(truth == k, column, weights) for k, column in enumerate(scores.T)])


def overall(by_class: Floats) -> float:
    """The figure of the positive class where there are two, and otherwise the mean over the classes."""
    return float(by_class[1]) if len(by_class) == 2 else mean_of_defined(by_class)


def mean_of_defined(values: Floats) -> float:
    return float(defined.mean()) if len(defined := values[~np.isnan(values)]) else np.nan


def _confusion(truth: Indices, scores: Floats, weights: Floats | None) -> Confusion:
    return Confusion.of(truth, scores.argmax(axis=1), scores.shape[1], weights)


# Each score by its name, as a function of the truth, the class scores and the weights
SCORES: dict[str, Callable[[Indices, Floats, Floats | None], float]] = {
    "accuracy": lambda *held: _confusion(*held).accuracy,
    "balanced_accuracy": lambda *held: _confusion(*held).balanced_accuracy,
    "f1": lambda *held: overall(_confusion(*held).f1),
    "auc": lambda *held: overall(for_each_class(auc, *held)),
    "average_precision": lambda *held: overall(for_each_class(average_precision, *held)),
}


def spelled_out(score: str) -> str:
    """The name of a score as a sentence or a heading has it."""
    return score.upper() if score in ("f1", "auc") else score.replace("_", " ")


def _by_falling_score(is_member: Mask, scores: Floats, weights: Floats | None) -> tuple[Floats, Floats]:
    """The weight of the members, and of the other rows, at each distinct score."""
    rank = np.unique(-scores, return_inverse=True)[1]
    shares = 1.0 if weights is None else weights
    members, others = (np.bincount(rank, side * shares).astype(np.float64) for side in (is_member, ~is_member))
    return members, others


def _ratio(top: Floats, bottom: Floats) -> Floats:
    return np.divide(top, bottom, out=np.full(len(top), np.nan), where=bottom > 0)
