"""Hyperplanes from elsewhere, and the sparse form of a very long w."""

import json
from pathlib import Path

import numpy as np
import pytest

import hyperrefine
from hyperrefine.formats.result_file import as_result
from tests.conftest import CASES

MODELS = Path(__file__).parent / "models"


@pytest.mark.parametrize("model", sorted(MODELS.glob("*.model")), ids=lambda path: path.stem)
def test_a_model_predicts_as_its_own_tool_does(run, model):
    data = MODELS / f"{model.name.partition('.')[0]}.svm"
    assert run("predict", data, model).out.split() == model.with_suffix(".txt").read_text().split()


def test_the_order_of_the_labels_gives_the_sign(run):
    model = hyperrefine.load(CASES / "files" / "libsvm-model.model")
    assert (model.w.tolist(), model.b, model.labels) == ([0.5, 0.5], -2, (-1, 1))
    Path("m").write_text("solver_type L2R_LR\nnr_class 2\nlabel -1 1\nnr_feature 2\nbias 4\nw\n-0.5\n-0.5\n0.5\n")
    report = run("verify", CASES / "files" / "libsvm-model.svm", "m").json
    assert (report["holds"], report["margin"]) == (True, pytest.approx(2**0.5))


def test_a_model_starts_a_solve(run):
    solve = ("refine", MODELS / "two.svm", "-C", 1)
    warm = run(*solve, "--init", MODELS / "two.libsvm.model").json
    assert (warm["status"], warm["w"]) == ("optimal", pytest.approx(run(*solve).json["w"]))


@pytest.mark.parametrize(
    ("name", "change", "word"),
    [
        ("libsvm", lambda text: text.replace("linear", "rbf"), "rbf kernel"),
        ("libsvm", lambda text: text.replace("c_svc", "nu_svr").replace("label 0 4\n", ""), "nu_svr"),
        ("libsvm", lambda text: text[:-4], "cut short"),
        ("libsvm", lambda text: "".join(text.splitlines(True)[:-1]), "cut short"),
        ("liblinear", lambda text: "".join(text.splitlines(True)[:-1]), "cut short"),
    ],
)
def test_a_model_that_is_no_hyperplane(run, name, change, word):
    Path("m").write_text(change((MODELS / f"two.{name}.model").read_text()))
    assert run("predict", MODELS / "two.svm", "m").refused(word)


def test_b_may_be_left_out_only_without_an_intercept():
    assert as_result({"w": [1, 2]}, intercept=False).b == 0
    assert hyperrefine.predict([[1, -1], [3, -1]], {"w": [1, 2], "intercept": False}).tolist() == [-1, 1]
    with pytest.raises(hyperrefine.InputError, match='no "b"'):
        as_result({"w": [1, 2]})


def test_a_long_w_of_mostly_zeros_is_written_sparsely(run):
    Path("wide.svm").write_text(f"1 1:1\n-1 {2**21 + 1}:1\n")
    assert run("refine", "wide.svm", "-o", "h.json").code == 0
    assert Path("h.json").stat().st_size < 2000
    assert json.loads(Path("h.json").read_text())["w"]["indices"] == [0, 2**21]
    w = hyperrefine.load("h.json").w
    assert (len(w), w[0], w[-1], np.count_nonzero(w)) == (2**21 + 1, pytest.approx(1), pytest.approx(-1), 2)
    assert run("verify", "h.json").code == 0


@pytest.mark.parametrize(
    "change", [{"size": 2}, {"size": 2**40}, {"size": "3"}, {"indices": [2, 2]}, {"indices": [-1, 2]}, {"values": [1]}]
)
def test_a_faulty_sparse_w(change):
    w = {"size": 3, "indices": [0, 2], "values": [1, 2]}
    assert as_result({"w": w, "b": 0}).w.tolist() == [1, 0, 2]
    with pytest.raises(hyperrefine.InputError, match='"w" must be'):
        as_result({"w": w | change, "b": 0})
