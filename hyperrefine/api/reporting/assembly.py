"""Gathering the findings of a report."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from hyperrefine.api.predict import class_names, class_scores_of, hyperplanes
from hyperrefine.api.reporting.chance import chance_of_separation, shuffled_margins
from hyperrefine.api.reporting.findings import ClassScores, ModelReport, Scores
from hyperrefine.api.reporting.sample import Sample
from hyperrefine.api.reporting.suspects import cross_validated, suspects_among
from hyperrefine.api.reporting.weights import heaviest_features
from hyperrefine.api.scores import Confusion, auc, for_each_class, overall
from hyperrefine.api.solve import check_count
from hyperrefine.model.result import Pairs, Result, Status
from hyperrefine.numerics.arithmetic import Floats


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
