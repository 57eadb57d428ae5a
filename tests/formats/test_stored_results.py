"""Results that earlier releases wrote. Each folder of `stored` is named for its release, and `data` has their inputs.

The files are as those releases wrote them, except that the paths in them were made relative. Never regenerate them.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hyperrefine
from hyperrefine.formats.result_file import dumps

STORED = Path(__file__).with_name("stored")
EVERY = sorted(path.relative_to(STORED).as_posix() for path in STORED.glob("0.*/*.json"))
FROM_PYTHON = [name for name in EVERY if Path(name).stem.startswith("python")]
UNFINISHED = [name for name in EVERY if Path(name).stem in ("stopped", "pairs-stopped", "checkpoint", "pegasos")]
FINISHED = [name for name in EVERY if name not in FROM_PYTHON + UNFINISHED]
EXPECTED = {"separating": "separating", "not-separable": "not-separable", "osqp-raw": "separating"}


@pytest.fixture
def restored(run, tmp_path):
    """Copy a result to old.json, with its data at the absolute path that it records, and return its fields."""

    def restore(name):
        data = shutil.copytree(STORED / "data", tmp_path.resolve() / "data")
        text = (STORED / name).read_text().replace('"data/', f'"{data.as_posix()}/')
        Path("old.json").write_text(text)
        return json.loads(text)

    return restore


def test_both_releases_are_stored():
    assert {Path(name).parent.name for name in FINISHED} >= {"0.1.0", "0.2.0"}


@pytest.mark.parametrize("name", EVERY)
def test_it_opens_whole(name):
    assert json.loads(dumps(hyperrefine.load(STORED / name))) == json.loads((STORED / name).read_text())


@pytest.mark.parametrize("name", FINISHED)
def test_it_verifies_by_its_own_multipliers(run, restored, name):
    old = restored(name)
    outcome = run("verify", "old.json", "--expect", EXPECTED.get(Path(name).stem, "optimal"))
    assert outcome.code == 0, outcome.err
    assert "other data" not in outcome.err
    for report, result in zip(outcome.json.get("pairs", [outcome.json]), old.get("pairs", [old]), strict=True):
        assert report["margin"] == (result["margin"] and pytest.approx(result["margin"], rel=1e-9))
        assert report["bound_from"] == "result" or result["status"] == "separating"


@pytest.mark.parametrize("name", [name for name in FINISHED if Path(name).stem not in EXPECTED])
def test_it_predicts_and_restarts_on_a_moved_copy_of_its_data(run, restored, name):
    old = restored(name)
    data = Path(old["data"]["path"])
    data = data.rename(data.with_stem("moved"))
    predicted = run("predict", data, "old.json")
    assert predicted.code == 0, predicted.err
    assert len([line for line in predicted.out.splitlines() if line != "NA"]) == old["data"]["shape"][0]
    if "C" not in old:
        assert "accuracy 1.0000" in predicted.err
    again = run("pairs" if "pairs" in old else "refine", data, "--init", "old.json")
    assert again.code == 0, again.err
    for new, result in zip(again.json.get("pairs", [again.json]), old.get("pairs", [old]), strict=True):
        assert new["w"] == pytest.approx(result["w"], rel=1e-4, abs=1e-6)
    assert run("verify", stdin=again.out).code == 0


@pytest.mark.parametrize("name", UNFINISHED)
def test_an_unfinished_one_claims_nothing_false_and_resumes(run, restored, name):
    old = restored(name)
    assert run("verify", "old.json").json["faults"] == [] or not old.get("complete", True)
    resumed = run("pairs" if "pairs" in old else "refine", old["data"]["path"], "--init", "old.json")
    assert resumed.json.get("C") == old.get("C")
    assert run("verify", "--expect", "decided", stdin=resumed.out).code == 0


@pytest.mark.parametrize("name", FROM_PYTHON)
def test_one_from_python_verifies(name):
    X, y = np.load(STORED / "data" / "X.npy"), np.load(STORED / "data" / "y.npy")
    report = hyperrefine.verify(X, y, hyperrefine.load(STORED / name))
    assert report.holds
    assert {one.bound_from for one in report.pairs or [report]} == {"result"}
