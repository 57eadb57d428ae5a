"""The linear classifiers that LIBSVM's svm-train and LIBLINEAR's train write.

Both list the classes in an order of their own, and a positive score stands for the earlier of two classes.
"""

from itertools import combinations, pairwise
from typing import Any

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.model.features import MOST_FEATURES
from hyperrefine.model.labels import Labels
from hyperrefine.model.result import Pairs, Result
from hyperrefine.numerics.arithmetic import Floats

Header = dict[str, list[str]]


def is_model_file(content: bytes) -> bool:
    return content.startswith((b"svm_type ", b"solver_type "))


def read_model_file(content: bytes) -> Result | Pairs:
    """A hyperplane for two classes. For more, LIBSVM has one for each pair, and LIBLINEAR one for each class."""
    is_libsvm = content.startswith(b"svm_type")
    try:
        lines = [words for line in content.decode().splitlines() if (words := line.split())]
        end = lines.index(["SV" if is_libsvm else "w"])
        header = {name: values for name, *values in lines[:end]}
        if "label" not in header:
            raise InputError(f"it is a model of the type {lines[0][1]}, which is no classifier of two or more classes")
        classes = list(map(int, header["label"]))
        if len(set(classes)) < max(len(classes), 2):
            raise InputError("it is a model that does not have two or more different classes")
        if not content.endswith(b"\n"):  # its last number may have lost digits
            raise ValueError
        return (_libsvm if is_libsvm else _liblinear)(header, lines[end + 1 :], classes)
    except InputError:
        raise
    except (ValueError, KeyError, IndexError, OverflowError):
        raise InputError(f"it is a {'LIBSVM' if is_libsvm else 'LIBLINEAR'} model, but cut short or damaged") from None


def _libsvm(header: Header, lines: list[list[str]], classes: list[int]) -> Result | Pairs:
    """Each line is a support vector, after its coefficient against each other class. They are grouped by class."""
    if (kernel := header["kernel_type"][0]) != "linear":
        raise InputError(f"it is a LIBSVM model with the {kernel} kernel; only a linear one (-t 0) is a hyperplane")
    others, counts = len(classes) - 1, list(map(int, header["nr_sv"]))
    if sum(counts) != len(lines):
        raise ValueError
    coefficients = np.array([words[:others] for words in lines], np.float64)
    entries = np.array([word.split(":") for words in lines for word in words[others:]], np.float64).reshape(-1, 2)
    rows = np.repeat(np.arange(len(lines)), [len(words) - others for words in lines])
    columns, values = entries[:, 0].astype(np.intp), entries[:, 1]
    if (width := columns.max(initial=1)) > MOST_FEATURES:
        raise InputError(f"it has the index {width}, and the most features that w may have is {MOST_FEATURES:,}")
    base = int(columns.min(initial=1) > 0)
    spans = [slice(*ends) for ends in pairwise(rows.searchsorted(np.cumsum([0, *counts])))]

    def share(own: int, other: int) -> Floats:
        """The part of w that comes from the support vectors of one of its two classes."""
        span = spans[own]
        terms = values[span] * coefficients[rows[span], other - (other > own)]
        return np.bincount(columns[span] - base, terms, width + 1 - base).astype(np.float64, copy=False)

    data = {"index_base": base}
    scores = [
        (Labels(classes[j], classes[i]), share(i, j) + share(j, i), -float(rho))
        for (i, j), rho in zip(combinations(range(len(classes)), 2), header["rho"], strict=True)
    ]
    if len(classes) == 2:
        return _hyperplane(*scores[0], data)
    # In `Pairs`, a positive score stands for the later class.
    results = (_hyperplane(Labels(*labels[::-1]), -w, -b, data) for labels, w, b in scores)
    return Pairs(tuple(results), tuple(classes), data=data)


def _liblinear(header: Header, lines: list[list[str]], classes: list[int]) -> Result | Pairs:
    """Each line is a feature's weights. With a `bias` of 0 or more, a last feature has that constant value."""
    width, bias, weights = int(header["nr_feature"][0]), float(header["bias"][0]), np.array(lines, np.float64).T
    if weights.shape[1] != width + (bias >= 0):
        raise ValueError
    scores = [(w[:width].copy(), bias * float(w[width]) if bias >= 0 else 0.0) for w in weights]
    data = {"index_base": 1}
    if len(classes) == 2:
        return _hyperplane(Labels(classes[1], classes[0]), *scores[0], data)
    results = (_hyperplane(Labels(None, label), *score, data) for label, score in zip(classes, scores, strict=True))
    return Pairs(tuple(results), tuple(classes), one_vs_rest=True, data=data)


def _hyperplane(labels: Labels, w: Floats, b: float, data: dict[str, Any]) -> Result:
    if not (np.isfinite(w).all() and np.isfinite(b)):
        raise ValueError
    return Result(w=w, b=b, labels=labels, data=data)
