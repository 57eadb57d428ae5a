"""Applying a hyperplane, or a model of several classes, to rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.api.alignment import with_columns
from hyperrefine.errors import InputError, OptionError
from hyperrefine.formats.result_file import Hyperplane, as_model
from hyperrefine.model.features import Features, as_rows, check_entries, feature_names
from hyperrefine.model.labels import Label, Labels
from hyperrefine.model.result import Pairs, Result
from hyperrefine.numerics.arithmetic import Floats, norm

OUTPUTS = ("labels", "scores", "distances")


def predict(X: Features, model: Hyperplane | Pairs, *, output: str = "labels") -> NDArray[Any]:
    """Each row's label; or its score w·x + b, or its signed distance, with a column for each result of a `Pairs`.

    A frame's columns are matched by name. A hyperplane that names no classes predicts −1 and 1.
    """
    if output not in OUTPUTS:
        raise InputError(f"the output must be one of {', '.join(OUTPUTS)}; got {output!r}")
    model = as_model(model)
    scores = _scores(X, hyperplanes(model))
    if output == "labels":
        return labels_of(model, scores)
    values = scores if output == "scores" else distances(model, scores)
    return values if isinstance(model, Pairs) else values[:, 0]


def distances(model: Result | Pairs, scores: Floats) -> Floats:
    """For scores with a column for each hyperplane. They are in the units of its margin."""
    return scores / list(map(_length, hyperplanes(model)))


def labels_of(model: Result | Pairs, scores: Floats) -> NDArray[Any]:
    """For scores with a column for each hyperplane."""
    if isinstance(model, Pairs):
        return np.array(model.classes)[class_scores(model, scores).argmax(axis=1)]
    negative, positive = model.labels or Labels(-1, 1)
    if negative is None or positive is None:
        named = positive if negative is None else negative
        both: list[Label | None] = [f"not {named}" if label is None else label for label in (negative, positive)]
        return np.array(both, dtype=object)[(scores[:, 0] > 0).astype(np.intp)]
    return np.array([negative, positive])[(scores[:, 0] > 0).astype(np.intp)]


def class_scores(model: Pairs, scores: Floats) -> Floats:
    """A column for each class: its score against the rest, or its votes plus under a third of one to break ties."""
    if model.one_vs_rest:
        return scores
    votes, totals = np.zeros((2, len(model.classes), len(scores)))
    for negative, positive, column in zip(*np.triu_indices(len(model.classes), 1), scores.T, strict=True):
        votes[positive] += column > 0
        votes[negative] += column <= 0
        totals[positive] += column
        totals[negative] -= column
    return (votes + totals / (3 * (np.abs(totals) + 1))).T


def hyperplanes(model: Result | Pairs) -> tuple[Result, ...]:
    """The model's results, once each is known to have a hyperplane."""
    if isinstance(model, Pairs) and not model.complete:
        raise InputError(f"the model has {len(model.pairs)} of its {len(model.wanted)} results; finish it with pairs")
    results = model.pairs if isinstance(model, Pairs) else (model,)
    for result in results:
        if result.w is None:
            which = (
                f"the result for {result.labels and tuple(result.labels)}" if isinstance(model, Pairs) else "the result"
            )
            cause = f"{which} is {result.status}, so it has no hyperplane; solve again with a soft margin, by"
            raise OptionError(cause, flag="-C", keyword="C=")
    return results


@np.errstate(all="ignore")
def _scores(X: Features, results: tuple[Result, ...]) -> Floats:
    names, wanted = feature_names(X), results[0].data.get("feature_names")
    if names and isinstance(wanted, list) and names != wanted and len(set(wanted)) == len(wanted):
        if absent := [name for name in wanted if name not in names]:
            raise InputError(f"the frame lacks the result's columns {absent}; to match by position, pass an array")
        X, names = X[wanted], wanted
    rows = as_rows(X)
    check_entries(rows)
    results = tuple(with_columns(result, names, rows.shape[1])[0] for result in results)
    scores = rows.dot(np.array([result.w for result in results]).T)
    scores += [result.b or 0.0 for result in results]
    if not np.isfinite(scores).all():
        raise InputError("the scores overflow; rescale the hyperplane")
    return scores


def _length(result: Result) -> float:
    assert result.w is not None
    if not result.w.any():
        raise InputError("w is zero, so there is no hyperplane to measure a distance from")
    if result.scale is not None and len(result.scale) != len(result.w):
        raise InputError("the result's scale and w have different lengths")
    return norm(result.w if result.scale is None else result.w * result.scale)
