"""The features that weigh most. A weight depends on its feature's unit, so each is taken per standard deviation."""

from itertools import combinations

import numpy as np

from hyperrefine.api.predict import weights_of
from hyperrefine.api.reporting.findings import Feature
from hyperrefine.api.reporting.sample import Sample
from hyperrefine.model.labels import Label
from hyperrefine.model.result import Pairs, Result
from hyperrefine.numerics.arithmetic import Floats

# However many classes share the list, each gets this many features.
FEWEST_PER_CLASS = 3


def heaviest_features(sample: Sample, model: Result | Pairs, classes: list[Label], count: int) -> list[Feature]:
    """With two classes, the `count` greatest in size. With more, those that speak most for each class in turn."""
    if not count:
        return []
    W, deviations = _by_class(model), sample.deviations()

    def heaviest(w: Floats, sizes: Floats, most: int, sides: tuple[Label, Label]) -> list[Feature]:
        chosen = [j for j in np.argsort(-sizes, kind="stable")[:most].tolist() if sizes[j] > 0]
        names = [sample.feature_names[j] if sample.feature_names else f"feature {j}" for j in chosen]
        return [
            Feature(j, name, float(w[j]), float(w[j] * deviations[j]), sides[int(w[j] > 0)])
            for j, name in zip(chosen, names, strict=True)
        ]

    if len(classes) == 2:
        return heaviest(w := W[1] - W[0], np.abs(w) * deviations, count, (classes[0], classes[1]))
    most = max(count // len(classes), min(count, FEWEST_PER_CLASS))
    return [f for w, name in zip(W, classes, strict=True) for f in heaviest(w, w * deviations, most, (name, name))]


def _by_class(model: Result | Pairs) -> Floats:
    """A row of weights for each class. Among pairs it is the mean of the class's hyperplanes, turned its way."""
    W = weights_of(model)[0]
    if len(W) == 1:
        return np.vstack([-W, W]) / 2
    if not isinstance(model, Pairs):
        return W - W.mean(axis=0)  # a vector that is added to every class of a joint model changes no prediction
    if model.one_vs_rest:
        return W
    sums = np.zeros((count := len(model.classes), W.shape[1]))
    for (negative, positive), w in zip(combinations(range(count), 2), W, strict=True):
        sums[negative] -= w
        sums[positive] += w
    return sums / (count - 1)
