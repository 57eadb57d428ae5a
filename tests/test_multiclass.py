import json
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.datasets import load_iris

import hyperrefine
from hyperrefine.api import classes as multiclass
from hyperrefine.numerics import kernels
from tests.conftest import SAMPLES

X, CODES = load_iris(return_X_y=True)
NAMES = np.array(["[red]setosa", "versicolor", "virginica"])[CODES]


@pytest.fixture
def iris(run):
    np.savez("iris.npz", X=X, y=NAMES)
    return "iris.npz"


def test_each_result_is_that_of_refine():
    model = hyperrefine.pairs(X, CODES, C=1, class_weight={2.0: 3}, standardize=True)
    assert [tuple(result.labels) for result in model.pairs] == [(0, 1), (0, 2), (1, 2)]
    for result in model.pairs:
        weights = {2: 3} if 2 in result.labels else None
        alone = hyperrefine.refine(X, CODES, classes=result.labels, C=1, class_weight=weights, standardize=True)
        assert result.w == pytest.approx(alone.w)
        assert result.support.rows.tolist() == alone.support.rows.tolist()
    assert hyperrefine.verify(X, CODES, model)


def test_the_rest_is_the_other_chosen_classes():
    model = hyperrefine.pairs(X, CODES, one_vs_rest=True)
    assert [result.status for result in model.pairs] == ["optimal", "not_separable", "not_separable"]
    two = hyperrefine.pairs(X, CODES, one_vs_rest=True, classes=[0, 2])
    assert two.pairs[0].margin == pytest.approx(hyperrefine.refine(X, CODES, classes=(0, 2)).margin)
    assert hyperrefine.verify(X, CODES, two)


def test_the_matrix_marks_overlaps_and_keeps_labels_as_text(run, iris):
    outcome = run("pairs", iris)
    assert (outcome.code, [r["status"] for r in outcome.json["pairs"]]) == (1, ["optimal", "optimal", "not_separable"])
    (line,) = [line for line in outcome.err.splitlines() if line.strip().startswith("[red]setosa")]
    assert line.split()[1:] == ["0.8176", "1.567"]
    assert "overlap" in outcome.err
    assert run("verify", stdin=outcome.out).code == 1
    assert run("verify", "--expect", "decided", stdin=outcome.out).code == 0
    assert run("verify", stdin=json.dumps(outcome.json["pairs"][1])).code == 0
    assert run("predict", iris, stdin=outcome.out).refused("not_separable", "-C")


@pytest.mark.parametrize("way", ["--one-vs-one", "--one-vs-rest"])
def test_the_output_is_a_model(run, iris, way):
    assert run("pairs", iris, "-C", 10, way, "-o", "model.json").code == 0
    assert run("verify", "model.json").code == 0
    outcome = run("predict", iris, "model.json")
    assert np.mean(outcome.out.split() == NAMES) > 0.95
    assert outcome.out.split() == hyperrefine.predict(X, hyperrefine.load("model.json")).tolist()
    assert len(run("predict", iris, "model.json", "--scores").out.split()[0].split(",")) == 3


def test_a_missing_or_false_result_fails_verify(run):
    document = run("pairs", SAMPLES / "wine.h5").json
    assert run("verify", stdin=json.dumps(document)).code == 0
    assert run("verify", stdin=json.dumps(document | {"pairs": document["pairs"][:2]})).code == 1
    document["pairs"][2]["margin"] *= 1.01
    assert "stated margin" in run("verify", stdin=json.dumps(document)).json["faults"][0]


def test_ctrl_c_keeps_the_finished_results(run, iris, monkeypatch):
    def interrupted(function, items, *_):
        yield from enumerate(map(function, items[:1]))
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(multiclass, "in_threads", interrupted)
        assert run("pairs", iris, "-C", 1, "-o", "model.json").code == 130
    stopped = json.loads(Path("model.json").read_text())
    assert (len(stopped["pairs"]), stopped["complete"]) == (1, False)
    assert run("predict", iris, "model.json").refused("1 of its 3")
    resumed = run("pairs", iris, "--init", "model.json")
    assert (resumed.code, [result["C"] for result in resumed.json["pairs"]]) == (0, [1, 1, 1])


def test_an_unfinished_model_keeps_its_whole_problem(run, iris):
    run("pairs", iris, "-C", 1, "--class-weight", "virginica=10", "--time-limit", 0, "-o", "model.json")
    last = run("pairs", iris, "--init", "model.json").json["pairs"][-1]
    assert (last["C"], last["class_weight"]) == (1, {"virginica": 10})


@pytest.mark.parametrize("one_vs_rest", [False, True])
@pytest.mark.parametrize("form", [np.float32, sparse.csr_array])
def test_shared_rows_give_the_results_and_row_numbers_of_refine(form, one_vs_rest):
    rng = np.random.default_rng(0)
    X, y, weights = rng.normal(size=(90, 3)), rng.integers(4, size=90), rng.integers(3, size=90)
    X[(y == 2) | (weights == 0)] = np.nan  # these rows are never used
    model = hyperrefine.pairs(form(X), y, classes=[3, 0, 1], one_vs_rest=one_vs_rest, C=1, sample_weight=weights)
    assert model
    for result in model.pairs:
        alone = hyperrefine.refine(form(X), y, classes=result.labels, C=1, sample_weight=weights * (y != 2))
        assert result.objective == pytest.approx(alone.objective, rel=1e-8)
        assert result.data == alone.data
        assert hyperrefine.verify(form(X), y, result, sample_weight=weights * (y != 2))
    row = np.flatnonzero((y == 2) & (weights > 0))[0]
    with pytest.raises(hyperrefine.InputError, match=f"row {row}, feature 0"):
        hyperrefine.pairs(form(X), y, one_vs_rest=one_vs_rest, C=1, sample_weight=weights, n_jobs=1)


def test_a_huge_model_is_announced_before_it_is_solved(run):
    X, y = np.arange(300.0)[:, None], np.arange(300)
    with pytest.warns(UserWarning, match="300 classes make 44,850 pairs"):
        assert not hyperrefine.pairs(X, y, time_limit=0).pairs
    np.savez("many.npz", X=X, y=y)
    assert "44,850 pairs" in run("pairs", "many.npz", "--time-limit", 0, "--quiet").err
    assert "Note" not in run("pairs", "many.npz", "--time-limit", 0, "--one-vs-rest").err


def test_a_result_is_looked_up_by_its_classes():
    model, rest = hyperrefine.pairs(X, NAMES, C=1), hyperrefine.pairs(X, CODES, C=1, one_vs_rest=True)
    assert model["versicolor", "virginica"] is model["virginica", "versicolor"] is model.pairs[2]
    assert rest[1] is rest[np.int64(1)] is rest.pairs[1]
    for wrong in [("versicolor", "cat"), "versicolor", ("versicolor", "versicolor")]:
        with pytest.raises(KeyError, match="versicolor"):
            model[wrong]
    with pytest.raises(TypeError):
        list(rest)


@pytest.mark.parametrize(("classes", "loaded"), [(3, False), (30, True)])
def test_the_kernels_load_before_the_first_pair_if_all_the_pairs_repay_them(monkeypatch, classes, loaded):
    monkeypatch.setattr(kernels, "WORTH_LOADING", 0.3)
    monkeypatch.setattr(kernels, "_tally", 0.0)
    hyperrefine.pairs(X, np.arange(len(X)) % classes, C=1, time_limit=0)
    assert kernels.repay() == loaded


@pytest.mark.parametrize("command", ["refine", "feasible", "diagnose", "solve-direct"])
def test_too_many_labels_name_their_column(run, command):
    Path("t.csv").write_text("dose,ward\n0.5,a\n1.5,b\n2.5,c\n0.7,a\n1.7,b\n2.7,c\n")
    assert run(command, "t.csv").refused("labels in column ward", "more than two labels", "refine --joint")


@pytest.mark.parametrize("options", [{"joint": True}, {"classes": [0, 1]}])
def test_a_class_weight_goes_to_the_label_that_is_spelt_so(options):
    versions = np.array(["1.1", "1.10", "2"])
    named = options | ({"classes": versions[:2].tolist()} if "classes" in options else {})
    result = hyperrefine.refine(X, versions[CODES], C=0.01, class_weight={"1.10": 9}, **named)
    assert result.w == pytest.approx(hyperrefine.refine(X, CODES, C=0.01, class_weight={1: 9}, **options).w)


def test_a_layer_of_intercepts_alone_has_no_margin():
    with pytest.raises(hyperrefine.InputError, match="w is zero"):
        hyperrefine.verify(X, CODES, (np.zeros((3, 4)), np.arange(3.0)))


def test_one_zero_stands_for_all_the_intercepts():
    best = hyperrefine.refine(X, CODES, joint=True, C=1, intercept=False)
    assert hyperrefine.verify(X, CODES, (best.w, 0.0), C=1, intercept=False)
    assert (hyperrefine.predict(X, (best.w, 0.0)) == hyperrefine.predict(X, best)).all()
    with pytest.raises(hyperrefine.InputError, match="for each"):
        hyperrefine.predict(X, (best.w, 1.0))


@pytest.mark.parametrize("command", ["predict", "report"])
def test_unnamed_classes_are_not_guessed_from_some_of_them(run, command):
    best = hyperrefine.refine(X, CODES, joint=True, C=1)
    layer = {"w": best.w.tolist(), "b": best.b.tolist()}
    Path("bare.json").write_text(json.dumps(layer))
    Path("named.json").write_text(json.dumps(layer | {"classes": [1, 2, 3]}))
    np.savez("from_one.npz", X=X[:100], y=CODES[:100] + 1)
    np.savez("from_zero.npz", X=X[:100], y=CODES[:100])
    assert run(command, "from_one.npz", "bare.json").refused("3 unnamed classes", '"classes"')
    assert run(command, "from_one.npz", "named.json").code == run(command, "from_zero.npz", "bare.json").code == 0


def test_a_joint_model_is_compared_with_joint_margins_of_shuffled_labels():
    rows, labels = np.random.default_rng(0).normal(size=(12, 30)), np.arange(12) % 3
    model = hyperrefine.refine(rows, labels, joint=True)
    margin, (shuffled,), _ = hyperrefine.report(rows, labels, model, shuffles=1).shuffles
    other = hyperrefine.refine(rows, np.random.default_rng([0, 1]).permutation(labels), joint=True)
    assert [margin, shuffled] == pytest.approx([model.margin, other.margin], rel=1e-5)


def test_a_page_without_a_picture_names_the_flag_that_would_give_one(run, iris):
    run("refine", iris, "--joint", "-o", "overlap.json")
    assert "soft margin, by -C." in run("report", iris, "overlap.json", "-o", "page.html").err
