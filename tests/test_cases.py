"""Small inputs that break other tools. expected.json has the answers, computed in exact fractions."""

import json

import pytest

from tests.conftest import CASES

EXPECTED = json.loads((CASES / "expected.json").read_text())
MESSAGES = {
    "one-class.csv": ["only one class", "3"],
    "object-labels.npz": ["array y", "object array", "astype(str)"],
    "missing-cell.csv": ["line 4", "depth"],
}


def with_outcome(outcome):
    return pytest.mark.parametrize("case", [c for c in EXPECTED if c["outcome"] == outcome], ids=lambda c: c["file"])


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
