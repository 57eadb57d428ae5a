"""How good a model is on labelled rows, what it weighs, and which of the rows look mislabelled."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.api.frames import prepared
from hyperrefine.api.predict import class_names, class_scores_of, for_columns, hyperplanes, with_labels
from hyperrefine.api.reporting.chance import chance_of_separation, shuffled_margins
from hyperrefine.api.reporting.findings import ClassScores, ModelReport, Scores
from hyperrefine.api.reporting.sample import Sample, is_training_data
from hyperrefine.api.reporting.suspects import cross_validated, suspects_among
from hyperrefine.api.reporting.weights import heaviest_features
from hyperrefine.api.scores import Confusion, auc, for_each_class, overall
from hyperrefine.api.solve import check_count
from hyperrefine.errors import InputError
from hyperrefine.formats.result_file import Hyperplane, as_model
from hyperrefine.model.features import Features, as_rows
from hyperrefine.model.labels import all_classes, labels_for
from hyperrefine.model.problem import as_weights
from hyperrefine.model.result import Pairs, Result, Status
from hyperrefine.numerics.arithmetic import Floats
from hyperrefine.numerics.threads import with_threads

DEFAULT_FEATURES = 10
DEFAULT_SUSPECTS = 30


@with_threads
def report(
    X: Features,
    y: ArrayLike,
    model: Hyperplane | Pairs,
    *,
    sample_weight: ArrayLike | None = None,
    missing: str | None = None,
    identifiers: ArrayLike | None = None,
    features: int = DEFAULT_FEATURES,
    suspects: int = DEFAULT_SUSPECTS,
    shuffles: int = 0,
    seed: int = 0,
    n_jobs: int | None = None,
) -> ModelReport:
    """Judge a `model` of any kind that `predict` takes on the rows X with the labels y.

    Each row counts by its `sample_weight`, and `missing` is as for `predict`. The report lists so many `features`
    that weigh most, and at most so many `suspects`, the rows most likely to be mislabelled. It names those by their
    `identifiers`, which for a frame are by default its identifier column or its index. For a hard margin, `shuffles`
    is the number of shuffled labellings whose margins are set beside the real one. `seed` fixes those shuffles and
    the folds that find suspects. `n_jobs` is the most threads to use.
    """
    model = as_model(model)
    data = prepared(X, y, None, sample_weight, missing=missing, model=model)
    rows = as_rows(data.X)
    labels = labels_for(y, rows.shape[0])
    weights = None if data.sample_weight is None else as_weights(data.sample_weight, len(labels))
    if identifiers is None and data.identifier is not None:
        identifiers = data.identifier.values()
    elif identifiers is None and hasattr(X, "iloc") and not np.array_equal(X.index, np.arange(len(labels))):
        identifiers = X.index.to_flat_index().map(str)
    names = None if identifiers is None else list(map(str, np.asarray(identifiers, dtype=object).ravel()))
    if names is not None and len(names) != len(labels):
        raise InputError(f"there are {len(labels):,} rows but {len(names):,} identifiers")

    model = with_labels(for_columns(model, data.feature_names, rows.shape[1]), all_classes(labels))
    sample = Sample.of(rows, labels, weights, model, data.feature_names)
    is_training = is_training_data(model, data, labels)
    wanted = {"features": features, "suspects": suspects, "shuffles": shuffles, "seed": seed}
    return report_on(sample, model, is_training, None if names is None else lambda: names, None, **wanted)


def report_on(
    sample: Sample,
    model: Result | Pairs,
    is_training: bool | None,
    identifiers: Callable[[], Sequence[str]] | None,
    callback: Callable[[int, int], object] | None,
    *,
    features: int,
    suspects: int,
    shuffles: int,
    seed: int,
) -> ModelReport:
    """`report` for checked rows. `is_training` is None if it is not known whether the model was fitted to them."""
    for name, value in {"features": features, "suspects": suspects, "shuffles": shuffles}.items():
        check_count(f"number of {name}", value, 0)
    seed = check_count("seed", seed, 0)
    results = model.pairs if isinstance(model, Pairs) else (model,)
    names: list[Any] = class_names(model).tolist()
    findings = ModelReport(
        rows=len(sample.truth),
        left_out=sample.left_out,
        weighted=sample.weights is not None,
        training_rows=is_training,
        classes=names,
        problem=model.formulation.given(),
        chance_of_separation=chance_of_separation(sample, model, is_training),
        shuffles=shuffled_margins(sample, model, shuffles, seed, callback) if shuffles else None,
    )
    scores = None
    # A proof of overlap predicts nothing, but the rows that cause the overlap are still worth finding.
    if not any(result.status is Status.NOT_SEPARABLE for result in results):
        hyperplanes(model)
        findings = _with_scores(findings, sample, scores := class_scores_of(sample.rows, model))
        findings = replace(findings, features=heaviest_features(sample, model, names, features))
    if not suspects:
        return findings
    # A model has learnt the wrong labels among its training rows, so it cannot be their judge.
    is_judge = scores is not None and is_training is False
    scores = scores if is_judge else cross_validated(sample, model.formulation.intercept, seed, callback)
    if scores is None:
        return findings
    found, doubted = suspects_among(sample, scores, names, identifiers, suspects)
    return replace(findings, suspects=found, doubted=doubted, suspects_by="model" if is_judge else "cross_validation")


def _with_scores(findings: ModelReport, sample: Sample, scores: Floats) -> ModelReport:
    truth, weights, count = sample.truth, sample.weights, len(findings.classes)
    confusion = Confusion.of(truth, scores.argmax(axis=1), count, weights)
    areas, majority = for_each_class(auc, truth, scores, weights), int(confusion.totals.argmax())
    baseline = Confusion.of(truth, np.full(len(truth), majority), count, weights)
    counts = confusion.matrix.astype(np.int64) if weights is None else confusion.matrix
    figures = map(_defined, (confusion.precision, confusion.recall, confusion.f1, areas))
    return replace(
        findings,
        confusion=counts.tolist(),
        by_class=list(map(ClassScores, findings.classes, counts.sum(axis=1).tolist(), *figures)),
        scores=_overall(confusion, areas),
        baseline=_overall(baseline, np.where(np.isnan(areas), np.nan, 0.5)),
        majority=findings.classes[majority],
    )


def _overall(confusion: Confusion, areas: Floats) -> Scores:
    # A class that has rows but is never predicted must lower the mean precision, as it does in scikit-learn.
    is_seen = confusion.totals + confusion.matrix.sum(axis=0) > 0
    precision, recall = (np.where(is_seen, np.nan_to_num(x), np.nan) for x in (confusion.precision, confusion.recall))
    means = map(overall, (precision, recall, confusion.f1, areas))
    return Scores(*_defined(np.array([confusion.accuracy, confusion.balanced_accuracy, *means])))


def _defined(values: Floats) -> list[float | None]:
    return [None if np.isnan(value) else value for value in values.tolist()]
