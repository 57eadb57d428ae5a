"""All classes in one problem."""

import json
import pickle
import tracemalloc
from dataclasses import replace
from fractions import Fraction

import cvxpy
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_digits, load_iris
from sklearn.linear_model import LogisticRegression

import hyperrefine
from hyperrefine import InputError, feasible, refine, verify
from hyperrefine.margins.joint.balance import ClassBalance
from hyperrefine.margins.joint.comparisons import Comparisons
from hyperrefine.model.result import JointSupport
from tests import generated_joint
from tests.conftest import EIGHT_B, EIGHT_MARGIN, EIGHT_W, EIGHT_X, EIGHT_Y, SAMPLES
from tests.generated import fractions

WINE = SAMPLES / "wine.h5"
SEEDS = st.integers(0, 2**32)


def blobs(seed=0, classes=4, rows=60, width=5, distance=5.0):
    rng = np.random.default_rng(seed)
    y = np.arange(rows) % classes
    return rng.standard_normal((rows, width)) + distance * rng.standard_normal((classes, width))[y], y


def by_clarabel(X, y, keywords):
    """The least objective and its W, which is None if the classes overlap."""
    K, weights = y.max() + 1, keywords.get("sample_weight")
    scale = np.ones(X.shape[1])
    if keywords["standardize"]:
        scale = np.sqrt(np.average((X - np.average(X, 0, weights)) ** 2, 0, weights))
    W, b = cvxpy.Variable((K, X.shape[1])), cvxpy.Variable(K) * keywords["intercept"]
    scores = X / np.where(scale > 0, scale, 1) @ W.T + cvxpy.vstack([b] * len(y))
    rows, rivals = np.nonzero(y[:, None] != np.arange(K))
    leads, objective = scores[rows, y[rows]] - scores[rows, rivals], cvxpy.sum_squares(W) / 2
    if "C" in keywords:
        shortfalls = cvxpy.pos(1 - leads)
        losses = shortfalls if keywords["loss"] == "hinge" else cvxpy.square(shortfalls)
        objective += generated_joint.costs(y, keywords)[rows] @ losses
    problem = cvxpy.Problem(cvxpy.Minimize(objective), [] if "C" in keywords else [leads >= 1])
    problem.solve("CLARABEL", canon_backend="SCIPY", tol_gap_abs=1e-11, tol_gap_rel=1e-11)
    return problem.value, None if W.value is None else W.value / np.where(scale > 0, scale, 1)


@pytest.mark.parametrize("seed", range(24))
def test_the_optimum_is_clarabels(seed):
    X, y, keywords = generated_joint.generate(seed, awkward=False)
    result, (objective, W) = refine(X, y, **keywords), by_clarabel(X, y, keywords)
    assert result.status == ("not_separable" if W is None else "optimal")
    if W is not None:
        assert (result.objective or result.margin**-2 / 2) == pytest.approx(objective, rel=1e-7)
        assert result.w == pytest.approx(W, abs=1e-4 * np.abs(W).max())


@settings(max_examples=30)
@given(SEEDS)
def test_every_answer_is_true_and_finished(seed):
    assert generated_joint.check(seed) in ("optimal", "not_separable")


def test_two_classes_give_the_binary_margin(either_core):
    result = refine(EIGHT_X, EIGHT_Y, joint=True)
    assert result.margin == pytest.approx(EIGHT_MARGIN * 2**0.5, rel=result.tol)
    assert result.w == pytest.approx(np.outer([-0.5, 0.5], EIGHT_W))
    assert result.b == pytest.approx(np.array([-0.5, 0.5]) * EIGHT_B)


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("intercept", [True, False])
def test_two_classes_give_the_binary_soft_margin_at_twice_the_cost(loss, intercept):
    X, y = blobs(1, classes=2, distance=0.5)
    options = {"loss": loss, "intercept": intercept, "class_weight": {0: 3.0}}
    joint, binary = refine(X, y, C=0.5, joint=True, **options), refine(X, y, C=1, **options)
    assert joint.objective == pytest.approx(binary.objective / 2, rel=1e-9)
    assert joint.w[1] - joint.w[0] == pytest.approx(binary.w, abs=1e-6)


@pytest.mark.parametrize("C", [None, 0.01])
def test_the_multipliers_give_w_and_balance_the_classes(C, either_core):
    X, y = blobs()
    result = refine(X, y, joint=True, C=C)
    (rows, multipliers), unit = result.support, np.eye(4)
    signed = multipliers[:, None] * (unit[y[rows]] - unit[result.support.rivals])
    assert signed.T @ X[rows] == pytest.approx(result.w, abs=1e-8)
    assert signed.sum(axis=0) == pytest.approx(0, abs=1e-14 * multipliers.sum())
    assert result.margin == pytest.approx(1 / np.linalg.norm(result.w))


@given(SEEDS)
@settings(max_examples=40)
def test_balancing_is_exact_and_only_lowers(seed):
    rng = np.random.default_rng(seed)
    K = int(rng.integers(2, 8))
    comparisons = Comparisons.all_of(rng.integers(K, size=20), K)
    indices = np.flatnonzero(np.append(True, rng.random(20 * (K - 1) - 1) < rng.random()))
    multipliers = 10 ** rng.uniform(-rng.choice([1, 100]), 0, len(indices))
    balanced = ClassBalance(comparisons).exactly(indices, multipliers)
    exact = fractions(balanced.multipliers)
    np.add.at(exact, balanced.positions, [Fraction(term) for term in balanced.remainders])
    assert (exact == balanced.integers * balanced.unit).all()
    assert ((exact >= 0) & (exact <= fractions(multipliers))).all()
    assert all(
        exact[comparisons.own[indices] == k].sum() == exact[comparisons.rival[indices] == k].sum() for k in range(K)
    )


@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("C", [None, 1.0])
def test_multipliers_that_ignore_the_balance_prove_nothing(C, exact):
    """The optimum through the origin meets every condition for the optimum with intercepts, except the balance."""
    X, y = blobs()
    X += 3
    through_origin, best = refine(X, y, joint=True, C=C, intercept=False), refine(X, y, joint=True, C=C)
    assert through_origin.margin < 0.99 * best.margin
    report = verify(X, y, replace(through_origin, formulation=best.formulation), exact=exact)
    assert not report.optimal
    assert report.upper_bound >= best.margin if C is None else report.dual_objective <= best.objective


def test_an_overlap_through_the_origin_is_none_with_intercepts():
    X, y = np.array([[1.0], [2.0], [3.0]]), np.arange(3)
    overlap = refine(X, y, joint=True, intercept=False)
    assert verify(X, y, overlap, expect="not-separable")
    forged = replace(overlap, formulation=overlap.formulation._replace(intercept=True))
    assert not verify(X, y, forged, expect="not-separable").not_separable
    assert feasible(X, y, joint=True).status == "separating"


def test_false_claims_are_found():
    X, y = blobs()
    result = refine(X, y, joint=True)
    rows, multipliers = result.support
    assert not verify(X, y, replace(result, margin=1.001 * result.margin))
    assert not verify(X, y, replace(result, b=result.b + 0.01 * np.eye(4)[0])).optimal
    (fault,) = verify(X, y, replace(result, support=JointSupport(rows, multipliers, y[rows]))).faults
    assert f"row {rows[0]} against the class {y[rows[0]]} is not a comparison" in fault
    assert not verify(X, y, replace(result, support=JointSupport(rows, multipliers, result.support.rivals + 4)))
    moved = X.copy()
    moved[7] = X[8]
    assert verify(moved, y, (result.w, result.b), joint=True).offending_rows.tolist() == [7]


def test_the_angle_of_a_softmax_layer():
    X, y = blobs()
    layer, best = LogisticRegression(C=1e4).fit(X, y), refine(X, y, joint=True)
    cosine = np.vdot(layer.coef_, best.w) / np.linalg.norm(layer.coef_) / np.linalg.norm(best.w)
    for shared in (0, np.arange(5)):
        report = verify(X, y, (layer.coef_ + shared, layer.intercept_), joint=True)
        assert (report.separates, report.optimal) == (True, False)
        assert report.angle_degrees == pytest.approx(np.degrees(np.arccos(cosine)), rel=1e-6)
        assert report.upper_bound == pytest.approx(best.margin)
    assert verify(X, y, (7 * best.w, 7 * best.b + 1), joint=True)
    assert verify(X, y, {"w": best.w[::-1], "b": best.b[::-1], "classes": [3, 2, 1, 0]})
    assert not verify(X, y, (best.w, best.b), joint=True, intercept=False)


def test_classes_and_weights_choose_the_rows():
    X, y = blobs()
    names = np.array(["d", "c", "b", "a"])[y]
    some = refine(X, names, joint=True, classes=["d", "c", "a"])
    alone = refine(X[y != 2], y[y != 2], joint=True)
    assert some.classes == ("d", "c", "a")
    assert some.w == pytest.approx(alone.w)
    assert not (y[some.support.rows] == 2).any()
    assert verify(X, names, some)
    weighted = refine(X, y, joint=True, C=0.01, sample_weight=2.0 * (y != 2))
    assert weighted.classes == (0, 1, 3)
    assert weighted.objective == pytest.approx(refine(X[y != 2], y[y != 2], joint=True, C=0.02).objective)


@pytest.mark.parametrize("C", [None, 0.01])
def test_a_result_survives_its_file_and_restarts_at_once(C, tmp_path):
    X, y = blobs()
    result = refine(X, y, joint=True, C=C, standardize=True)
    hyperrefine.save(result, tmp_path / "joint.json")
    for again in (hyperrefine.load(tmp_path / "joint.json"), pickle.loads(pickle.dumps(result))):
        assert (again.classes, again.labels, again.formulation) == ((0, 1, 2, 3), None, result.formulation)
        assert np.array_equal(again.support.rivals, result.support.rivals)
        assert verify(X, y, again, exact=True)
    assert refine(X, y, joint=True, C=C, standardize=True, init=again).iterations <= 2


def test_a_stopped_solve_has_a_row_for_each_class():
    X, y = load_digits(return_X_y=True)
    seen = []
    result = refine(X, y, joint=True, C=1, callback=lambda step: seen.append(step) or step.iteration == 2)
    assert (result.status, result.w.shape, seen[-1].w.shape, seen[-1].b.shape) == (
        "approximate",
        (10, 64),
        (10, 64),
        (10,),
    )
    assert not verify(X, y, result).faults


def test_the_comparisons_are_never_written_out():
    X, y = blobs(classes=20, rows=10_000, width=20)
    refine(*blobs(), joint=True)  # loads the kernels
    tracemalloc.start()
    result = refine(X, y, joint=True)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.status == "optimal"
    assert peak < 8 * (10_000 * 19) * (20 * 20) / 10


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_many_overlapping_rows_whose_labels_take_turns(loss):
    X, y = blobs(classes=5, rows=30_000, width=12, distance=0.5)
    order = np.random.default_rng(0).permutation(len(y))
    result, shuffled = (refine(X[rows], y[rows], joint=True, C=1, loss=loss) for rows in (slice(None), order))
    assert result.status == shuffled.status == "optimal"
    assert result.objective == pytest.approx(shuffled.objective, rel=1e-9)


def test_rows_that_are_all_zero():
    X, y = np.zeros((9, 2)), np.arange(9) % 3
    assert refine(X, y, joint=True).status == "not_separable"
    assert refine(X, y, joint=True, C=1).objective == pytest.approx(18)


def test_wide_sparse_rows():
    rng = np.random.default_rng(0)
    X, y = sparse.random_array((90, 200_000), density=5e-5, rng=rng, format="csr"), np.arange(90) % 3
    used = np.unique(X.indices)
    for C in (None, 0.1):
        result, narrow = refine(X, y, joint=True, C=C), refine(X[:, used].toarray(), y, joint=True, C=C)
        assert result.status == "optimal"
        assert result.w[:, used] == pytest.approx(narrow.w, abs=1e-6)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda X, y: refine(X, y), "classes=.*joint=True.*pairs"),
        (lambda X, y: refine(X, 0 * y, joint=True), "only one class"),
        (lambda X, y: refine(X, y, joint=True, classes=[1, 1]), "must differ"),
        (lambda X, y: refine(X, y, joint=True, classes=[0, 1], sample_weight=y), "class 0 has weight zero"),
        (lambda X, y: refine(X, y, joint=True, C=1, class_weight={9: 2}), "weight for the class"),
        (lambda X, y: refine(X, y, joint=True, method="paper"), "block method"),
        (lambda X, y: feasible(X, y, joint=True, solver="clarabel"), "native"),
        (lambda X, y: refine(X, y, joint=True, init=(X[0], 0)), "a row of w for each"),
        (lambda X, y: refine(X, y, joint=True, init=(X[:3], y[:3])), "3 rows, but the data has 4 classes"),
        (lambda X, y: refine(X, y, joint=True, init=(X[:4, :2], y[:4])), "2 weights but the data has 5"),
        (lambda X, y: refine(X, y, classes=[0, 1], init=refine(X, y, joint=True)), "joint=True"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InputError, match=words):
        call(*blobs())


def test_the_commands(run, tmp_path):
    assert run("refine", WINE).refused("--classes", "--joint", "pairs")
    assert run("feasible", WINE, "--joint", "-o", "start.json").code == 0
    assert run("verify", "start.json").json["separates"]
    solved = run("refine", WINE, "--init", "start.json", "--standardize", "--trace", "steps.jsonl")
    assert "support vectors with" in solved.err
    assert (solved.json["status"], solved.json["classes"], np.shape(solved.json["w"])) == (
        "optimal",
        [1, 2, 3],
        (3, 13),
    )
    assert run("verify", "--exact", stdin=solved.out).code == 0
    assert run("predict", WINE, stdin=solved.out).out.split() == ["1"] * 59 + ["2"] * 71 + ["3"] * 48
    (tmp_path / "layer.json").write_text(json.dumps({name: solved.json[name] for name in ("w", "b")}))
    judged = run("verify", WINE, "layer.json", "--joint")
    assert (judged.code, judged.json["separates"]) == (1, True)
    assert "degrees from the optimal" in judged.err
    assert run("verify", WINE, "layer.json", "--joint", "--standardize").code == 0


def test_the_commands_prove_an_overlap(run, tmp_path):
    X, y = load_iris(return_X_y=True)
    X[120] = X[60]
    np.savez(tmp_path / "iris.npz", X=X, y=y)
    outcome = run("refine", "iris.npz", "--joint")
    assert (outcome.code, outcome.json["status"]) == (1, "not_separable")
    assert "Identical rows with different labels: 60 and 120" in outcome.err
    assert run("verify", "--expect", "not-separable", stdin=outcome.out).code == 0
    assert run("verify", stdin=run("refine", "iris.npz", "--joint", "-C", "1").out).code == 0


def test_rows_that_are_scanned_in_place(run, tmp_path):
    X, y = blobs(rows=400)
    np.save(tmp_path / "X.npy", X.astype(np.float32) + 1000)
    np.save(tmp_path / "y.npy", y)
    for options in ([], ["-C", "0.01", "--standardize"]):
        command = ["refine", "X.npy", "--labels", "y.npy", "--joint", *options]
        scanned, held = run(*command, "--memory", "2KiB").json, run(*command).json
        assert scanned["status"] == held["status"] == "optimal"
        assert scanned["margin"] == pytest.approx(held["margin"], rel=1e-6)
