import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import load_iris, load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import hyperrefine
from hyperrefine.estimator import MaxMarginClassifier, NotSeparableError
from tests.conftest import EIGHT_B, EIGHT_MARGIN, EIGHT_W, EIGHT_X, EIGHT_Y


@parametrize_with_checks([MaxMarginClassifier(C=1.0)])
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
    theirs = SVC(kernel="linear", C=2, class_weight="balanced", tol=1e-9).fit(X, y)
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
