"""A result beside data that is no longer what it was made from."""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hyperrefine
from hyperrefine.cli import inputs
from tests.conftest import EIGHT_X, EIGHT_Y


def blobs(count, seed=0):
    y = np.arange(count) % 3
    return np.random.default_rng(seed).normal(size=(count, 2)) + 20 * y[:, None], y


@pytest.fixture
def trained(run):
    for name, array in zip(("X.npy", "y.npy"), blobs(300), strict=True):
        np.save(name, array)
    assert run("refine", "X.npy", "--labels", "y.npy", "--classes", 0, 1, "-C", 2, "-o", "h.json").code == 0


def test_predict_writes_every_row_of_the_results_own_file(run, trained):
    outcome = run("predict", "X.npy", "h.json")
    assert len(outcome.out.split()) == 300
    assert "accuracy 1.0000 (200 of 200 rows)" in outcome.err
    assert len(run("predict", "X.npy", "h.json", "--classes", 0, 1).out.split()) == 200


@pytest.mark.parametrize(("name", "count"), [("X.npy", 300), ("X.npy", 77), ("y.npy", 300), ("y.npy", 77)])
def test_predict_uses_no_stale_labels(run, trained, name, count):
    X, y = blobs(count, seed=1)
    np.save(name, X if name == "X.npy" else y[::-1])
    outcome = run("predict", "X.npy", "h.json")
    assert (outcome.code, len(outcome.out.split())) == (0, len(np.load("X.npy")))
    assert "accuracy" not in outcome.err


def test_no_solve_uses_stale_labels(run, trained):
    np.save("X.npy", blobs(300, seed=1)[0])
    assert run("refine", "X.npy", "--init", "h.json").refused("has changed", "--labels")
    assert run("refine", "X.npy", "--init", "h.json", "--labels", "y.npy").refused("--classes")
    again = run("refine", "X.npy", "--init", "h.json", "--labels", "y.npy", "--classes", 0, 1)
    assert (again.code, again.json["C"]) == (0, 2)
    checked = run("verify", "h.json")
    assert (checked.code, checked.json["faults"]) == (1, ["the data has changed since the result was written"])
    assert run("verify", "h.json", "-o", "y.npy").refused("cannot write")


def test_changed_labels_fail_verify(run, trained):
    np.save("y.npy", np.load("y.npy").astype(np.int8))
    assert "has changed" in run("verify", "h.json").json["faults"][0]


@pytest.mark.parametrize("command", ["refine", "tune", "pairs", "verify", "predict"])
def test_a_file_that_changes_during_a_command_gives_no_output(run, monkeypatch, command):
    X, y = blobs(30)
    np.savez("data.npz", X=X, y=y > 0)
    model, load = run("refine", "data.npz").out, inputs.load_dataset

    def load_then_change(*arguments):
        dataset = load(*arguments)
        assert dataset.source.fingerprint
        np.savez("data.npz", X=-X, y=y > 0)
        os.utime("data.npz", (0, 0))
        return dataset

    monkeypatch.setattr(inputs, "load_dataset", load_then_change)
    assert run(command, "data.npz", stdin=model).refused("data.npz has changed")


FRAME = pd.DataFrame(EIGHT_X, columns=["a", "b"]).assign(label=EIGHT_Y)


@pytest.mark.parametrize(
    ("table", "bound_from"),
    [
        (FRAME, "result"),
        (FRAME[["b", "a", "label"]], "solver"),
        (FRAME.assign(label=EIGHT_Y + 5), "solver"),
        (pd.concat([FRAME, FRAME[:1]]), "solver"),
    ],
)
def test_python_and_the_command_line_match_a_result_alike(run, table, bound_from):
    result = hyperrefine.refine(FRAME[["a", "b"]], EIGHT_Y)
    hyperrefine.save(result, "h.json")
    table.to_csv("data.csv", index=False)
    report = hyperrefine.verify(table.drop(columns="label"), table["label"], result)
    assert (report.holds, report.bound_from) == (True, bound_from)
    assert run("verify", "data.csv", "h.json", "-o", "report.json").code == 0
    assert json.loads(Path("report.json").read_text())["bound_from"] == bound_from
