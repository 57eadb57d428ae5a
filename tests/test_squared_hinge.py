"""The squared hinge, everywhere that C applies."""

import json
from dataclasses import replace
from pathlib import Path

import cvxpy
import numpy as np
import pytest
from scipy import sparse

import hyperrefine
from tests.conftest import SAMPLES

IRIS = SAMPLES / "iris_overlap.csv"
LOSS = ("--loss", "squared-hinge")
# Two rows at ±1 have the objective ½w² + 2C(1 − w)², which is least at w = 4C / (1 + 4C).
TWO_X, TWO_Y = np.array([[-1.0], [1.0]]), np.array([0, 1])


def generated(seed):
    """Rows, labels, and the keywords of a problem with every option drawn at random."""
    rng = np.random.default_rng(seed)
    count, width = rng.integers(4, 120), rng.integers(1, 40)
    X = rng.normal(size=(count, width)) * 10 ** rng.uniform(-1, 1, width) * (rng.random((count, width)) < 0.6)
    y = X[:, 0] + rng.normal(size=count) > rng.uniform(0, 2)
    y[:2] = False, True
    keywords = {
        "C": 10 ** rng.uniform(-3, 2),
        "loss": "squared_hinge",
        "intercept": rng.random() < 0.7,
        "standardize": rng.random() < 0.3,
        "class_weight": {True: 3.0} if rng.random() < 0.3 else None,
        "sample_weight": rng.uniform(0.1, 3, count) if rng.random() < 0.5 else None,
    }
    return X, y, keywords


def by_cvxpy(X, y, C, loss, intercept, standardize, class_weight, sample_weight):
    """The least objective and its w, from a model that shares no code with the library's."""
    weights = np.ones(len(y)) if sample_weight is None else sample_weight
    scale = np.ones(X.shape[1])
    if standardize:
        scale = np.sqrt(np.average((X - np.average(X, 0, weights)) ** 2, 0, weights))
    costs = C * weights * np.where(y, class_weight[True] if class_weight else 1.0, 1.0)
    w, b = cvxpy.Variable(X.shape[1]), cvxpy.Variable() if intercept else 0.0
    shortfalls = cvxpy.pos(1 - cvxpy.multiply(2.0 * y - 1, X @ w + b))
    size = cvxpy.sum_squares(cvxpy.multiply(np.where(scale > 0, scale, 1.0), w))
    problem = cvxpy.Problem(cvxpy.Minimize(size / 2 + costs @ cvxpy.square(shortfalls)))
    return problem.solve("CLARABEL", tol_gap_abs=1e-11, tol_gap_rel=1e-11), w.value


@pytest.mark.parametrize("seed", range(16))
def test_the_optimum_is_cvxpys(seed, either_core):
    X, y, keywords = generated(seed)
    objective, w = by_cvxpy(X, y, **keywords)
    for rows in (X, sparse.csr_array(X)):
        result = hyperrefine.refine(rows, y, **keywords)
        assert result.status == "optimal"
        assert result.objective == pytest.approx(objective, rel=1e-7)
        assert result.dual_objective <= objective * (1 + 1e-7)
        assert result.w == pytest.approx(w, abs=1e-3 * np.abs(w).max())
    assert hyperrefine.verify(X, y, result, sample_weight=keywords["sample_weight"], exact=True)


@pytest.mark.parametrize("C", [1e-6, 1, 1e6])
def test_two_rows_have_the_optimum_worked_by_hand(C):
    result = hyperrefine.refine(TWO_X, TWO_Y, C=C, loss="squared_hinge")
    assert [result.w[0], result.objective] == pytest.approx([4 * C / (1 + 4 * C), 2 * C / (1 + 4 * C)], rel=1e-8)
    assert not result.at_bound.any()


@pytest.mark.parametrize("exact", [False, True])
def test_verify_refuses_a_moved_hyperplane_and_the_other_loss(exact):
    X, y, _ = generated(0)
    result = hyperrefine.refine(X, y, C=1, loss="squared_hinge")
    assert hyperrefine.verify(X, y, result, exact=exact)
    assert not hyperrefine.verify(X, y, replace(result, w=1.001 * result.w), exact=exact)
    assert not hyperrefine.verify(X, y, result, loss="hinge", exact=exact)


@pytest.mark.parametrize("solver", ["clarabel", "osqp"])
def test_a_general_solver_is_given_the_same_problem(run, solver):
    native = run("refine", IRIS, "-C", 1, *LOSS).json
    direct = run("solve-direct", IRIS, "-C", 1, *LOSS, "--solver", solver, "--raw").json
    assert (direct["loss"], direct["objective"]) == ("squared_hinge", pytest.approx(native["objective"], rel=1e-5))


def test_a_stored_result_keeps_its_loss(run):
    assert run("refine", IRIS, "-C", 1, *LOSS, "-o", "model.json").code == 0
    assert json.loads(Path("model.json").read_text())["loss"] == "squared_hinge"
    assert run("verify", "model.json", "--exact").code == 0
    assert run("verify", "model.json", "--loss", "hinge").code == 1
    again = run("refine", IRIS, "--init", "model.json", "-C", 2).json
    assert again["objective"] == pytest.approx(run("refine", IRIS, "-C", 2, *LOSS).json["objective"])
    assert run("refine", IRIS, *LOSS).refused("hard margin", "-C")


@pytest.mark.parametrize("command", [("tune", IRIS, "--grid", "0.1,1"), ("pairs", SAMPLES / "wine.h5", "-C", 1)])
def test_tune_and_pairs_take_it(run, command):
    outcome = run(*command, *LOSS)
    assert {result["loss"] for result in outcome.json.get("pairs", [outcome.json])} == {"squared_hinge"}
    assert run("verify", "--exact", stdin=outcome.out).code == 0
