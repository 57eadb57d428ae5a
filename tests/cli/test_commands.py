import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.conftest import CASES, DIGITS_MARGIN, SAMPLES

BLOBS, WINE, DIGITS = SAMPLES / "blobs.csv", SAMPLES / "wine.h5", SAMPLES / "mnist_test_4_6.npz"
IRIS = SAMPLES / "iris_overlap.csv"


def test_the_pipeline_reuses_how_the_data_was_read(run):
    start = run("feasible", WINE, "--classes", 3, 2)
    best = run("refine", WINE, "--init", "-", stdin=start.out)
    report = run("verify", stdin=best.out)
    assert [outcome.code for outcome in (start, best, report)] == [0, 0, 0]
    assert (start.json["status"], best.json["labels"]) == ("separating", {"negative": 3, "positive": 2})
    assert "Reusing --classes 3 2" in best.err
    assert report.json["optimal"]
    assert run("verify", stdin=start.out).json["expect"] == "separating"


def test_a_copy_of_the_file_is_known_by_its_fingerprint(run):
    run("refine", WINE, "--classes", 1, 2, "-o", "h.json")
    assert run("verify", shutil.copy(WINE, "copy.h5"), "h.json").json["bound_from"] == "result"
    assert run("verify", "h.json").code == 0


def test_a_commands_own_options_win(run):
    run("refine", WINE, "--classes", 1, 2, "-o", "h.json")
    assert run("refine", WINE, "--classes", 1, 3, "--init", "h.json").json["labels"]["positive"] == 3
    assert run("verify", WINE, "h.json", "--classes", 2, 1).code == 0
    assert run("verify", WINE, "h.json", "--classes", 2, 3).code == 1


def test_changed_data_fails_even_where_the_hyperplane_stays_optimal(run):
    shutil.copy(BLOBS, "data.csv")
    run("refine", "data.csv", "-o", "h.json")
    Path("data.csv").write_text(BLOBS.read_text() + "20,20,1\n")
    outcome = run("verify", "h.json")
    assert (outcome.code, outcome.json["optimal"]) == (1, True)
    assert "changed" in outcome.err


@pytest.mark.parametrize(
    ("fields", "data"),
    [
        ({}, {"shape": [41, 2]}),
        ({}, {"feature_names": ["x2", "x1"]}),
        ({"margin": 99}, {"shape": None}),
        ({"margin": 99}, {"found_in": "elsewhere"}),
        ({"labels": {"negative": "cat", "positive": "dog"}}, {}),
    ],
)
def test_a_result_cannot_talk_its_way_out_of_its_own_file(run, fields, data):
    result = run("refine", BLOBS).json
    outcome = run("verify", stdin=json.dumps(result | fields | {"data": result["data"] | data}))
    assert (outcome.code, len(outcome.json["faults"])) == (1, 1)


@pytest.mark.parametrize("fields", [{"margin": 5}, {"upper_bound": 1e-9}, {"gap": 0}, {"w": [1, 1, 1, 1], "b": 0}])
def test_false_figures_fail_beside_a_true_witness(run, fields):
    doctored = json.dumps(run("refine", IRIS).json | fields)
    assert run("verify", "--expect", "not-separable", stdin=doctored).code == 1


def test_a_start_is_repaired_after_rows_were_added(run):
    run("refine", BLOBS, "-o", "h.json")
    Path("more.csv").write_text(BLOBS.read_text() + "2.5,5,1\n")
    outcome = run("refine", "more.csv", "--init", "h.json", "--quiet")
    assert "repaired" in outcome.err
    assert outcome.json["w"] == pytest.approx(run("refine", "more.csv").json["w"])


def test_held_out_columns_are_matched_by_name(run):
    Path("train.csv").write_text("a,b,label\n0,0,0\n2,0,1\n")
    Path("test.csv").write_text("b,a,label\n5,0,0\n-5,3,1\n")
    run("refine", "train.csv", "-o", "h.json")
    assert run("verify", "test.csv", "h.json", "--expect", "separating").code == 0
    Path("test.csv").write_text("b,c,label\n0,0,0\n2,0,1\n")
    assert run("verify", "test.csv", "h.json").refused("columns a, b", "b, c")
    Path("test.csv").write_text("p,q,label\n0,0,ham\n2,0,spam\n")
    notes = run("verify", "test.csv", "h.json", "--quiet").err
    assert "by position" in notes
    assert "('ham', 'spam')" in notes


def test_an_overlap_is_checked_again_and_passed_on(run):
    first = run("feasible", IRIS)
    second = run("refine", IRIS, "--init", "-", stdin=first.out)
    assert (first.code, second.code, second.json["iterations"]) == (1, 1, 0)
    assert second.json["support"]["rows"] == first.json["support"]["rows"]
    assert sum(second.json["support"]["multipliers"]) == pytest.approx(2)
    assert run("verify", stdin=second.out).code == 1


def test_a_forged_overlap_is_not_passed_on(run):
    forged = run("refine", BLOBS).json | {"status": "not_separable", "w": None, "b": None}
    outcome = run("refine", BLOBS, "--init", "-", stdin=json.dumps(forged))
    assert (outcome.code, outcome.json["status"]) == (0, "optimal")
    assert "does not hold" in outcome.err


def test_an_overlap_names_its_rows(run):
    assert "different labels: 3 and 4." in run("refine", CASES / "conflicting-duplicates.csv").err
    summary = run("refine", CASES / "touching-hulls.csv").err
    assert "counting from 0: 7 (1)." in summary
    assert "rounding" in summary


def test_progress_and_trace(run):
    outcome = run("refine", DIGITS, "--trace", "trace.jsonl", "-o", "h.json")
    steps = [json.loads(line) for line in Path("trace.jsonl").read_text().splitlines()]
    assert outcome.out == ""
    assert list(steps[0]) == ["iteration", "margin", "upper_bound", "active", "alpha", "seconds"]
    assert [step["iteration"] for step in steps] == list(
        range(1, json.loads(Path("h.json").read_text())["iterations"] + 1)
    )
    assert (steps[0]["margin"], steps[-1]["margin"]) == (None, pytest.approx(DIGITS_MARGIN))
    assert len(outcome.err.splitlines()) == len(steps) + 3
    assert "\x1b" not in outcome.err
    assert run("refine", DIGITS, "--quiet").err == ""


def test_a_terminal_gets_the_live_display(run, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(type(sys.stderr), "isatty", lambda _: True, raising=False)
    outcome = run("refine", BLOBS)
    assert "\x1b[" in outcome.err
    assert "upper bound" in outcome.err
    assert outcome.json["status"] == "optimal"


def test_labels_stay_text(run):
    Path("data.csv").write_text("x,label\n0,[bold]a\n1,\x1b[31mb\n")
    outcome = run("refine", "data.csv")
    assert "[bold]a" in outcome.err
    assert "\x1b" not in outcome.err
    assert outcome.json["labels"] == {"negative": "\x1b[31mb", "positive": "[bold]a"}


def test_a_time_limit_exits_3_and_resumes(run):
    assert run("refine", DIGITS, "--time-limit", 0, "-o", "h.json").code == 3
    assert run("verify", "h.json").code == 1
    assert run("refine", DIGITS, "--init", "h.json", "-o", "h.json").code == 0
    assert run("verify", "h.json").code == 0


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_ctrl_c_writes_the_best_so_far(run, number):
    command = [sys.executable, "-m", "hyperrefine", "refine", DIGITS, "--method", "paper", "--solver", "clarabel"]
    with subprocess.Popen(
        [*command, "-o", "h.json"],
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it ignored
    ) as process:
        next(line for line in process.stderr if line.split()[0] == "10")
        process.send_signal(number)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert run("verify", "h.json", "--expect", "separating").code == 0
    assert run("refine", DIGITS, "--init", "h.json").json["margin"] == pytest.approx(DIGITS_MARGIN)


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        ("refine absent.csv", "cannot read absent.csv"),
        ("refine data.csv/x", "cannot read"),
        ("refine data.csv --init old.txt", "not valid JSON"),
        ("refine data.csv --init wide.json", "3 weights"),
        ("refine data.csv --classes 0 5", "no row has the label"),
        ("refine data.csv --solver osqp", "--method paper"),
        ("refine data.csv --tol 2", "tolerance"),
        ("refine data.csv --encoding nonsense", "encoding"),
        ("refine - --init -", "only one input"),
        ("verify wide.json", "does not record a data file"),
        ("verify data.csv", "standard input is empty"),
    ],
)
def test_bad_input_harms_no_file(run, arguments, word):
    shutil.copy(BLOBS, "data.csv")
    Path("wide.json").write_text('{"w": [1, 2, 3], "b": 0}')
    for name in ("old.txt", "out.json", "trace.jsonl"):
        Path(name).write_text("precious")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    trace = ["--trace", "trace.jsonl"] if arguments.startswith("refine") else []
    assert run(*arguments.split(), "-o", "out.json", *trace).refused(word)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(
    "options", ["-o absent/h.json", "-o .", "-o data.csv", "-o link.csv", "--trace data.csv", "-o h --trace h"]
)
def test_an_output_that_cannot_be_written_is_refused_before_any_work(run, options):
    shutil.copy(BLOBS, "data.csv")
    Path("link.csv").symlink_to("data.csv")
    outcome = run("refine", "data.csv", *options.split())
    assert outcome.refused("cannot write")
    assert "Read" not in outcome.err
    assert Path("data.csv").read_bytes() == BLOBS.read_bytes()


def test_verify_does_not_write_over_what_it_checks(run):
    run("refine", shutil.copy(BLOBS, "data.csv"), "-o", "h.json")
    assert run("verify", "h.json", "-o", "h.json").refused("cannot write")
    assert run("verify", "h.json", "-o", "data.csv").refused("cannot write")


@pytest.mark.skipif(sys.platform == "win32", reason="needs /dev/stdout")
def test_files_behind_redirections_are_not_replaced(tmp_path):
    data, log = Path(shutil.copy(BLOBS, tmp_path)), tmp_path / "log.txt"
    log.write_text("earlier\n")
    command = [sys.executable, "-m", "hyperrefine", "refine", "-", "-q", "-o"]
    for output, code in ((data, 2), ("/dev/stdout", 0)):
        with data.open() as stdin, log.open("a") as stdout:
            assert subprocess.run([*command, output], stdin=stdin, stdout=stdout, check=False).returncode == code
    assert data.read_bytes() == BLOBS.read_bytes()
    assert log.read_text().startswith("earlier\n{")


def test_a_bug_does_not_exit_as_not_separable(run, monkeypatch):
    monkeypatch.setattr("hyperrefine.refine", None)
    assert run("refine", BLOBS).code == 70
