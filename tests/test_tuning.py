import numpy as np
import pytest
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hyperrefine
from hyperrefine.api.folds import stratified
from tests.conftest import EIGHT_X, EIGHT_Y, SAMPLES
from tests.test_soft_margin import noisy


def test_the_scores_are_those_of_a_pipeline_that_scales_inside_each_fold():
    X, y, rng = noisy(0, n=150, d=8)
    X[:, 0] *= rng.choice([1, 30], 150, p=[0.98, 0.02])  # so that the folds' scalings differ
    grid = [0.003, 0.03, 0.3, 3]
    result = hyperrefine.tune(X, y, grid=grid, seed=4, standardize=True)
    folds = PredefinedSplit(stratified((y > 0).astype(int), 5, 4))
    pipeline = make_pipeline(StandardScaler(), SVC(kernel="linear", tol=1e-8))
    search = GridSearchCV(pipeline, {"svc__C": grid}, cv=folds).fit(X, y)
    assert [row["score"] for row in result.solver["tuning"]["table"]] == pytest.approx(
        search.cv_results_["mean_test_score"]
    )
    assert search.best_params_["svc__C"] == result.C
    assert result.w == pytest.approx(hyperrefine.refine(X, y, C=result.C, standardize=True).w, abs=1e-9)


def test_the_folds_are_stratified_and_seeded():
    problem = hyperrefine.Problem.from_arrays(*noisy(1, n=103)[:2])
    truth = (problem.y > 0).astype(int)
    folds = stratified(truth, 5, 0)
    assert all(np.ptp(np.bincount(folds[rows])) <= 1 for rows in (problem.y > 0, problem.y < 0, slice(None)))
    assert folds.tolist() == stratified(truth, 5, 0).tolist() != stratified(truth, 5, 1).tolist()


def test_too_few_rows_for_the_folds():
    with pytest.raises(hyperrefine.InputError, match="4 rows, too few for 5 folds"):
        hyperrefine.tune(EIGHT_X, EIGHT_Y)


def test_the_command_shows_its_table_and_writes_a_model(run):
    outcome = run("tune", SAMPLES / "iris_overlap.csv", "--class-weight", "balanced", "--grid", "0.01,1")
    assert (outcome.code, outcome.json["C"], outcome.json["class_weight"]) == (0, 1, "balanced")
    assert "support vectors" in outcome.err
    assert "chosen" in outcome.err
    assert run("verify", stdin=outcome.out).code == 0


@pytest.mark.parametrize("options", [[], ["--one-vs-rest"], ["--among", "3,1,2", "--class-weight", "1=2"]])
def test_several_classes_give_a_model_that_verifies(run, options):
    wine = SAMPLES / "wine.h5"
    outcome = run("tune", wine, "--standardize", "--score", "balanced-accuracy", "--probabilities", *options)
    assert (outcome.code, len(outcome.json["pairs"])) == (0, 3)
    assert {result["C"] for result in outcome.json["pairs"]} == {outcome.json["C"]}
    assert "balanced accuracy" in outcome.err
    assert all(word in outcome.err for word in ("pairs", "--classes", "--joint")) == (not options)
    assert run("verify", stdin=outcome.out).code == 0
    lines = run("predict", wine, "--probabilities", stdin=outcome.out).out.splitlines()
    assert np.loadtxt(lines, delimiter=",").sum(axis=1) == pytest.approx(1)


def test_rows_without_weight_and_other_classes_take_no_part():
    y = np.arange(90) % 4
    X = np.eye(4)[y] + np.random.default_rng(0).normal(0, 0.5, (90, 4))
    weights, posing = 1.0 * (np.arange(90) % 7 > 0), {"grid": [0.1, 1], "probabilities": True, "score": "auc"}
    kept = (weights > 0) & (y < 3)
    masked = hyperrefine.tune(X, y, classes=[0, 1, 2], sample_weight=weights, **posing)
    assert masked.solver == hyperrefine.tune(X[kept], y[kept], n_jobs=1, **posing).solver


@pytest.mark.parametrize(
    ("grid", "word"), [([1e-4, 0.1], "larger"), ([0.1, 0.1001], "smaller"), ([1e-4, 0.1, 0.1001], None), ([1], None)]
)
def test_a_best_c_at_the_edge_of_the_grid_is_noted(grid, word):
    X, y = np.arange(30.0)[:, None] + 9 * (np.arange(30) >= 25)[:, None], np.arange(30) >= 25
    assert [word in note for note in hyperrefine.tune(X, y, grid=grid).notes] == [True] * bool(word)


def test_ctrl_c_among_several_classes_leaves_a_start():
    y = np.arange(60) % 3
    X = np.eye(3)[y] + np.random.default_rng(0).normal(0, 0.5, (60, 3))

    def interrupt(done, total):
        if done == 24:
            raise KeyboardInterrupt

    with pytest.raises(hyperrefine.Interrupted) as stop:
        hyperrefine.tune(X, y, callback=interrupt, n_jobs=1)
    start = stop.value.result
    assert (start.complete, len(start.solver["tuning"]["table"])) == (False, 7)
    assert hyperrefine.pairs(X, y, init=start, C=start.formulation.C)


def test_an_unknown_score_is_refused(run):
    assert run("tune", SAMPLES / "blobs.csv", "--score", "r2").refused("balanced_accuracy")


@pytest.mark.parametrize("posing", [{}, {"loss": "squared_hinge"}, {"joint": True}])
def test_fits_that_are_shared_along_the_grid_score_as_separate_ones(posing):
    y = np.arange(60) % 3
    X, grid = np.eye(3, 20)[y] + np.random.default_rng(0).normal(0, 0.5, (60, 20)), [0.1, 1, 10, 1000]
    tables = [hyperrefine.tune(X, y, grid=g, score="auc", **posing).solver["tuning"]["table"] for g in (grid, *grid)]
    assert [row["score"] for row in tables[0]] == pytest.approx([row["score"] for (row,) in tables[1:]])


def test_the_table_names_the_class_that_a_score_is_for(run):
    outcome = run("tune", SAMPLES / "iris_overlap.csv", "--score", "f1", "--classes", "virginica", "versicolor")
    assert "F1 is that of the positive class, 'versicolor'" in outcome.err


def rare_class(seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 2, (400, 4)).astype(float)
    return X, 0.7 * X[:, 0] + rng.logistic(size=400) > 1.8


@pytest.mark.parametrize("seed", [0, 2, 4])
def test_a_model_without_weights_gives_every_row_the_share_of_its_class(seed):
    X, y = rare_class(seed)
    model = hyperrefine.tune(X, y, grid=[0.001], probabilities=True)
    assert hyperrefine.predict(X, model, output="probabilities") == pytest.approx(y.mean(), abs=0.002)


def test_a_note_says_when_the_best_model_predicts_one_class():
    (note,) = hyperrefine.tune(*rare_class(0), grid=[1]).notes
    assert "every held-out row is given to the class False" in note
    assert not hyperrefine.tune(*rare_class(0), grid=[1], class_weight="balanced").notes
