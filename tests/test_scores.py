"""The scores and the calibration, against scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import make_classification
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC

import hyperrefine
from hyperrefine.api.calibration import Calibration
from hyperrefine.api.folds import stratified
from hyperrefine.api.scores import SCORES


def classes(count, n=150):
    shares = np.arange(1, count + 1) / np.arange(1, count + 1).sum()
    return make_classification(n, 6, n_informative=4, n_classes=count, weights=shares[::-1], random_state=count)


def reference(name, truth, scores, weights=None):
    is_pair, predicted, more = scores.shape[1] == 2, scores.argmax(axis=1), {"sample_weight": weights}
    ranked = (truth, scores[:, 1]) if is_pair else (np.eye(scores.shape[1])[truth], scores)
    if name in ("auc", "average_precision"):
        return (metrics.roc_auc_score if name == "auc" else metrics.average_precision_score)(*ranked, **more)
    if "accuracy" not in name:
        more |= {"average": "binary" if is_pair else "macro", "zero_division": 0}
    return getattr(metrics, f"{name}_score")(truth, predicted, **more)


@given(st.integers(0, 10**6), st.integers(2, 5), st.booleans(), st.sampled_from(sorted(SCORES)))
def test_each_score_with_ties_and_weights(seed, count, is_weighted, name):
    random = np.random.default_rng(seed)
    truth = np.append(np.arange(count), random.integers(count, size=30))
    scores = random.integers(4, size=(len(truth), count)) + 1.0 * np.eye(count)[truth]
    weights = random.uniform(0.1, 3, len(truth)) if is_weighted else None
    assert SCORES[name](truth, scores, weights) == pytest.approx(reference(name, truth, scores, weights), abs=1e-12)


@pytest.mark.parametrize("count", [2, 4])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_the_report(count, is_weighted):
    X, y = classes(count, 301)
    fitted, (X, y) = (X[:200], y[:200]), (X[200:], y[200:])
    model = (hyperrefine.refine if count == 2 else hyperrefine.pairs)(*fitted, C=1)
    scores = SVC(kernel="linear", tol=1e-9).fit(*fitted).decision_function(X)
    scores = np.column_stack([-scores, scores]) if count == 2 else scores
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if is_weighted else None
    report = hyperrefine.report(X, y, model, sample_weight=weights)
    majority = np.eye(count)[np.full(len(y), np.bincount(y, weights).argmax())]
    for ours, theirs in ((report.scores, scores), (report.baseline, majority)):
        assert ours._asdict() == pytest.approx({name: reference(name, y, theirs, weights) for name in ours._fields})
    predicted = scores.argmax(axis=1)
    assert report.confusion == pytest.approx(metrics.confusion_matrix(y, predicted, sample_weight=weights))
    expected = metrics.precision_recall_fscore_support(y, predicted, sample_weight=weights, zero_division=np.nan)
    ours = np.array([[one.precision, one.recall, one.f1, one.rows] for one in report.by_class], dtype=float)
    assert pytest.approx(np.array(expected), nan_ok=True) == ours.T


@pytest.mark.parametrize("count", [2, 3])
@pytest.mark.parametrize("name", sorted(SCORES))
def test_the_table_of_tune(count, name):
    (X, y), grid = classes(count), [0.03, 0.3, 3]

    def scorer(model, X, y):
        scores = model.decision_function(X)
        return reference(name, y, np.column_stack([-scores, scores]) if count == 2 else scores)

    folds = PredefinedSplit(stratified(y, 3, 0))
    search = GridSearchCV(SVC(kernel="linear", tol=1e-8), {"C": grid}, scoring=scorer, cv=folds).fit(X, y)
    model = hyperrefine.tune(X, y, grid=grid, folds=3, score=name)
    table = model.solver["tuning"]["table"]
    assert [row["score"] for row in table] == pytest.approx(search.cv_results_["mean_test_score"])
    assert (model.formulation.C, model.solver["tuning"]["score"]) == (search.best_params_["C"], name)


@pytest.mark.parametrize(("count", "kind"), [(2, "plain"), (2, "weighted"), (3, "plain"), (3, "one_vs_rest")])
def test_the_probabilities(count, kind):
    X, y = classes(count)
    weights = np.random.default_rng(0).uniform(0.5, 2, len(y)) if kind == "weighted" else None
    model = hyperrefine.tune(
        X, y, grid=[1], probabilities=True, sample_weight=weights, one_vs_rest=kind == "one_vs_rest"
    )
    svm = SVC(kernel="linear", tol=1e-8)
    svm = OneVsRestClassifier(svm) if kind == "one_vs_rest" else svm
    theirs = CalibratedClassifierCV(svm, cv=PredefinedSplit(stratified(y, 5, 0)), ensemble=False).fit(X, y, weights)
    expected = theirs.predict_proba(X)
    ours = hyperrefine.predict(X, model, output="probabilities")
    assert ours == pytest.approx(expected[:, 1] if count == 2 else expected, abs=1e-4)


@pytest.mark.parametrize("unit", [1e-150, 1, 1e150])
def test_separated_scores_give_platts_targets_in_any_unit(unit):
    truth = np.repeat([0, 1], [8, 3])
    scores = unit * np.outer(2 * truth - 1, [-1, 1])
    probabilities = Calibration.fitted(truth, scores, None).probabilities(scores)
    assert probabilities[[0, -1], 1] == pytest.approx([1 / 10, 4 / 5])


def test_constant_scores_give_the_mean_target():
    truth, scores = np.repeat([0, 1], [8, 3]), np.full((11, 2), 0.1)
    probabilities = Calibration.fitted(truth, scores, None).probabilities(scores)
    assert probabilities[:, 1] == pytest.approx((8 / 10 + 3 * 4 / 5) / 11)
