"""The library keeps to the caller's limits, and leaves the caller's process as it found it."""

import pickle
import signal
import subprocess
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_info, threadpool_limits

import hyperrefine
from hyperrefine.errors import OptionError
from hyperrefine.estimator import MaxMarginClassifier, NotSeparableError
from hyperrefine.model.problem import Problem
from hyperrefine.numerics import threads
from tests.conftest import EIGHT_X, EIGHT_Y, SAMPLES

Y = np.arange(120) % 4
X = np.random.default_rng(0).normal(size=(120, 4)) + 2 * np.eye(4)[Y]
MODEL = hyperrefine.pairs(X, Y, C=1)
CALLS = {
    "refine": lambda **keywords: hyperrefine.refine(X, Y > 1, C=1, **keywords),
    "tune": lambda **keywords: hyperrefine.tune(X, Y > 1, grid=[1], **keywords),
    "pairs": lambda **keywords: hyperrefine.pairs(X, Y, C=1, **keywords),
    "verify": lambda **keywords: hyperrefine.verify(X, Y, MODEL, **keywords),
    "estimator": lambda **keywords: MaxMarginClassifier(1, **keywords).fit(X, Y),
}
two_cores = pytest.mark.skipif(threads.cores() < 2, reason="needs two cores")


def blas_threads():
    """CVXPY loads a BLAS that was built without threads."""
    threaded = [library for library in threadpool_info() if library.get("threading_layer") != "disabled"]
    return {library["num_threads"] for library in threaded if library["user_api"] == "blas"}


@pytest.fixture
def seen(monkeypatch):
    """For each problem that is posed: whether more threads than the caller's could work on it, and BLAS's limits."""
    seen, posed = set(), Problem.posed

    def spy(*arguments):
        is_parallel = threads.allowed() > 1 or threading.current_thread() is not threading.main_thread()
        seen.add((is_parallel, *blas_threads()))
        return posed(*arguments)

    monkeypatch.setattr(Problem, "posed", spy)
    return seen


@two_cores
@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("limit", "n_jobs", "is_parallel"), [(2, 1, False), (1, None, False), (2, None, True)])
def test_the_limit_on_threads_holds(seen, call, limit, n_jobs, is_parallel):
    with threadpool_limits(limit):
        CALLS[call](n_jobs=n_jobs)
        assert blas_threads() == {limit}
    assert seen == {(is_parallel, 1)}


@pytest.mark.parametrize("command", ["feasible", "refine", "solve-direct", "tune", "pairs", "verify"])
def test_the_commands_take_jobs(run, seen, command):
    result = run("refine", SAMPLES / "blobs.csv", "--jobs", 1).out
    assert run(command, SAMPLES / "blobs.csv", "--jobs", 1, stdin=result).code == 0
    assert seen == {(False, 1)}
    assert run(command, SAMPLES / "blobs.csv", "--jobs", 0).refused("jobs")


@two_cores
def test_a_blas_that_is_loaded_during_a_solve_is_limited_too():
    program = """
import hyperrefine, threadpoolctl
def show(step):
    print(*(library["num_threads"] for library in threadpoolctl.threadpool_info() if library["user_api"] == "blas"))
hyperrefine.refine([[0, 0], [1, 4], [4, 1], [6, 5]], [0, 0, 1, 1], method="paper", callback=show, n_jobs=1)
"""
    printed = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert set(printed.split()) == {"1"}


@two_cores
def test_a_blas_without_threads_is_not_taken_for_the_callers_limit():
    program = """
import cvxpy, threadpoolctl
from hyperrefine.numerics import threads
cvxpy.Problem(cvxpy.Minimize(cvxpy.Variable(nonneg=True))).solve(solver="CLARABEL")
with threadpoolctl.threadpool_limits(2), threads.limited():
    print(threads.allowed())
"""
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout == "2\n"


@two_cores
def test_overlapping_solves_restore_the_callers_limit():
    first_began, second_began = threading.Event(), threading.Event()
    with threadpool_limits(2), ThreadPoolExecutor(1) as pool:
        first = pool.submit(CALLS["refine"], callback=lambda _: first_began.set() or not second_began.wait(60))
        assert first_began.wait(60)
        assert CALLS["refine"](callback=lambda _: second_began.set() or not first.result())
        assert blas_threads() == {2}


@pytest.mark.parametrize("solver", ["clarabel", "osqp"])
def test_general_solvers_in_threads_leave_the_process_alone(solver):
    def state(*_):
        return sys.stdout, list(warnings.filters), signal.getsignal(signal.SIGINT)

    def solve(_):
        return hyperrefine.solve_direct(X, Y > 1, C=1, solver=solver, callback=lambda _: during.append(state()))

    during = []
    solve(None)  # importing a solver may add filters of its own
    before, during = state(), []
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(solve, range(8)))
    assert during
    assert all(seen == before for seen in [*during, state()])


def test_exceptions_can_be_pickled():
    result = hyperrefine.feasible(X, Y > 1)
    errors = OptionError("give", flag="-C", keyword="C="), hyperrefine.Interrupted(result), NotSeparableError(result)
    option, interrupted, overlap = copies = pickle.loads(pickle.dumps(errors))
    assert [(type(copy), str(copy)) for copy in copies] == [(type(error), str(error)) for error in errors]
    assert option.for_command_line == "give -C"
    assert interrupted.result.status == overlap.result.status == "not_separable"


def test_bad_input_comes_back_from_another_process():
    with pytest.raises(OptionError, match="hard margin"):
        cross_val_score(MaxMarginClassifier(class_weight={0: 2}), X, Y > 1, cv=2, n_jobs=2, error_score="raise")


def test_a_result_is_true_only_if_it_separates_or_is_optimal():
    assert [str(status) for status in hyperrefine.Status if hyperrefine.Result(status)] == ["separating", "optimal"]
    assert hyperrefine.feasible(EIGHT_X, EIGHT_Y)
    assert not hyperrefine.feasible(X, Y > 1)
    assert MODEL
    assert not hyperrefine.pairs(X, Y)
    assert not hyperrefine.pairs(X, Y, C=1, time_limit=0)
