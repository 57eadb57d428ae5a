"""Standard streams that are closed, full, or unable to show a label."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from hyperrefine.cli import commands
from tests.conftest import SAMPLES, command_line

BLOBS = SAMPLES / "blobs.csv"
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and limits on the size of a file")


def finished(arguments, unbuffered="", encoding="utf-8", **streams):
    environment = os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONIOENCODING": encoding}
    return subprocess.run(command_line(*arguments), env=environment, **{"stderr": subprocess.PIPE} | streams)


@linux_only
@pytest.mark.parametrize("unbuffered", ["", "1"])
def test_predictions_that_fill_the_disk_are_a_failure(run, unbuffered):
    import resource

    run("refine", BLOBS, "-o", "h.json")
    np.save("new.npy", np.zeros((20_000, 2)))

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    with Path("labels.txt").open("wb") as file:
        done = finished(["predict", "new.npy", "h.json"], unbuffered, stdout=file, preexec_fn=limit)
    assert (done.returncode, b"cannot write standard output" in done.stderr) == (2, True)


@linux_only
@pytest.mark.parametrize("arguments", [["refine", BLOBS, "-q"], ["--version"], ["--help"]])
def test_a_full_standard_output_is_one_message(arguments):
    with Path("/dev/full").open("wb") as full:
        done = finished(arguments, stdout=full)
    assert (done.returncode, done.stderr) == (2, b"error: cannot write standard output: No space left on device\n")


@linux_only
@pytest.mark.parametrize(
    ("command", "kind"), [("refine", "pipe"), ("refine", "full"), ("refine", "closed"), ("pairs", "pipe")]
)
def test_a_lost_standard_error_changes_nothing(command, kind):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe, Path("/dev/full").open("wb") as full:
        ways = {"pipe": {"stderr": pipe}, "full": {"stderr": full}, "closed": {"preexec_fn": lambda: os.close(2)}}
        done = finished([command, BLOBS], stdout=subprocess.PIPE, **ways[kind])
    result = json.loads(done.stdout)
    assert (done.returncode, result.get("pairs", [result])[0]["status"]) == (0, "optimal")


@pytest.fixture
def awkward(run):
    Path("data.csv").write_text("x,label\n0,é猫\n1,\x1b[31mred\n", encoding="utf-8")
    run("refine", "data.csv", "-o", "h.json")
    return "predict", "data.csv", "h.json"


def test_a_label_that_the_encoding_lacks_is_escaped(run, awkward):
    done = finished(awkward, encoding="cp1252", stdout=subprocess.PIPE)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, b"\xe9\\u732b")
    run(*awkward, "-o", "labels.txt")
    assert Path("labels.txt").read_text(encoding="utf-8") == "é猫\n\x1b[31mred\n"


def test_a_terminal_gets_no_control_character_from_a_label(run, awkward, monkeypatch):
    monkeypatch.setattr(type(sys.stdout), "isatty", lambda _: True, raising=False)
    assert run(*awkward, "-q").out.splitlines() == ["é猫", "\\x1b[31mred"]


def test_every_kind_of_line_break_in_a_label_is_escaped(run):
    np.savez("data.npz", X=[[0], [1]], y=["a\u2028b\x0cc", "d\r\ne"])
    outcome = run("predict", "data.npz", stdin=run("refine", "data.npz").out)
    assert outcome.out.splitlines() == ["a\\u2028b\\x0cc", "d\\r\\ne"]


def test_what_osqp_prints_stays_out_of_the_result(run):
    np.savez("huge.npz", X=np.random.default_rng(0).normal(size=(30, 4)) * 1e200, y=np.arange(30) % 2)
    assert run("solve-direct", "huge.npz", "--solver", "osqp", "--raw").json["solver"]["verdict"] == "failed"


def test_typer_is_told_not_to_expand_globs_on_windows(run, monkeypatch):
    told = {}
    monkeypatch.setattr(type(commands.app), "__call__", lambda _, **keywords: sys.exit(told.update(keywords)))
    run("refine", "*.npz")
    assert told["windows_expand_args"] is False
