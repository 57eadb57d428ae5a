"""Small inputs that break other tools. expected.json has the answers, computed in exact fractions."""

import json

import pytest

from tests.conftest import CASES

EXPECTED = json.loads((CASES / "expected.json").read_text())
MESSAGES = {
    "one-class.csv": ["only one class", "3"],
    "object-labels.npz": ["array y", "object array", "astype(str)"],
    "missing-cell.csv": ["line 4", "depth"],
    "repeated-index.svm": ["line 3 repeats the index 2"],
    "nan-value.svm": ["line 2", "feature 2"],
}


def with_outcome(outcome, soft=False):
    cases = [case for case in EXPECTED if case["outcome"] == outcome and ("C" in case) == soft]
    return pytest.mark.parametrize("case", cases, ids=lambda case: case["file"])


SOLVERS = pytest.mark.parametrize(
    "command",
    ["refine", "refine --method paper", "refine --method paper --solver osqp", "solve-direct"],
)


@SOLVERS
@with_outcome("optimal")
def test_optimum(run, case, command):
    outcome = run(*command.split(), CASES / case["file"])
    result = outcome.json
    assert (outcome.code, result["status"]) == (0, "optimal")
    assert result["margin"] == pytest.approx(case["margin"], rel=max(1e-9, result["floor"]), abs=0)
    assert result["w"] == pytest.approx(case["w"], rel=1e-6, abs=1e-7 / case["margin"])
    assert result["b"] == pytest.approx(case["b"], rel=1e-6)
    assert result["labels"]["positive"] == case["positive_label"]
    assert result["data"]["shape"] == case["shape"]
    assert run("verify", "--exact", stdin=outcome.out).code == 0


@SOLVERS
@with_outcome("not_separable")
def test_overlap(run, case, command):
    outcome = run(*command.split(), CASES / case["file"])
    assert (outcome.code, outcome.json["status"]) == (1, "not_separable")
    assert "w" not in outcome.json
    assert outcome.json["data"]["shape"] == case["shape"]
    assert run("verify", "--expect", "not-separable", stdin=outcome.out).code == 0
    assert run("verify", stdin=outcome.out).code == 1


@with_outcome("bad_input")
def test_bad_input(run, case):
    assert run("refine", CASES / case["file"]).refused(case["file"], *MESSAGES[case["file"]])


@pytest.mark.parametrize("command", ["refine", "solve-direct", "solve-direct --solver osqp"])
@with_outcome("optimal", soft=True)
def test_soft_optimum(run, case, command):
    outcome = run(*command.split(), CASES / case["file"], "-C", case["C"])
    result = outcome.json
    assert (outcome.code, result["status"], result["C"]) == (0, "optimal", case["C"])
    assert "upper_bound" not in result
    assert result["objective"] == pytest.approx(case["objective"], rel=1e-9)
    assert result["margin"] == pytest.approx(case["margin"], rel=1e-9)
    assert result["w"] == pytest.approx(case["w"], rel=1e-9)
    assert result["b"] == pytest.approx(case["b"] if "b" in case else sum(case["b_range"]) / 2, rel=1e-9)
    assert result["data"]["shape"] == case["shape"]
    assert run("verify", "--exact", stdin=outcome.out).code == 0


def test_a_row_of_weight_zero_keeps_its_number(run):
    support = run("refine", CASES / "soft-sample-weights.npz", "-C", 0.5).json["support"]
    assert 0 not in support["rows"]
    assert max(support["rows"]) == 9


def test_a_model_fits_a_file_that_omits_its_last_feature(run):
    run("refine", CASES / "one-based.svm", "-o", "h.json")
    outcome = run("predict", CASES / "last-feature-absent.svm", "h.json")
    assert outcome.out.split() == ["-1", "-1", "-1", "1", "1"]
    assert "5 of 5" in outcome.err
    assert run("verify", CASES / "last-feature-absent.svm", "h.json", "--expect", "separating").code == 0
