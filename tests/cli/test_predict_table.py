"""`predict --table`, probabilities, and long output on a terminal."""

import csv
import json
import re
import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

import hyperrefine
from tests.conftest import SAMPLES

BLOBS = SAMPLES / "blobs.csv"


def test_identifiers_and_labels_stay_text(run):
    model = {"w": [1], "b": 0, "labels": {"negative": "-1", "positive": "=a,b"}, "data": {"feature_names": ["x"]}}
    Path("new.csv").write_text('patient_id,x\n007,-2\n@cmd,3\n"a ""b""",0.5\n,\n-,1\n')
    assert list(csv.reader(run("predict", "new.csv", "--table", stdin=json.dumps(model)).out.splitlines())) == [
        ["patient_id", "label", "score"],
        ["007", "-1", "-2.0"],
        ["'@cmd", "'=a,b", "3.0"],
        ['a "b"', "'=a,b", "0.5"],
        ["", "NA", "NA"],
        ["-", "'=a,b", "1.0"],
    ]


def test_the_table_has_row_numbers_and_any_probabilities(run):
    model = run("tune", BLOBS, "--probabilities").out
    rows = list(csv.DictReader(run("predict", BLOBS, "--table", stdin=model).out.splitlines()))
    assert [row["row"] for row in rows] == list(map(str, range(40)))
    for column, flags in {"label": [], "score": ["--scores"], "probability": ["--probabilities"]}.items():
        assert [row[column] for row in rows] == run("predict", BLOBS, *flags, stdin=model).out.split()


def test_probabilities_must_have_been_fitted_to_this_hyperplane(run):
    tuned = run("tune", BLOBS, "--probabilities")
    other = run("refine", BLOBS, "--init", "-", "-C", 50, stdin=tuned.out).out
    assert run("predict", BLOBS, "--probabilities", stdin=other).refused("tune with --probabilities")
    broken = tuned.json | {"solver": {"calibration": {"slopes": [1, 2], "offsets": [0]}}}
    assert run("predict", BLOBS, "--table", stdin=json.dumps(broken)).refused("calibration")
    assert run("predict", BLOBS, "--table", "--scores", stdin=other).refused("not both")


@pytest.mark.parametrize("command", ["refine", "predict"])
def test_a_long_output_is_shortened_on_a_terminal_but_not_lost(run, monkeypatch, tmp_path, command):
    data = SAMPLES / "mnist_test_4_6.npz"
    whole = run(command, data, "-q", stdin=(model := run("refine", data).out)).out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    monkeypatch.setenv("COLUMNS", "80")
    outcome = run(command, data, "-q", stdin=model)
    assert len(lines := outcome.out.splitlines()) < 30
    assert max(map(len, lines)) <= 80
    assert Path(re.search(r"All of it is in (.*);", outcome.err)[1]).read_text() == whole
    assert run("refine", BLOBS, "-q").json["status"] == "optimal"


def test_the_scores_of_all_pairs_are_never_held_at_once():
    X = np.random.default_rng(0).standard_normal((20_000, 5))
    model = hyperrefine.Pairs((), tuple(range(40)))
    results = tuple(hyperrefine.Result(w=X[k], b=0.0, labels=labels) for k, labels in enumerate(model.wanted))
    tracemalloc.start()
    hyperrefine.predict(X, hyperrefine.Pairs(results, model.classes))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < len(X) * len(results) * 8 / 4
