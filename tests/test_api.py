import numpy as np
import pytest

import hyperrefine
from hyperrefine import InputError
from tests.conftest import DIGITS_MARGIN, EIGHT_B, EIGHT_MARGIN, EIGHT_W, EIGHT_X, EIGHT_Y


@pytest.mark.parametrize("with_start", [False, True])
def test_an_mnist_pair(digits, with_start):
    X, y = digits
    result = hyperrefine.refine(X, y, init=hyperrefine.feasible(X, y) if with_start else None)
    assert result.status == "optimal"
    assert result.margin == pytest.approx(DIGITS_MARGIN, rel=1e-9)
    assert (y * (X @ result.w + result.b)).min() == pytest.approx(1, abs=1e-10)
    assert result.iterations < 12


def test_the_papers_method_retraces_its_table(digits):
    steps, start = [], hyperrefine.feasible(*digits, solver="clarabel")
    result = hyperrefine.refine(*digits, init=start, method="paper", callback=steps.append)
    assert result.margin == pytest.approx(DIGITS_MARGIN, rel=1e-9)
    assert result.iterations == pytest.approx(133, rel=0.02)
    assert np.mean([step.active for step in steps]) == pytest.approx(51.4, rel=0.02)


@pytest.mark.parametrize(
    ("init", "repair"),
    [
        (([1e300, 0], -2e300), None),
        ({"w": [[1e-300, 0]], "b": [-2e-300]}, None),
        (([1, 0], 1e30), "moving its intercept"),
        (([-1, 0], 2), "reversing"),
        (([0, 1], 0), "searching"),
        (([0, 0], 1), "w = 0"),
    ],
)
@pytest.mark.parametrize("method", ["block", "paper"])
def test_any_start_leads_to_the_optimum(init, repair, method):
    result = hyperrefine.refine(EIGHT_X, EIGHT_Y, init=init, method=method)
    assert [*result.w, result.b] == pytest.approx([*EIGHT_W, EIGHT_B], rel=1e-12)
    assert [repair in note for note in result.notes] == ([True] if repair else [])


def test_a_result_warm_starts_data_with_more_rows(digits):
    X, y = digits
    result = hyperrefine.refine(X, y, init=hyperrefine.refine(X[:1800], y[:1800]))
    assert result.margin == pytest.approx(DIGITS_MARGIN, rel=1e-9)
    assert result.iterations < hyperrefine.refine(X, y).iterations


@pytest.mark.parametrize("method", ["block", "paper"])
@pytest.mark.parametrize("stop_at", [1, 4])
def test_a_stopped_solve_is_honest_and_resumes(digits, method, stop_at):
    stopped = hyperrefine.refine(*digits, method=method, callback=lambda step: step.iteration == stop_at)
    assert (stopped.status, stopped.iterations) == ("undecided" if stop_at == 1 else "approximate", stop_at)
    assert (stopped.margin or 0) < DIGITS_MARGIN < stopped.upper_bound
    assert hyperrefine.refine(*digits, init=stopped).margin == pytest.approx(DIGITS_MARGIN, rel=1e-9)


def test_no_time_keeps_the_start(digits):
    start = hyperrefine.feasible(*digits)
    result = hyperrefine.refine(*digits, init=start, time_limit=0)
    assert (result.status, result.solver["stopped"]) == ("approximate", "the time limit")
    assert result.margin >= start.margin * (1 - 1e-12)


def test_ctrl_c_still_stops_the_program_and_carries_the_result(digits):
    def press(step):
        if step.margin:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt) as stop:
        hyperrefine.refine(*digits, callback=press)
    assert hyperrefine.verify(*digits, stop.value.result, expect="separating")


def test_a_loose_tolerance_stops_sooner(digits):
    result = hyperrefine.refine(*digits, tol=0.5)
    assert result.status == "optimal"
    assert 1e-9 < result.gap <= 0.5
    assert not hyperrefine.verify(*digits, result)
    assert hyperrefine.verify(*digits, result, tol=0.5)


@pytest.mark.parametrize("solver", ["clarabel", "osqp"])
def test_solve_direct_finishes_what_a_general_solver_leaves(solver):
    X = EIGHT_X * [1e-5, 1e4]
    raw = hyperrefine.solve_direct(X, EIGHT_Y, solver=solver, raw=True, tol=1e-13)
    finished = hyperrefine.solve_direct(X, EIGHT_Y, solver=solver, tol=1e-13)
    assert raw.status in ("approximate", "undecided")
    assert not hyperrefine.verify(X, EIGHT_Y, raw).faults
    assert (finished.status, finished.solver["finished"]) == ("optimal", True)
    assert finished.solver["raw"]["status"] == raw.status
    assert finished.margin == pytest.approx(15 / 8 * 1e-5, rel=1e-12, abs=0)


def test_a_general_solvers_word_is_not_a_verdict():
    X, y = [[0, 0], [8, 4], [2, -5], [1, 6], [4, 2 + 1e-11]], [0, 0, 0, 1, 1]
    assert hyperrefine.feasible(X, y, solver="clarabel").status == "separating"
    assert hyperrefine.solve_direct(X, y, solver="osqp", raw=True).status == "undecided"


@pytest.mark.parametrize(
    ("y", "labels"),
    [
        ([9] * 4 + [10] * 4, (9, 10)),
        (["9"] * 4 + ["10"] * 4, ("9", "10")),
        ([-1.0] * 4 + [1.0] * 4, (-1, 1)),
        ([False] * 4 + [True] * 4, (False, True)),
        (np.array([b"cat"] * 4 + [b"dog"] * 4), ("cat", "dog")),
        (EIGHT_Y[:, None], (0, 1)),
        (np.eye(2)[EIGHT_Y], (0, 1)),
    ],
)
def test_labels_keep_their_kind_and_the_greater_is_positive(y, labels):
    result = hyperrefine.refine(EIGHT_X.tolist(), y)
    assert [(label, type(label)) for label in result.labels] == [(label, type(label)) for label in labels]
    assert result.w == pytest.approx(EIGHT_W)


def test_support_rows_count_the_rows_of_other_classes():
    X, y = np.vstack([[[3, 0]] * 2, EIGHT_X]), [7, 7, *EIGHT_Y]
    result = hyperrefine.refine(X, y, classes=(1, 0))
    assert result.margin == pytest.approx(EIGHT_MARGIN)
    assert -result.w == pytest.approx(EIGHT_W)
    assert result.support.rows.tolist() == (hyperrefine.refine(EIGHT_X, EIGHT_Y).support.rows + 2).tolist()
    assert hyperrefine.verify(X, y, result)


@pytest.mark.parametrize("layout", [np.asfortranarray, lambda X: np.repeat(X, 2, axis=1)[:, ::2]])
def test_any_memory_layout_and_the_input_is_never_written(layout):
    X = layout(EIGHT_X + 1e7)
    X.flags.writeable = False
    assert hyperrefine.refine(X, EIGHT_Y).w == pytest.approx(EIGHT_W)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": EIGHT_X[:, 0]}, "shape"),
        ({"X": EIGHT_X[:7]}, "7 rows of features but 8 labels"),
        ({"X": np.where(EIGHT_X == 4, np.nan, EIGHT_X)}, "row 1, feature 1 .* nan"),
        ({"X": np.where(EIGHT_X == 7, -np.inf, EIGHT_X).astype("float32")}, "row 6, feature 0 .* -inf"),
        ({"X": np.ma.masked_equal(EIGHT_X, 4)}, "masked"),
        ({"X": EIGHT_X * 1e-320}, "rescale"),
        ({"X": EIGHT_X * 1j}, "real numbers"),
        ({"X": [[1, 2], [3]]}, "one length"),
        ({"y": [0] * 8}, "only one class"),
        ({"y": range(8)}, "classes="),
        ({"y": [0] * 7 + [np.nan]}, "row 7"),
        ({"y": ["a"] * 7 + [None]}, "row 7"),
        ({"y": ["a"] * 7 + [np.nan]}, "row 7"),
        ({"y": np.ma.masked_equal(EIGHT_Y, 1)}, "masked"),
        ({"classes": (0, 2)}, "no row has the label 2"),
        ({"classes": (1, 1)}, "must differ"),
        ({"init": ([1, 2, 3], 0)}, "3 weights but the data has 2"),
        ({"init": {"w": [1, 2]}}, 'no "b"'),
        ({"method": "fast"}, "block, paper"),
        ({"solver": "osqp"}, "method='paper'"),
        ({"tol": float("nan")}, "tolerance"),
        ({"time_limit": -1}, "time limit"),
    ],
)
def test_bad_input_says_what_is_wrong(changes, message):
    with pytest.raises(InputError, match=message):
        hyperrefine.refine(**{"X": EIGHT_X, "y": EIGHT_Y} | changes)
