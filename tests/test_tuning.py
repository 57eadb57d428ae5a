import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hyperrefine
from hyperrefine.api.tune import stratified
from tests.conftest import EIGHT_X, EIGHT_Y, SAMPLES
from tests.test_soft_margin import noisy


def test_the_scores_are_those_of_a_pipeline_that_scales_inside_each_fold():
    X, y, rng = noisy(0, n=150, d=8)
    X[:, 0] *= rng.choice([1, 30], 150, p=[0.98, 0.02])  # so that the folds' scalings differ
    grid = [0.003, 0.03, 0.3, 3]
    result = hyperrefine.tune(X, y, grid=grid, seed=4, standardize=True)
    folds = PredefinedSplit(stratified(hyperrefine.Problem.from_arrays(X, y), 5, 4))
    pipeline = make_pipeline(StandardScaler(), SVC(kernel="linear", tol=1e-8))
    search = GridSearchCV(pipeline, {"svc__C": grid}, cv=folds).fit(X, y)
    assert [row["score"] for row in result.solver["tuning"]["table"]] == pytest.approx(
        search.cv_results_["mean_test_score"]
    )
    assert search.best_params_["svc__C"] == result.C
    assert result.w == pytest.approx(hyperrefine.refine(X, y, C=result.C, standardize=True).w, abs=1e-9)


def test_the_folds_are_stratified_and_seeded():
    problem = hyperrefine.Problem.from_arrays(*noisy(1, n=103)[:2])
    folds = stratified(problem, 5, 0)
    assert all(np.ptp(np.bincount(folds[rows])) <= 1 for rows in (problem.y > 0, problem.y < 0, slice(None)))
    assert folds.tolist() == stratified(problem, 5, 0).tolist() != stratified(problem, 5, 1).tolist()


def test_too_few_rows_for_the_folds():
    with pytest.raises(hyperrefine.InputError, match="4 rows, too few for 5 folds"):
        hyperrefine.tune(EIGHT_X, EIGHT_Y)


def test_the_command_shows_its_table_and_writes_a_model(run):
    outcome = run("tune", SAMPLES / "iris_overlap.csv", "--class-weight", "balanced", "--grid", "0.01,1")
    assert (outcome.code, outcome.json["C"], outcome.json["class_weight"]) == (0, 1, "balanced")
    assert "support vectors" in outcome.err
    assert "chosen" in outcome.err
    assert run("verify", stdin=outcome.out).code == 0
