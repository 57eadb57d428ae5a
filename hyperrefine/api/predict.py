"""Applying a hyperplane, or a model of several classes, to rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.api.alignment import with_columns
from hyperrefine.api.frames import Prepared, prepared
from hyperrefine.errors import InputError, OptionError
from hyperrefine.formats.result_file import Hyperplane, as_model
from hyperrefine.model.features import Features, as_rows, check_entries
from hyperrefine.model.labels import Label, Labels
from hyperrefine.model.result import Pairs, Result
from hyperrefine.numerics.arithmetic import Floats, norm
from hyperrefine.numerics.threads import with_threads

OUTPUTS = ("labels", "scores", "distances")


@with_threads
def predict(
    X: Features,
    model: Hyperplane | Pairs,
    *,
    output: str = "labels",
    missing: str | None = None,
    n_jobs: int | None = None,
) -> NDArray[Any]:
    """A prediction for every row of X by `model`, which is a result, a hyperplane, or the output of `pairs`.

    `output` is "labels", "scores" for w·x + b, or "distances". The last two have a column for each result of a
    `Pairs`. A hyperplane that names no classes predicts −1 and 1.

    A frame's columns are matched by name, and coded as the model records. Missing values get the training means if
    the model was solved with "mean" or "drop", or if `missing` is "mean". `n_jobs` is the most threads to use.
    """
    if output not in OUTPUTS:
        raise InputError(f"the output must be one of {', '.join(OUTPUTS)}; got {output!r}")
    model = as_model(model)
    results = hyperplanes(model)
    scores = _scores(prepared(X, missing=missing, model=model), results)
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
        raise InputError(
            f"the model has {len(model.finished)} of its {len(model.wanted)} results; finish it with pairs"
        )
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
def _scores(data: Prepared, results: tuple[Result, ...]) -> Floats:
    rows, names = as_rows(data.X), data.feature_names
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
