"""Complete separation, quasi-complete separation and overlap, their proofs, and the columns to blame."""

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import hyperrefine
from hyperrefine.api import diagnose as diagnosing
from hyperrefine.margins.separation import blame
from hyperrefine.model.result import Support
from tests import designs
from tests.conftest import SAMPLES

# The first column is 1 only in the positive class. The other four rows overlap.
X = np.array([[0, 1.5], [0, 2.5], [0, 3.5], [0, 4.5], [1, 2.0], [1, 3.0]])
Y = np.array([0, 1, 0, 1, 1, 1])


@pytest.fixture
def passengers():
    """No woman died."""
    rng = np.random.default_rng(0)
    sex = np.repeat(["female", "male"], [14, 26])
    fate = np.where((sex == "female") | (rng.random(40) < 0.4), "survived", "died")
    return pd.DataFrame(
        {"sex": sex, "age": rng.integers(18, 70, 40), "deck": rng.choice(["A", "B"], 40), "label": fate}
    )


@pytest.mark.parametrize("first", [0, 25])
def test_designs_agree_with_linear_programs(first):
    assert {designs.check(seed) for seed in range(first, first + 25)} == {"complete", "quasi_complete", "overlap"}


def test_designs_agree_without_the_kernels(monkeypatch):
    monkeypatch.setattr(hyperrefine.numerics.kernels, "WORTH_LOADING", np.inf)
    assert len({designs.check(seed) for seed in range(50, 60)}) > 1


CHANGES = {
    "decimals": lambda X, rng: X / 10 + 0.3,
    "mixed units": lambda X, rng: X * 10.0 ** rng.uniform(-8, 8, X.shape[1]),
    "standardized": lambda X, rng: (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1),
    "timestamps": lambda X, rng: X + rng.choice([0, 1.7e9], X.shape[1]),
    "rotated": lambda X, rng: X @ np.linalg.qr(rng.normal(size=(X.shape[1],) * 2))[0],
    "tiny": lambda X, rng: X * 1e-150,
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_coordinates_keeps_the_verdict_and_the_rows(change):
    for seed in range(6):
        points, y, *_ = designs.design(seed)
        before = hyperrefine.diagnose(points, y)
        changed = CHANGES[change](points, np.random.default_rng(seed))
        after = hyperrefine.diagnose(changed, y)
        assert (after.separation, after.rows.tolist()) == (before.separation, before.rows.tolist())
        assert hyperrefine.verify(changed, y, after, exact=True)


@pytest.mark.parametrize("kind", ["shares", "shares to 15 digits", "float32 shares", "powers of a year"])
def test_nearly_dependent_columns_are_no_separation(kind):
    rng = np.random.default_rng(1)
    shares, y = rng.dirichlet(np.ones(3), 200), (rng.random(200) < 0.5) | (np.arange(200) < 4)
    points = {
        "shares": shares,
        "shares to 15 digits": np.char.mod("%.15g", shares).astype(float),
        "float32 shares": shares.astype(np.float32),
        "powers of a year": rng.integers(1990, 2020, (200, 1)) ** np.arange(1.0, 5),
    }[kind]
    assert hyperrefine.diagnose(points, y).separation == "overlap"
    found = hyperrefine.diagnose(np.column_stack([points, np.arange(200) < 4]), y)
    assert (found.separation, found.rows.tolist()) == ("quasi_complete", [0, 1, 2, 3])


@pytest.mark.parametrize(("shift", "verdict"), [(1e-11, "complete"), (0, "quasi_complete"), (-1e-11, "overlap")])
def test_a_thin_gap_is_told_from_a_tie_and_from_a_thin_overlap(shift, verdict):
    points, y = [[0.99], [1], [1 + shift], [1.01]], [0, 0, 1, 1]
    assert hyperrefine.diagnose(points, y).separation == verdict


@pytest.mark.parametrize("tie", [(0.1 + 0.2, 0.3), (0.3, 0.1 + 0.2)])
def test_values_that_differ_by_rounding_are_tied(tie):
    points, y = [[0], [tie[0]], [tie[1]], [1]], [0, 0, 1, 1]
    found = hyperrefine.diagnose(points, y)
    assert (found.separation, found.columns, found.rows.tolist()) == ("quasi_complete", (0,), [0, 3])
    assert [one[:3] for one in found.alone] == [(0, "quasi_complete", 2)]
    assert hyperrefine.verify(points, y, found)


def test_one_row_among_many_decides():
    rng = np.random.default_rng(2)
    points = np.column_stack([rng.integers(5, size=(20_000, 3)), np.zeros(20_000)])
    y = rng.random(20_000) < 0.5
    points[12_345, 3] = 1
    found = hyperrefine.diagnose(points, y)
    assert (found.separation, found.columns, found.rows.tolist()) == ("quasi_complete", (3,), [12_345])
    points[777, 3], y[777] = 1, not y[12_345]
    assert hyperrefine.diagnose(points, y).separation == "overlap"


def test_the_blame_holds_on_rows_outside_the_pool():
    points = np.random.default_rng(3).normal(size=(5000, 12))
    found = hyperrefine.diagnose(points, points[:, [1, 4, 9]] @ [1, -2, 0.02] > 0.3)
    assert (found.separation, found.columns, found.minimal, found.alone) == ("complete", (1, 4, 9), True, ())


def test_wide_sparse_rows_with_a_conflict():
    points = sparse.random_array((60, 5000), density=0.004, rng=0).tocsr()
    points, y = sparse.vstack([points, points[:1]]), np.append(np.arange(60) % 2, 1)
    found = hyperrefine.diagnose(points, y)
    assert (found.separation, found.rows.tolist()) == ("quasi_complete", list(range(1, 60)))
    assert hyperrefine.verify(points, y, found)


def test_without_an_intercept_one_class_and_rows_of_zeros_are_allowed():
    assert hyperrefine.diagnose([[1], [2]], [1, 1], intercept=False).separation == "complete"
    assert hyperrefine.diagnose([[0], [2]], [1, 1], intercept=False).rows.tolist() == [1]
    assert hyperrefine.diagnose([[0], [0]], [0, 1], intercept=False).separation == "overlap"


def test_a_frame_is_explained_by_its_names_and_levels(passengers, tmp_path):
    features, y = passengers.drop(columns="label"), passengers["label"]
    found = hyperrefine.diagnose(features, y)
    assert found.explanation[1:] == (
        "The column to blame is sex=female: all 14 rows with sex=female are of class 'survived'.",
    )
    assert [one[:3] for one in found.alone] == [(f"sex={sex}", "quasi_complete", 14) for sex in ("female", "male")]
    hyperrefine.save(found, tmp_path / "d.json")
    loaded = hyperrefine.load(tmp_path / "d.json")
    assert (str(loaded), loaded.columns, loaded.alone) == (str(found), ("sex=female",), found.alone)
    assert hyperrefine.verify(features, y, loaded).separation == "quasi_complete"
    assert hyperrefine.verify(features, y, json.loads((tmp_path / "d.json").read_text()))


def test_each_cause_is_named():
    points = pd.DataFrame({"a": [1, 1, 1, 0, 0, 0, 0], "dose": [5, 5, 5, 2.5, 5, 5, 5]})
    assert hyperrefine.diagnose(points, [1, 1, 1, 0, 0, 1, 0]).explanation[1:] == (
        "The column to blame is a: all 3 rows with a = 1 are of class 1.",
        "It takes further columns to predict the other 1 row.",
        "dose separates by itself: the one row with dose < 5 is of class 0.",
    )


EVERY_ROW = np.arange(6)
FORGERIES = {
    "another verdict": ({"separation": "overlap"}, "the proof shows quasi_complete"),
    "complete": ({"separation": "complete", "support": None, "rows": EVERY_ROW}, "neither a hyperplane"),
    "no hyperplane": ({"separation": "overlap", "w": None, "b": None, "rows": []}, "row 4 is not in the span"),
    "a tilted hyperplane": ({"w": np.array([1, 1e-13])}, "row 0 is neither"),
    "a short hyperplane": ({"w": np.array([1.0])}, "1 weights for 2"),
    "an overflowing hyperplane": ({"w": np.array([1e308, 1e308])}, "is neither"),
    "unbalanced": ({"support": Support(np.arange(4), np.array([1, 3, 3, 1.0001]))}, "do not prove"),
    "a negative multiplier": ({"support": Support(np.arange(3), np.array([-1.0, 2, 1]))}, "negative"),
    "an absent row": ({"support": Support(np.array([0, 1, 9]), np.array([1.0, 2, 1]))}, "row 9"),
    "a row left out": ({"rows": np.array([4])}, "stated rows"),
    "an innocent column": ({"columns": (1,)}, "not enough"),
    "a needless column": ({"columns": (0, 1)}, "column 1 is not proved to be needed"),
    "an absent column": ({"columns": ("age",)}, "no column 'age'"),
    "none alone": ({"alone": ()}, "separate alone"),
}


@pytest.mark.parametrize("forgery", FORGERIES)
def test_a_false_claim_fails(forgery):
    changes, words = FORGERIES[forgery]
    report = hyperrefine.verify(X, Y, replace(hyperrefine.diagnose(X, Y), **changes))
    assert not report
    assert words in report.faults[0]


def test_a_tiny_multiplier_does_not_prove_overlap():
    """Only x₁ − x₂ separates the last row, so its share of Σλ·z hides in the rounding of both columns."""
    points, y = np.array([[1, 1], [1, 1], [2, 2], [2, 2], [3, 2]]), [0, 1, 0, 1, 1]
    forged = hyperrefine.Diagnosis("overlap", support=Support(np.arange(5), np.array([1, 1, 1, 1, 1e-20])))
    assert hyperrefine.verify(points, y, {"status": "not_separable", "support": forged.support._asdict()}).not_separable
    assert "do not prove" in hyperrefine.verify(points, y, forged).faults[0]


def test_expectations_and_options_of_verify():
    found = hyperrefine.diagnose(X, Y)
    assert hyperrefine.verify(X, Y, found, expect="not-separable")
    assert not hyperrefine.verify(X, Y, found, expect="separating")
    for keywords in ({"expect": "optimal"}, {"C": 1}, {"joint": True}):
        with pytest.raises(hyperrefine.InputError, match="diagnosis"):
            hyperrefine.verify(X, Y, found, **keywords)
    with pytest.raises(hyperrefine.InputError, match="sample_weight"):
        hyperrefine.verify(X, Y, hyperrefine.diagnose(X, Y, sample_weight=[1, 1, 1, 1, 1, 0]))
    with pytest.raises(hyperrefine.InputError, match="only verify takes"):
        hyperrefine.predict(X, found)


def test_a_stopped_search_keeps_the_verdict(monkeypatch, digits):
    monkeypatch.setattr(diagnosing, "BLAME_SECONDS", 0.0)
    found = hyperrefine.diagnose(*digits)
    assert (found.separation, found.minimal, found.stopped) == ("complete", False, "the time limit")
    assert hyperrefine.verify(*digits, found)

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(blame, "separate", interrupt)
    with pytest.raises(hyperrefine.Interrupted) as stop:
        hyperrefine.diagnose(*digits)
    assert (stop.value.result.separation, stop.value.result.stopped) == ("complete", "Ctrl-C")


def test_the_command_and_its_file(run, passengers, tmp_path):
    passengers.to_csv(tmp_path / "ship.csv", index=False)
    assert "run diagnose" in run("feasible", "ship.csv").err
    outcome = run("diagnose", "ship.csv", "-o", "d.json")
    assert (outcome.code, outcome.out) == (0, "")
    assert "all 14 rows with sex=female are of class 'survived'" in outcome.err
    assert run("verify", "d.json").json["separation"] == "quasi_complete"
    assert run("predict", "ship.csv", "d.json").refused("d.json", "diagnosis")
    assert run("diagnose", "ship.csv", "-o", "ship.csv").refused("already uses")

    document = json.loads((tmp_path / "d.json").read_text())
    assert run("verify", stdin=json.dumps(document | {"columns": ["age"]})).code == 1
    for name, value in {"separation": "maybe", "rows": [0.5], "columns": "sex", "alone": [1], "w": "x"}.items():
        assert run("verify", stdin=json.dumps(document | {name: value})).refused(f'"{name}"')
    passengers.assign(label=np.roll(passengers["label"], 20)).to_csv(tmp_path / "ship.csv", index=False)
    assert run("verify", "d.json").code == 1


def test_the_options_of_the_command_are_reused(run):
    outcome = run("diagnose", SAMPLES / "wine.h5", "--classes", 1, 2, "--no-intercept", "--memory", "4KiB")
    assert (outcome.json["separation"], outcome.json["intercept"], outcome.json["b"]) == ("complete", False, 0)
    assert run("verify", stdin=outcome.out).code == 0


def test_undecided_exits_3_and_does_not_verify(run):
    outcome = run("diagnose", SAMPLES / "iris_overlap.csv", "--time-limit", 0)
    assert (outcome.code, outcome.json["separation"]) == (3, "undecided")
    assert run("verify", stdin=outcome.out).code == 1


def test_a_small_table_loads_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "hyperrefine", "diagnose", SAMPLES / "iris_overlap.csv"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "Overlap" in log
    assert "scipy" not in log
