import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import svm
from sklearn.base import clone
from sklearn.datasets import load_iris, load_wine, make_blobs
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import hyperrefine
from hyperrefine.estimator import LinearSVC, MaxMarginClassifier, NotSeparableError, multipliers
from tests.conftest import EIGHT_B, EIGHT_MARGIN, EIGHT_W, EIGHT_X, EIGHT_Y


@parametrize_with_checks(
    [MaxMarginClassifier(C=1.0), LinearSVC(), MaxMarginClassifier(C=1.0, joint=True), LinearSVC(joint=True)]
)
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("form", [np.array, sparse.csc_matrix, pd.DataFrame])
def test_the_default_is_the_hard_margin(form):
    model = MaxMarginClassifier().fit(form(EIGHT_X), np.array(["10", "9"])[EIGHT_Y])
    assert [*model.coef_[0], *model.intercept_, model.margin_] == pytest.approx([*EIGHT_W, EIGHT_B, EIGHT_MARGIN])
    assert model.dual_coef_ @ EIGHT_X[model.support_] == pytest.approx(model.coef_)
    assert model.predict(form(EIGHT_X)).tolist() == ["10"] * 4 + ["9"] * 4


def test_an_overlap_raises_with_its_proof():
    X, y = load_iris(return_X_y=True)
    with pytest.raises(NotSeparableError, match=r"1 and 2 overlap.*set C") as caught:
        MaxMarginClassifier().fit(X, y)
    error = pickle.loads(pickle.dumps(caught.value))
    assert set(y[error.witness.rows]) == {1, 2}
    assert hyperrefine.verify(X, y, error.result, expect="not-separable")


def test_many_classes_are_those_of_svc():
    X, y = load_iris(return_X_y=True)
    X, y = X[20:130], y[20:130]
    ours = MaxMarginClassifier(C=2, class_weight="balanced").fit(X, y)
    theirs = svm.SVC(kernel="linear", C=2, class_weight="balanced", tol=1e-9).fit(X, y)
    assert ours.coef_ == pytest.approx(-theirs.coef_, abs=1e-3)
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-3)
    assert ours.dual_coef_ @ X[ours.support_] == pytest.approx(ours.coef_)


def test_a_search_over_a_pipeline_survives_pickling():
    X, y = load_wine(return_X_y=True)
    grid = {"maxmarginclassifier__C": [None, 0.1], "maxmarginclassifier__one_vs_rest": [False, True]}
    search = GridSearchCV(make_pipeline(StandardScaler(), MaxMarginClassifier()), grid, cv=3, error_score="raise").fit(
        X, y
    )
    assert search.cv_results_["mean_test_score"].min() > 0.9
    assert pickle.loads(pickle.dumps(search)).predict(X).tolist() == search.predict(X).tolist()


def test_a_warm_start_saves_iterations(digits):
    model = MaxMarginClassifier(warm_start=True)
    cold = model.fit(*digits).n_iter_
    assert model.fit(*digits).n_iter_ < cold / 2


def test_the_model_can_be_verified_and_knows_its_columns():
    X, y = load_iris(return_X_y=True, as_frame=True)
    estimator = MaxMarginClassifier(C=1, class_weight="balanced").fit(X[20:], y[20:])
    assert hyperrefine.verify(X[20:], y[20:], estimator.model_)
    assert hyperrefine.predict(X.iloc[:, ::-1], estimator.model_).tolist() == estimator.predict(X).tolist()


def overlapping(classes, seed=0):
    """Classes of unequal sizes, and sample weights."""
    X, y = make_blobs([20 + 15 * k for k in range(classes)], 4, cluster_std=6.0, random_state=seed)
    return X / 5, y, np.random.default_rng(seed).uniform(0.2, 3, len(y)) * (1 + y)


def test_linear_svc_has_the_parameters_of_scikit_learns():
    theirs = svm.LinearSVC().get_params()
    assert {name: LinearSVC().get_params()[name] for name in theirs} == theirs
    assert LinearSVC("l2", "hinge").loss == "hinge"


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("class_weight", [None, {1: 4.0}])
def test_without_an_intercept_it_is_scikit_learns_optimum(classes, loss, class_weight):
    X, y, _ = overlapping(classes)
    given = {"loss": loss, "class_weight": class_weight, "fit_intercept": False, "tol": 1e-10, "max_iter": 10**6}
    ours, theirs = LinearSVC(**given).fit(X, y), svm.LinearSVC(**given, random_state=0).fit(X, y)
    assert ours.coef_ == pytest.approx(theirs.coef_, abs=1e-5)
    assert ours.intercept_ == theirs.intercept_ == 0.0
    assert ours.decision_function(X) == pytest.approx(theirs.decision_function(X), abs=1e-4)


@pytest.mark.parametrize("classes", [2, 3])
def test_the_free_intercept_is_the_limit_of_scikit_learns_and_balanced_counts_sample_weights(classes):
    X, y, weights = overlapping(classes)
    totals = np.bincount(y, weights)
    theirs = svm.LinearSVC(class_weight=dict(enumerate(totals.mean() / totals)), intercept_scaling=100, tol=1e-12)
    ours = LinearSVC(class_weight="balanced", tol=1e-8).fit(X, y, weights)
    assert ours.coef_ == pytest.approx(theirs.fit(X, y, weights).coef_, abs=1e-4)
    assert ours.intercept_ == pytest.approx(theirs.intercept_, abs=1e-4)


@pytest.mark.parametrize("form", [np.float32, sparse.csr_array])
def test_the_default_proves_a_gap_of_a_millionth(form, either_core):
    X, y = make_blobs(300, 20, cluster_std=20.0, random_state=0)
    model = LinearSVC().fit(X := form(X), y).model_
    assert [(result.status, result.tol) for result in model.pairs] == [("optimal", pytest.approx(1e-6))] * 3
    assert hyperrefine.verify(X, y, model, tol=1e-6)


def test_what_cannot_change_the_optimum_is_accepted():
    X, y, _ = overlapping(3)
    model = LinearSVC(dual=False, intercept_scaling=7, verbose=1, random_state=3, max_iter=1).fit(X, y)
    assert model.coef_.tolist() == LinearSVC().fit(X, y).coef_.tolist()
    assert model.predict(X).tolist() == model.sparsify().predict(X).tolist() == model.to_sklearn().predict(X).tolist()


@pytest.mark.parametrize(
    ("name", "value"), [("penalty", "l1"), ("multi_class", "crammer_singer"), ("loss", "log"), ("C", None), ("tol", -1)]
)
def test_another_problem_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=rf"{name}\b.*{value}"):
        LinearSVC(**{name: value}).fit(EIGHT_X, EIGHT_Y)


@pytest.mark.parametrize("kind", [LinearSVC, MaxMarginClassifier])
def test_a_weight_may_name_a_class_that_the_fold_lacks(kind):
    X, y, _ = overlapping(2)
    y = np.array(["10", "9"])[y]
    expected = kind(C=1).fit(X, y, np.where(y == "9", 3.0, 1.0))
    assert kind(C=1, class_weight={"10": 1, "9": 3, "8": 5}).fit(X, y).coef_ == pytest.approx(expected.coef_, rel=1e-2)
    with pytest.raises(ValueError, match="'nine', which no row has, and none for '10', '9'"):
        kind(C=1, class_weight={"nine": 3}).fit(X, y)


EXPORTED = [
    (LinearSVC(), 2),
    (LinearSVC(), 4),
    (LinearSVC(fit_intercept=False), 3),
    (LinearSVC(joint=True), 2),
    (LinearSVC(joint=True), 3),
    (MaxMarginClassifier(C=1), 2),
    (MaxMarginClassifier(C=1), 4),
    (MaxMarginClassifier(C=1, loss="squared_hinge", one_vs_rest=True), 3),
]


@pytest.mark.parametrize(("estimator", "classes"), EXPORTED, ids=str)
def test_the_export_is_plain_scikit_learn(estimator, classes):
    X, y, _ = overlapping(classes)
    X, y = pd.DataFrame(X, columns=list("abcd")), np.array(list("wxyz"))[y]
    with pytest.raises(NotFittedError):
        clone(estimator).to_sklearn()
    fitted = clone(estimator).fit(X, y)
    pickled = pickle.dumps(fitted.to_sklearn())
    assert b"hyperrefine" not in pickled
    plain = pickle.loads(pickled)
    assert plain.feature_names_in_.tolist() == list("abcd")
    assert plain.predict(X).tolist() == fitted.predict(X).tolist()
    assert plain.decision_function(X) == pytest.approx(fitted.decision_function(X))


@pytest.mark.parametrize(("estimator", "classes"), EXPORTED, ids=str)
def test_the_export_predicts_the_same_in_onnx_runtime(estimator, classes):
    skl2onnx, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    X, y, _ = overlapping(classes)
    fitted = clone(estimator).fit(X := X.astype(np.float32), y)
    graph = skl2onnx.to_onnx(fitted.to_sklearn(), X[:1]).SerializeToString()
    session = runtime.InferenceSession(graph, providers=["CPUExecutionProvider"])
    assert session.run(None, {"X": X})[0].ravel().tolist() == fitted.predict(X).tolist()


def test_many_classes_keep_sparse_multipliers_and_predict_in_blocks(monkeypatch):
    monkeypatch.setattr(multipliers, "COPIED_ENTRIES", 1000)
    X, y = make_blobs(60, 5, centers=20, cluster_std=0.1, random_state=0)
    model = MaxMarginClassifier(n_jobs=1).fit(X, y)
    assert sparse.issparse(model.dual_coef_)
    assert model.dual_coef_ @ X[model.support_] == pytest.approx(model.coef_)
    many = np.tile(X, (1000, 1))
    tracemalloc.start()
    predicted, peak = model.predict(many), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert predicted.tolist() == y.tolist() * 1000
    assert peak < len(many) * len(model.coef_) * 8 / 4


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("kind", "loss"), [(LinearSVC, "squared_hinge"), (MaxMarginClassifier, "hinge")])
def test_joint_is_the_joint_margin_in_scikit_learns_shapes(kind, loss, classes):
    X, y, weights = overlapping(classes)
    y = np.array(["10", "9", "8", "7"])[y]  # scikit-learn sorts these as text
    model = kind(C=2, joint=True, class_weight={"9": 3}).fit(X, y, weights)
    given = {"C": 2, "loss": loss, "class_weight": {"9": 3}, "sample_weight": weights}
    result = hyperrefine.refine(X, y, joint=True, classes=model.classes_.tolist(), **given)
    assert model.coef_ == pytest.approx(result.w if classes > 2 else result.w[1:] - result.w[:1], abs=1e-6)
    assert model.predict(X).tolist() == model.classes_[(X @ result.w.T + result.b).argmax(axis=1)].tolist()
    assert model.dual_coef_ @ X[model.support_] == pytest.approx(model.coef_, abs=1e-4)
    assert hyperrefine.verify(X, y, model.model_, sample_weight=weights)


def test_a_joint_hard_margin_proves_an_overlap_and_starts_from_any_earlier_fit():
    X, y = load_iris(return_X_y=True)
    with pytest.raises(NotSeparableError, match="0, 1, 2 overlap") as caught:
        MaxMarginClassifier(joint=True).fit(X, y)
    assert hyperrefine.verify(X, y, pickle.loads(pickle.dumps(caught.value)).result, expect="not-separable")
    with pytest.raises(ValueError, match="joint and one_vs_rest"):
        MaxMarginClassifier(joint=True, one_vs_rest=True).fit(X, y)
    warm = MaxMarginClassifier(C=1, warm_start=True)
    for joint, count in [(False, 150), (True, 150), (True, 140), (True, 100), (False, 100)]:
        cold = MaxMarginClassifier(C=1, joint=joint).fit(X[:count], y[:count])
        assert warm.set_params(joint=joint).fit(X[:count], y[:count]).coef_ == pytest.approx(cold.coef_, abs=1e-4)


def test_one_number_weighs_every_row_and_attributes_may_be_set_by_hand():
    X, y, _ = overlapping(3)
    fitted, copied = LinearSVC().fit(X, y, sample_weight=2.0), LinearSVC()
    assert fitted.coef_ == pytest.approx(LinearSVC(C=2).fit(X, y).coef_, abs=1e-5)
    copied.coef_, copied.intercept_, copied.classes_ = fitted.coef_, fitted.intercept_, fitted.classes_
    assert copied.predict(X).tolist() == fitted.predict(X).tolist()


def test_the_weight_of_an_absent_class_does_not_go_to_one_that_is_spelt_like_it():
    rows, labels = np.random.default_rng(0).normal(size=(20, 2)), np.array(["1.1", "2"] * 10)
    weighted = LinearSVC(class_weight={"1.1": 1, "1.10": 9, "2": 1}).fit(rows, labels)
    assert weighted.intercept_ == pytest.approx(LinearSVC().fit(rows, labels).intercept_)
