import json
import re
import sys
from html.parser import HTMLParser
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

import hyperrefine
from hyperrefine.api.reporting import neighbours
from hyperrefine.margins.hard.capacity import separable_share
from hyperrefine.model.features import as_rows
from tests.conftest import EIGHT_MARGIN, EIGHT_X, EIGHT_Y, SAMPLES


def flipped(n=240, d=150, count=2, seed=0):
    """Distant classes with eight wrong labels, in so many dimensions that a hard margin fits those too."""
    random = np.random.default_rng(seed)
    y = np.arange(n) % count
    X = random.standard_normal((n, d)) + 0.5 * random.standard_normal((count, d))[y]
    wrong = random.choice(n, 8, replace=False)
    y[wrong] = (y[wrong] + 1) % count
    return X, y, set(wrong.tolist())


@pytest.mark.parametrize("C", [None, 100])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, lambda X: X * np.logspace(-6, 6, X.shape[1])])
def test_wrong_labels_that_the_model_has_learnt_are_found(C, form):
    X, y, wrong = flipped()
    model = hyperrefine.refine(X := form(X), y, C=C, standardize=True)
    report = hyperrefine.report(X, y, model)
    assert (report.scores.accuracy, report.training_rows, report.suspects_by) == (1, True, "cross_validation")
    assert {suspect.row for suspect in report.suspects[:8]} == wrong


def test_wrong_labels_among_several_classes_one_of_which_has_a_single_row():
    X, y, wrong = flipped(count=3)
    y[next(row for row in range(240) if row not in wrong)] = 7
    report = hyperrefine.report(X, y, hyperrefine.pairs(X, y))
    assert report.training_rows
    assert {suspect.row for suspect in report.suspects[:8]} == wrong
    assert all(suspect.predicted == suspect.row % 3 for suspect in report.suspects[:8])


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_neighbours_scores_are_those_of_a_refit_without_the_row(form):
    X, y, _ = flipped(n=20, d=4, count=3)
    widths, weights = np.arange(1.0, 5), 20 / 3 / np.bincount(y)[y]
    kernel, targets = rbf_kernel(X / widths, gamma=1) + 1, 2 * np.eye(3)[y] - 1
    ours = neighbours.left_out_scores(as_rows(form(X)), y, widths)
    for row, others in enumerate(~np.eye(20, dtype=bool)):
        refit = KernelRidge(neighbours.RIDGE, kernel="precomputed")
        refit.fit(kernel[others][:, others], targets[others], weights[others])
        assert ours[row] == pytest.approx(refit.predict(kernel[[row]][:, others])[0])


def test_wrong_labels_are_found_where_the_rows_are_too_many_to_ask_neighbours(monkeypatch):
    monkeypatch.setattr(neighbours, "MOST_ROWS", 0)
    X, y, wrong = flipped()
    assert {suspect.row for suspect in hyperrefine.report(X, y, hyperrefine.refine(X, y)).suspects[:8]} == wrong


def test_a_proof_of_overlap_has_suspects_but_no_scores():
    X, y, wrong = flipped(n=600, d=50)
    report = hyperrefine.report(X, y, proof := hyperrefine.refine(X, y))
    assert (proof.status, report.scores, report.chance_of_separation) == ("not_separable", None, None)
    assert wrong <= {suspect.row for suspect in report.suspects[:12]}


@pytest.mark.parametrize("solve", [hyperrefine.refine, hyperrefine.pairs])
@pytest.mark.parametrize("C", [None, 0.001])
def test_the_other_half_of_a_split_is_not_taken_for_the_training_rows(solve, C):
    X, y, _ = flipped()
    model = solve(X[:120], y[:120], C=C)
    halves = [hyperrefine.report(X[half], y[half], model) for half in (slice(120), slice(120, None))]
    assert [(half.training_rows, half.suspects_by) for half in halves] == [(True, "cross_validation"), (False, "model")]


@pytest.mark.parametrize("posing", [{}, {"C": 0.01, "standardize": True}, {"joint": True}])
def test_reordered_training_rows_are_not_called_held_out(posing):
    X, y, _ = flipped(n=60)
    report = hyperrefine.report(X[::-1], y[::-1], hyperrefine.refine(X, y, **posing))
    assert (report.training_rows, report.suspects_by) == (None, "cross_validation")


def test_a_bare_hyperplane_is_of_unknown_origin():
    report = hyperrefine.report(EIGHT_X, np.array(["a", "b"])[EIGHT_Y], ([1, 0], -2))
    assert (report.training_rows, report.classes, report.confusion) == (None, ["a", "b"], [[4, 0], [0, 4]])


def test_features_are_ranked_per_standard_deviation():
    X = pd.DataFrame({"metres": [0, 0, 2, 2], "microns": [0, 2e6, 0, 2e6], "constant": 5})
    report = hyperrefine.report(X, ["no", "no", "yes", "yes"], {"w": [1, -3e-6, 9], "b": 0})
    assert [(f.name, f.favours) for f in report.features] == [("microns", "no"), ("metres", "yes")]
    assert [f.per_deviation for f in report.features] == pytest.approx([-3, 1])


@pytest.mark.parametrize("one_vs_rest", [False, True])
def test_each_class_has_the_features_that_speak_for_it(one_vs_rest):
    y = np.arange(60) % 3
    X = np.eye(3)[y] + np.random.default_rng(0).normal(0, 0.05, (60, 3))
    report = hyperrefine.report(X, y, hyperrefine.pairs(X, y, one_vs_rest=one_vs_rest))
    assert [(feature.position, feature.favours) for feature in report.features] == [(0, 0), (1, 1), (2, 2)]


def test_rows_keep_their_numbers_and_names_when_others_are_left_out():
    model = hyperrefine.refine(EIGHT_X, EIGHT_Y)
    X = pd.DataFrame([[0, 0], [0, 0], [9, 0], [9, 0]], index=["p", "q", "r", "s"])
    report = hyperrefine.report(X, [5, 1, 1, 0], model, sample_weight=[1, 0, 1, 1])
    assert (report.rows, report.left_out, [s[:4] for s in report.suspects]) == (2, 1, [(3, "s", 0, 1)])


@pytest.mark.parametrize(("rows", "columns"), [(6, 1), (6, 2), (7, 4), (3, 5)])
def test_covers_share_is_the_count_of_separable_labellings(rows, columns):
    X = np.random.default_rng(0).standard_normal((rows, columns))
    separable = [len(set(y)) == 1 or bool(hyperrefine.feasible(X, y)) for y in product((0, 1), repeat=rows)]
    assert separable_share(rows, columns + 1) == pytest.approx(np.mean(separable))


def test_only_a_hard_margin_with_many_columns_is_warned_of():
    X, y, _ = flipped(n=60)
    few = hyperrefine.report(X[:, :1] + 20 * y[:, None], y, hyperrefine.refine(X[:, :1] + 20 * y[:, None], y))
    hard, soft = (hyperrefine.report(X, y, hyperrefine.refine(X, y, C=C)) for C in (None, 1))
    assert ["may be chance" in str(report) for report in (hard, soft, few)] == [True, False, False]
    assert separable_share(2 * 10**6, 10**6) == pytest.approx(0.5)


def test_shuffled_margins():
    model = hyperrefine.refine(EIGHT_X, EIGHT_Y)
    margin, shuffled, p = hyperrefine.report(EIGHT_X, EIGHT_Y, model, shuffles=19, seed=3).shuffles
    labellings = (np.random.default_rng([3, draw]).permutation(EIGHT_Y) for draw in range(1, 20))
    expected = [hyperrefine.refine(EIGHT_X, y).margin for y in labellings]
    assert [margin, *shuffled] == pytest.approx([EIGHT_MARGIN, *expected])
    assert p == (1 + sum((other or 0) > EIGHT_MARGIN - 1e-9 for other in expected)) / 20
    with pytest.raises(hyperrefine.InputError, match="soft margin"):
        hyperrefine.report(EIGHT_X, EIGHT_Y, hyperrefine.refine(EIGHT_X, EIGHT_Y, C=1), shuffles=5)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.texts, self.sources = set(), [], []
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


def test_the_page_is_self_contained_and_names_stay_text(run):
    name, label = "<script>x</script>", "<b>[red]&amp;$a$"
    table = pd.DataFrame({"id": [f"<i>{k}" for k in range(20)], name: np.arange(20) % 10 + 0.5})
    table.assign(label=[label] * 5 + ["b"] * 5 + [label] * 5 + ["b"] * 4 + [label]).to_csv("data.csv", index=False)
    outcome = run("report", "-o", "r.html", stdin=run("refine", "data.csv", "-C", 1).out)
    page = Page("r.html")
    assert (outcome.code, outcome.out, page.tags & {"script", "b", "i", "link"}) == (0, "", set())
    assert {name, label, "<i>19", "These are the training rows"} <= set(page.texts)
    assert [source[:22] for source in page.sources] == ["data:image/png;base64,"]
    assert label in outcome.err


def test_the_command_agrees_with_python_and_knows_its_training_rows(run):
    table = pd.read_csv(SAMPLES / "iris_overlap.csv")
    table[::2].to_csv("train.csv", index=False)
    table[::2].to_csv("copy.tsv", index=False, sep="\t")
    table[1::2].iloc[:, [3, 2, 1, 0, 4]].to_csv("test.csv", index=False)
    run("refine", "train.csv", "-C", 1, "-o", "h.json")
    outcomes = [run("report", data, "h.json") for data in ("train.csv", "copy.tsv", "test.csv")]
    assert [outcome.json["training_rows"] for outcome in outcomes] == [True, True, False]
    assert "not reused" not in outcomes[2].err
    test = pd.read_csv("test.csv")
    ours, theirs = (
        outcomes[2].json,
        hyperrefine.report(test.iloc[:, :4], test.iloc[:, 4], hyperrefine.load("h.json")).to_dict(),
    )
    for one, other in zip(ours.pop("suspects"), theirs.pop("suspects"), strict=True):
        assert one == other | {"shortfall": pytest.approx(other["shortfall"], rel=1e-12)}  # summed in another order
    assert ours == theirs


def test_a_page_for_rows_of_one_class_or_for_many_classes(run):
    np.savez("one.npz", X=EIGHT_X[:4], y=EIGHT_Y[:4])
    hyperrefine.save(hyperrefine.refine(EIGHT_X, EIGHT_Y), "h.json")
    assert run("report", "one.npz", "h.json").json["scores"]["auc"] is None
    assert run("report", "one.npz", "h.json", "-o", "r.html").code == 0
    y = np.arange(44) // 2
    np.savez("many.npz", X=np.arange(44.0)[:, None], y=y)
    model = run("pairs", "many.npz").out
    np.savez("test.npz", X=[[0.0], [43.0]], y=[0, 1])
    assert re.search(r"Commonest errors.*\b1 +21 +1\n", run("report", "test.npz", stdin=model).err, re.DOTALL)


def test_a_terminal_gets_text(run, monkeypatch):
    model = run("refine", SAMPLES / "blobs.csv").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert "Confusion matrix" in run("report", stdin=model).out
    run("report", "-o", "r.json", stdin=model)
    assert json.loads(Path("r.json").read_text())["scores"]["accuracy"] == 1


def test_bad_input(run):
    np.savez("data.npz", X=EIGHT_X, y=EIGHT_Y)
    np.savez("other.npz", X=EIGHT_X, y=EIGHT_Y + 5)
    run("refine", "data.npz", "-o", "h.json")
    assert run("report", "other.npz", "h.json").refused("5, 6", "0, 1")
    assert run("report", "h.json", "--suspects", -1).refused("suspects")
    assert run("report", "h.json", "-o", "data.npz").refused("already uses")


@pytest.mark.parametrize("count", [2, 3])
def test_a_joint_model_through_every_command(run, count):
    X, y, wrong = flipped(count=count)
    np.savez("data.npz", X=X, y=np.array(list("abc"))[y])
    tuned = run(
        "tune", "data.npz", "--joint", "--grid", "0.001,0.01", "--score", "auc", "--probabilities", "-o", "h.json"
    )
    assert (tuned.code, run("verify", "h.json").code) == (0, 0)
    model = hyperrefine.load("h.json")
    scores = X @ model.w.T + model.b
    assert hyperrefine.predict(X, model, output="scores") == pytest.approx(scores)
    assert run("predict", "data.npz", "h.json").out.split() == ["abc"[k] for k in scores.argmax(axis=1)]
    assert hyperrefine.predict(X, (model.w, model.b)).tolist() == scores.argmax(axis=1).tolist()
    assert run("predict", "data.npz", "h.json", "--table").out.startswith("row,label,score,probability")
    report = hyperrefine.report(X, np.array(list("abc"))[y], model)
    assert (report.training_rows, report.scores.accuracy) == (True, np.mean(scores.argmax(axis=1) == y))
    assert {suspect.row for suspect in report.suspects[:8]} == wrong
    assert run("report", "h.json").json == report.to_dict()
    assert run("report", "h.json", "-o", "r.html").code == run("plot", "h.json", "-o", "a.png").code == 0
    assert Page("r.html").sources
