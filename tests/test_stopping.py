"""A run that is stopped loses no work, and claims nothing that it has not proved."""

import json
import os
import signal
import sys
import threading
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hyperrefine
from hyperrefine.cli import outputs
from hyperrefine.numerics.stopping import stopping_when
from tests.conftest import SAMPLES
from tests.test_soft_margin import noisy

Y = np.arange(150) % 5
X = np.random.default_rng(0).normal(size=(150, 5)) + 9 * np.eye(5)[np.minimum(Y, 3)]  # 3 and 4 overlap
WHOLE = hyperrefine.pairs(X, Y)
NOISY = noisy(0, n=150, d=8)[:2]


def read(name):
    return json.loads(Path(name).read_text())


@pytest.fixture
def data(run):
    np.savez("data.npz", X=X, y=Y)
    return "data.npz"


@pytest.mark.parametrize("problem", [[], ["-C", 1, "--standardize", "--class-weight", "2=3"], ["--one-vs-rest"]])
def test_a_complete_model_survives_a_stopped_run(run, data, problem):
    code = run("pairs", data, *problem, "-o", "p.json").code
    before = read("p.json")
    assert run("pairs", data, "--init", "p.json", "-o", "p.json", "--time-limit", 0).code == code
    assert read("p.json") == before
    assert run("pairs", data, "--init", "p.json", "--time-limit", 0).json == before


@pytest.mark.parametrize("change", [["-C", 1], ["--one-vs-rest"], ["--among", "4,3,2,1,0", "-C", 1]])
def test_a_stopped_run_of_another_problem_leaves_its_start_alone(run, data, change):
    run("pairs", data, "-o", "p.json")
    before = read("p.json")
    outcome = run("pairs", data, "--init", "p.json", "-o", "p.json", "--time-limit", 0, *change)
    assert (outcome.code, read("p.json")) == (3, before)
    assert "p.json.partial" in outcome.err
    assert run("predict", data, "p.json.partial").refused("finish it")
    run("pairs", data, "--init", "p.json.partial", "-o", "p.json")
    assert run("verify", "p.json", "--expect", "decided").code == 0
    assert not Path("p.json.partial").exists()


@pytest.mark.parametrize("start", ["p.json", "p.json.partial"])
@pytest.mark.parametrize("fewer", [["--among", "1,2,3"], ["--classes", 1, 2], ["--among", "1,2,3", "--one-vs-rest"]])
def test_fewer_classes_never_erase_the_results_of_the_others(run, data, start, fewer):
    run("pairs", data, "-C", 1, "-o", start)
    before = read(start)
    assert run("pairs", data, *fewer, "--init", start, "-o", "p.json").refused(start, "results for 0, ", "-o")
    assert run("pairs", data, *fewer, "--init", start, "-o", "fewer.json").code == 0
    assert read(start) == before
    assert run("pairs", data, "--among", "0,1,2,3", "--init", "fewer.json", "-o", "fewer.json").code == 0


@pytest.mark.parametrize("problem", [[], ["-C", 1]])
def test_refine_keeps_an_optimum_that_it_is_stopped_on(run, problem):
    arguments = ["refine", SAMPLES / "mnist_test_4_6.npz", "-o", "h.json"]
    run(*arguments, *problem)
    run(*arguments, "--init", "h.json", "--time-limit", 0)
    assert run("verify", "h.json").code == 0


def test_a_stopped_refine_of_another_problem_replaces_its_start(run):
    np.savez("data.npz", X=NOISY[0], y=NOISY[1])
    run("refine", "data.npz", "-C", 0.01, "-o", "h.json")
    assert run("refine", "data.npz", "-C", 100, "--init", "h.json", "-o", "h.json", "--time-limit", 0).code == 3
    assert read("h.json")["C"] == 100


def test_missing_results_come_first_and_the_others_are_carried_over():
    init, seen = replace(WHOLE, pairs=WHOLE.pairs[:7]), []
    model = hyperrefine.pairs(X, Y, init=init, n_jobs=1, callback=lambda r, done, _: seen.append(r.labels) or done == 3)
    assert seen == WHOLE.wanted[7:]
    assert hyperrefine.verify(X, Y, model, expect="decided")


def test_a_carried_result_keeps_its_status_only_where_the_data_confirms_it():
    model = hyperrefine.pairs(np.where((Y == 0)[:, None], X * 1.1, X), Y, init=WHOLE, time_limit=0)
    assert [result.status for result in model.pairs] == [None] * 4 + [result.status for result in WHOLE.pairs[4:]]
    assert np.array_equal(model.pairs[0].w, WHOLE.pairs[0].w)
    assert not model.complete


def test_a_killed_run_of_pairs_resumes_from_its_checkpoint(run, data, monkeypatch):
    write = outputs.write_atomically

    def write_then_die(path, text):
        write(path, text)
        if len(json.loads(text)["pairs"]) == 4:
            sys.exit(137)

    with monkeypatch.context() as patch:
        patch.setattr(outputs, "CHECKPOINT_SECONDS", 0)
        patch.setattr(outputs, "CHECKPOINT_SHARE", np.inf)
        patch.setattr(outputs, "write_atomically", write_then_die)
        assert run("pairs", data, "-C", 1, "-o", "p.json").code == 137
    assert [result["status"] for result in read("p.json.partial")["pairs"]] == ["optimal"] * 4
    assert run("pairs", data, "--init", "p.json.partial", "-o", "p.json").code == 0
    assert (read("p.json")["C"], run("verify", "p.json").code, Path("p.json.partial").exists()) == (1, 0, False)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_in_pairs_keeps_the_finished_results_and_the_start(ctrl_c, n_jobs):
    init = replace(WHOLE, pairs=WHOLE.pairs[:3])
    with pytest.raises(hyperrefine.Interrupted) as stop:
        hyperrefine.pairs(X, Y, init=init, n_jobs=n_jobs, callback=lambda _, done, __: done == 2 and ctrl_c())
    assert len(stop.value.result.finished) >= 5
    assert all(hyperrefine.verify(X, Y, result, expect="decided") for result in stop.value.result.pairs)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_in_tune_gives_the_table_so_far(ctrl_c, n_jobs):
    once = iter([ctrl_c])
    with pytest.raises(hyperrefine.Interrupted) as stop:
        hyperrefine.tune(*NOISY, n_jobs=n_jobs, callback=lambda done, _: done >= 3 and next(once, bool)())
    result = stop.value.result
    assert (result.status, result.support, len(result.w)) == (None, None, 8)
    assert max(result.solver["tuning"]["table"], key=lambda row: row["score"])["C"] == result.C


def test_sigterm_in_tune_writes_a_start(run, ctrl_c, monkeypatch):
    np.savez("data.npz", X=NOISY[0], y=NOISY[1])
    tune, handler = hyperrefine.tune, signal.getsignal(signal.SIGTERM)

    def terminated(*arguments, **keywords):
        keywords["callback"] = lambda done, _: done == 3 and os.kill(os.getpid(), signal.SIGTERM)
        return tune(*arguments, **keywords)

    monkeypatch.setattr(hyperrefine, "tune", terminated)
    assert run("tune", "data.npz", "--jobs", 1, "-o", "h.json").code == 130
    assert signal.getsignal(signal.SIGTERM) == handler
    assert run("refine", "data.npz", "--init", "h.json").json["C"] == read("h.json")["C"]


def test_ctrl_c_while_the_result_is_saved_does_not_lose_it(run, ctrl_c, monkeypatch):
    dumps = outputs.dumps
    monkeypatch.setattr(outputs, "dumps", lambda model: ctrl_c() or dumps(model))
    assert run("refine", SAMPLES / "blobs.csv", "-o", "h.json").code == 0
    assert read("h.json")["status"] == "optimal"


def test_a_solve_stops_on_its_callers_condition(digits):
    with stopping_when(lambda: True):
        assert "stopped" in hyperrefine.refine(*digits).solver
    assert hyperrefine.refine(*digits).status == "optimal"


@pytest.mark.parametrize("solver", ["clarabel", "osqp"])
def test_solve_direct_calls_its_callback(solver):
    steps = []
    result = hyperrefine.solve_direct(*NOISY, C=1, solver=solver, raw=True, callback=steps.append)
    assert steps[-1].iteration == result.iterations
    assert steps[-1].objective == pytest.approx(result.objective, rel=1e-6)


def test_the_callback_stops_clarabel():
    result = hyperrefine.solve_direct(*NOISY, C=1, callback=lambda step: step.iteration == 3)
    assert (result.status, result.iterations, result.solver["stopped"]) == ("approximate", 3, "the callback")
    assert not hyperrefine.verify(*NOISY, result).faults


def test_ctrl_c_leaves_no_general_solver_running(ctrl_c):
    with pytest.raises(hyperrefine.Interrupted):
        hyperrefine.solve_direct(*NOISY, C=1, callback=lambda _: ctrl_c())
    assert "general solver" not in [thread.name for thread in threading.enumerate()]
