"""A result remembers which problem it solves, and each option can be turned back."""

import json
from pathlib import Path

import numpy as np
import pytest

from tests.conftest import CASES, SAMPLES

IRIS, BLOBS = SAMPLES / "iris_overlap.csv", SAMPLES / "blobs.csv"
FIELDS = ("C", "class_weight", "intercept", "standardize")


def posed(result):
    return {name: result[name] for name in FIELDS if name in result}


def test_an_overlap_points_to_c_and_can_start_a_soft_solve(run):
    outcome = run("refine", IRIS)
    assert "-C" in outcome.err
    assert run("refine", IRIS, "--init", "-", "-C", 1, stdin=outcome.out).code == 0


@pytest.mark.parametrize(
    ("options", "changed"),
    [
        ("", {}),
        ("-C 5", {"C": 5}),
        ("-C inf --intercept", {"C": None, "class_weight": None, "intercept": None}),
        ("--class-weight none", {"class_weight": None}),
        ("--no-standardize", {"standardize": None}),
    ],
)
def test_the_problem_is_reused_unless_turned_back(run, options, changed):
    first = run("refine", BLOBS, "-C", 2, "--class-weight", "+1=3", "--no-intercept", "--standardize", "-o", "h.json")
    expected = {"C": 2, "class_weight": {"+1": 3}, "intercept": False, "standardize": True}
    assert (first.code, posed(json.loads(Path("h.json").read_text()))) == (0, expected)
    again = run("refine", BLOBS, "--init", "h.json", *options.split())
    assert posed(again.json) == {name: value for name, value in (expected | changed).items() if value is not None}
    assert "Reusing" in again.err
    assert run("verify", BLOBS, "h.json", *options.split()).code == (1 if changed else 0)


def test_the_problem_is_not_carried_to_another_file(run):
    run("refine", BLOBS, "-C", 0.01, "-o", "h.json")
    assert posed(run("refine", CASES / "soft-all-at-bound.csv", "--init", "h.json").json) == {}


def test_a_bare_hyperplane_is_judged_by_the_soft_margin(run):
    data = CASES / "soft-repeated-rows.csv"
    assert run("verify", data, "-C", 0.5, stdin='{"w": [0.48, -0.4], "b": 0.12}').code == 0
    report = run("verify", data, "-C", 0.5, stdin='{"coef_": [[0.5, -0.4]], "intercept_": [0.12]}').json
    assert (report["optimal"], report["dual_objective"]) == (False, pytest.approx(2.4752))


def test_a_column_of_weights(run):
    Path("data.csv").write_text("x,n,label\n0,2,0\n9,0,0\n2,1,1\n")
    result = run("refine", "data.csv", "--sample-weight", "n", "-C", 0.1, "-o", "h.json")
    assert "weights in column n" in result.err
    assert run("verify", "h.json").json["objective"] == pytest.approx(0.18)
    Path("data.csv").write_text("x,sample_weight,label\n0,2,0\n9,0,0\n2,1,1\n")
    assert run("refine", "data.csv").json["w"] == pytest.approx([1])
    assert run("refine", "data.csv", "--sample-weight", "none").code == 1


def test_a_soft_trace_has_both_objectives(run):
    outcome = run("refine", IRIS, "-C", 1, "--trace", "steps.jsonl")
    last = json.loads(Path("steps.jsonl").read_text().splitlines()[-1])
    assert last["objective"] == pytest.approx(outcome.json["objective"]) == last["dual_objective"]
    assert "dual objective" in outcome.err


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ("refine -C -1", "positive"),
        ("refine -C 1 --method paper", "-C inf"),
        ("refine -C 1 --class-weight 3", "spam=5"),
        ("refine --class-weight balanced", "-C"),
        ("refine --memory lots", "--memory"),
        ("refine --index-base 0", "does not apply"),
        ("solve-direct --solver pegasos", "-C"),
        ("solve-direct --seed 1", "--solver pegasos"),
        ("tune --grid 1,inf", "finite"),
    ],
)
def test_an_option_is_honoured_or_refused(run, arguments, word):
    assert run(*arguments.split(), BLOBS).refused(word)


def test_turning_weights_back_does_not_make_them_a_feature(run):
    Path("data.csv").write_text("x,n,label\n0,2,0\n2,1,1\n")
    weighted = run("refine", "data.csv", "--sample-weight", "n", "-C", 0.1).out
    plain = run("refine", "data.csv", "--init", "-", "--sample-weight", "none", stdin=weighted)
    assert plain.json["data"]["feature_names"] == ["x"]
    assert run("verify", stdin=plain.out).code == 0


def test_a_hyperplane_with_no_intercept_needs_no_b(run):
    np.savez("data.npz", X=[[-1, 0], [1, 0]], y=[0, 1])
    assert run("verify", "data.npz", "--no-intercept", stdin='{"w": [1, 0]}').code == 0
    assert run("verify", "data.npz", stdin='{"w": [1, 0]}').refused('"b"')
