"""Applying a hyperplane, or a model of several classes, to rows."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.api.alignment import with_columns
from hyperrefine.api.calibration import Calibration
from hyperrefine.api.frames import prepared
from hyperrefine.api.parameters import with_shared_parameters
from hyperrefine.api.votes import Summary, greatest, in_blocks, votes
from hyperrefine.errors import InputError, OptionError
from hyperrefine.formats.result_file import Hyperplane, as_model
from hyperrefine.model.features import Features, as_rows, check_entries
from hyperrefine.model.labels import Label, Labels, find_label, listing
from hyperrefine.model.result import Pairs, Result
from hyperrefine.numerics.arithmetic import Floats, Indices, norm
from hyperrefine.numerics.threads import with_threads
from hyperrefine.rows import Rows

OUTPUTS = ("labels", "scores", "distances", "probabilities")


@with_shared_parameters
@with_threads
def predict(
    X: Features,
    model: Hyperplane | Pairs,
    *,
    output: str = "labels",
    missing: str | None = None,
    n_jobs: int | None = None,
) -> NDArray[Any]:
    """Apply a model to every row of X. Returns an array with an entry or a row for each.

    A frame's columns are matched by name, and coded as the model records. A hyperplane that names no classes
    predicts −1 and 1, and a joint model that names none predicts 0, 1, 2 and so on.

    Parameters
    ----------
    output : "labels", "scores", "distances" or "probabilities"
        Scores are w·x + b. Scores and distances have a column for each result of a `Pairs`, and for each class of a
        joint result. Probabilities need a model from `tune(probabilities=True)`. They are those of the positive
        class, or with more than two classes have a column for each.
    missing : "mean"
        Fill missing values with the training means. That is the default if the model was fitted with "mean" or "drop".
    """
    if output not in OUTPUTS:
        raise InputError(f"the output must be one of {', '.join(OUTPUTS)}; got {output!r}")
    model = as_model(model)
    hyperplanes(model)
    data = prepared(X, missing=missing, model=model)
    check_entries(rows := as_rows(data.X))
    model = for_columns(model, data.feature_names, rows.shape[1])
    if output == "labels":
        return class_names(model)[predicted_classes(rows, model)]
    if output == "probabilities":
        values = required_calibration(model).probabilities(class_scores_of(rows, model))
        return values[:, 1] if values.shape[1] == 2 else values
    values = _scores(rows, model)
    if output == "distances":
        values /= list(map(_length, hyperplanes(model)))
    return values if isinstance(model, Pairs) or model.formulation.joint else values[:, 0]


def for_columns(model: Result | Pairs, names: list[str] | None, width: int) -> Result | Pairs:
    """The model with its weights in the order of these columns."""
    if isinstance(model, Pairs):
        return replace(model, pairs=tuple(with_columns(result, names, width)[0] for result in model.pairs))
    return with_columns(model, names, width)[0]


def with_labels(model: Result | Pairs, classes: Sequence[Label]) -> Result | Pairs:
    """A model that names no classes takes the data's, if there are as many.

    Otherwise the rows of a joint model stand for 0, 1, 2 and so on, which needs labels that plainly count from 0 too.
    """
    if isinstance(model, Pairs) or model.labels or model.classes:
        return model
    if not model.formulation.joint:
        return replace(model, labels=Labels(*classes)) if len(classes) == 2 else model
    if len(classes) == len(positions := classes_of(model)):
        return replace(model, classes=tuple(classes))
    if 0 not in classes or not set(classes) <= set(positions):
        raise InputError(
            f"the model has weights for {len(positions):,} unnamed classes, which cannot be matched to the labels "
            f'{listing(list(map(repr, classes)))}; name them in order as "classes", beside "w" and "b"'
        )
    return model


def classes_of(model: Result | Pairs) -> tuple[Label | None, ...]:
    """The model's classes in order. None is a side that has no label of its own."""
    if isinstance(model, Result) and not model.formulation.joint:
        return tuple(model.labels or (-1, 1))
    return model.classes or tuple(range(len(weights_of(model)[0])))


def class_names(model: Result | Pairs) -> NDArray[Any]:
    """What is predicted for each class."""
    if None not in (classes := classes_of(model)):
        return np.array(classes)
    return np.array([f"not {classes[1 - k]}" if label is None else label for k, label in enumerate(classes)], object)


def class_positions(labels: NDArray[Any], classes: Sequence[Label | None]) -> Indices:
    """Each label's position among the classes, or −1. A class of None takes all the labels that are not the other."""
    distinct, inverse = np.unique(labels, return_inverse=True)
    positions = np.full(len(distinct), classes.index(None) if None in classes else -1)
    for position, label in enumerate(classes):
        if label is not None and (own := find_label(distinct, label)) is not None:
            positions[distinct == own] = position
    return positions[inverse]


def class_scores_of(rows: Rows, model: Result | Pairs) -> Floats:
    """A column for each class, the greatest of which is the prediction. One hyperplane gives −s and s."""
    return _scores(rows, model, _by_class(model))


def predicted_classes(rows: Rows, model: Result | Pairs) -> Indices:
    """The position of each row's class."""
    return _scores(rows, model, partial(greatest, _by_class(model)))


def calibration_of(model: Result | Pairs) -> Calibration | None:
    return Calibration.recorded_in(model.solver, len(classes_of(model)))


def required_calibration(model: Result | Pairs) -> Calibration:
    if (calibration := calibration_of(model)) is None:
        cause = "the model has no probabilities; to fit them, run tune with"
        raise OptionError(cause, flag="--probabilities", keyword="probabilities=True")
    return calibration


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


def weights_of(model: Result | Pairs) -> tuple[Floats, Floats]:
    """A row of weights and an intercept for each hyperplane of the model, or for each class of a joint one."""
    results = hyperplanes(model)
    return np.vstack([r.w for r in results if r.w is not None]), np.hstack(
        [0.0 if r.b is None else r.b for r in results]
    )


def _scores(rows: Rows, model: Result | Pairs, then: Summary | None = None) -> NDArray[Any]:
    W, b = weights_of(model)
    return in_blocks(rows, W.T, b, then)


def _by_class(model: Result | Pairs) -> Summary | None:
    """What turns a score for each hyperplane into one for each class, unless they are the same."""
    if isinstance(model, Pairs) and model.one_vs_rest:
        return None
    if (count := len(classes_of(model))) == 2:
        return _both_sides
    return partial(votes, count) if isinstance(model, Pairs) else None


def _both_sides(scores: Floats) -> Floats:
    """From the score of one hyperplane, or from those of the two classes of a joint model."""
    lead = scores if scores.shape[1] == 1 else np.diff(scores)
    return np.hstack([-lead, lead])


def _length(result: Result) -> float:
    assert result.w is not None
    if not result.w.any():
        raise InputError("w is zero, so there is no hyperplane to measure a distance from")
    if result.scale is not None and len(result.scale) != result.w.shape[-1]:
        raise InputError("the result's scale and w have different lengths")
    return norm(np.ravel(result.w if result.scale is None else result.w * result.scale))
