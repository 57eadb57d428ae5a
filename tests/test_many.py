"""`refine_many` and `feasible_many`, against `refine` and `verify`."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

import hyperrefine
from hyperrefine import InputError, Interrupted, Problem, feasible_many, refine, refine_many, verify
from hyperrefine.formats.result_file import dumps, loads
from hyperrefine.margins.hard.certificate import lower_bound, upper_bound
from hyperrefine.margins.hard.stack_certificate import lower_bounds, overlaps, upper_bounds
from hyperrefine.model.formulation import Formulation

STACKED = "stacked active set"


def labelled(count, rows, width, seed=0):
    rng = np.random.default_rng(seed)
    labelings = rng.integers(2, size=(count, rows))
    labelings[:, :2] = 0, 1
    return rng.standard_normal((rows, width)), rng.permuted(labelings, axis=1)


def check(results, datasets, labelings, **keywords):
    """Each result is proved, survives its file, and is what `refine` finds."""
    weights = {"sample_weight": keywords.get("sample_weight")}
    for result, X, y in zip(results, datasets, labelings, strict=True):
        alone = refine(X, y, **keywords)
        assert (result.status, result.labels, result.data) == (alone.status, alone.labels, alone.data)
        assert result.formulation == alone.formulation
        report = verify(X, y, loads(dumps(result).encode(), "it"), expect="decided", **weights)
        assert report.holds, report
        assert report.bound_from == "result"
        figure, allowed = "margin" if result.C is None else "objective", 2e-9 + 2 * (alone.floor or 0)
        assert (getattr(result, figure) or 0) == pytest.approx(getattr(alone, figure) or 0, rel=allowed, abs=0)


def stacked_share(results):
    return np.mean([result.solver.get("stage") == STACKED for result in results])


@pytest.mark.parametrize("shape", [(90, 45), (12, 5), (60, 2), (20, 300)])
@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"intercept": False},
        {"standardize": True},
        {"C": 1, "class_weight": "balanced"},
        {"C": 0.1, "loss": "squared_hinge", "standardize": True},
        {"C": 10, "intercept": False},
    ],
    ids=str,
)
def test_labellings_of_one_dataset(shape, keywords):
    X, labelings = labelled(8, *shape)
    results = refine_many(X, labelings, **keywords)
    check(results, [X] * 8, labelings, **keywords)
    assert stacked_share(results) >= 0.5


def test_half_of_the_labellings_at_capacity_overlap_and_each_has_its_proof():
    X, labelings = labelled(300, 40, 19)
    results = feasible_many(X, labelings)
    assert 0.4 < np.mean(list(map(bool, results))) < 0.6  # Cover's count gives exactly a half
    assert stacked_share(results) > 0.97
    for result, y in zip(results, labelings, strict=True):
        assert verify(X, y, result, expect="separating" if result else "not-separable")


FLAWS = {
    "none": lambda X: X,
    "small whole numbers": lambda X: np.rint(X).astype(np.int8),
    "zeros and ones": lambda X: X > 0.5,
    "repeated rows": lambda X: X[:, np.arange(X.shape[1]) // 2],
    "repeated columns": lambda X: np.concatenate([X, X, 0 * X + 1], axis=2),
    "far from the origin": lambda X: X + 1e7,
    "uneven columns": lambda X: X * 100.0 ** np.arange(X.shape[2]),
    "tiny": lambda X: X * 1e-170,
    "huge": lambda X: X * 1e40,
    "float32": lambda X: np.asfortranarray(X, np.float32),
}


@settings(max_examples=60)
@given(st.sampled_from(list(FLAWS)), st.integers(2, 24), st.integers(1, 7), st.booleans(), st.booleans(), st.randoms())
def test_stacks_of_awkward_datasets(flaw, rows, width, intercept, is_soft, random):
    seed = random.getrandbits(30)
    X = FLAWS[flaw](np.random.default_rng(seed).standard_normal((3, rows, width)))
    labelings = labelled(3, rows, width, seed)[1]
    keywords = {"intercept": intercept, "C": 1.0 if is_soft and flaw != "huge" else None}
    check(refine_many(X, labelings, **keywords), X, labelings, **keywords)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("offset", [0, 50])
def test_the_certificate_for_stacks_accepts_nothing_that_the_ordinary_one_refuses(intercept, offset):
    X, labelings = labelled(120, 16, 7)
    X, y, rng = X + offset * intercept, 2.0 * labelings - 1, np.random.default_rng(1)
    results = refine_many(X, y, intercept=intercept)
    a, w, b = np.zeros(y.shape), np.ones((len(y), 7)), np.zeros(len(y))
    for k, result in enumerate(results):
        a[k, result.support.rows] = result.support.multipliers
        if result:
            w[k], b[k] = result.w * (1 + rng.normal(size=7) * 10.0 ** rng.uniform(-12, 0)), result.b
    a *= 1 + rng.normal(size=a.shape) * 10.0 ** rng.uniform(-17, -13, (len(a), 1))
    bounds = lower_bounds(X[None], y, w, b, 1e-9), upper_bounds(X[None], y, a, intercept, 1e-9)
    bounds += (overlaps(X[None], y, a, intercept),)
    for k, (lower, upper, overlap) in enumerate(zip(*bounds, strict=True)):
        problem, used = Problem.from_arrays(X, y[k]).posed(Formulation(intercept=intercept)), a[k].nonzero()[0]
        true_lower, true_upper = lower_bound(problem, w[k], b[k]), upper_bound(problem, used, a[k, used])
        if lower:
            assert true_lower.separates
            assert lower.margin == pytest.approx(true_lower.margin, rel=lower.error, abs=0)
            assert lower.floor <= true_lower.floor + lower.error
        if upper:
            assert upper.margin == pytest.approx(true_upper.margin, rel=upper.error, abs=0)
        if overlap:
            assert true_upper.hulls_meet
            assert abs(overlap.margin - true_upper.margin) <= true_upper.drift
    for some in bounds:
        assert 10 < sum(bound is not None for bound in some) < 100
    assert sum(bound is not None for bound in bounds[2]) < sum(not result for result in results)


@pytest.mark.usefixtures("either_core")
def test_every_form_of_input():
    X, labelings = labelled(4, 12, 6)
    words, weights = np.array(["no", "yes"])[labelings], np.arange(12) % 5
    three = np.where(np.arange(12) % 6 == 5, 7, labelings)
    for features, labels, keywords in [
        (X.tolist(), labelings.tolist(), {}),
        (X, words, {"classes": ("yes", "no")}),
        (X, words.tolist(), {"C": 1, "class_weight": {"yes": 3}}),
        (X, labelings + np.arange(4)[:, None], {}),
        (X, three, {"classes": (1, 0)}),
        (X, labelings.astype(bool), {"sample_weight": weights}),
        (X, labelings, {"sample_weight": weights, "C": 2}),
        (X.reshape(12, 2, 3), labelings, {}),
        (sparse.csr_array(X), labelings, {"tol": 1e-10}),
        (X, labelings, {"method": "paper"}),
        (X, np.vstack([0 * labelings[:1], labelings, 0 * labelings[:1] + 1]), {"intercept": False}),
        (pd.DataFrame(X).add_prefix("x").assign(kind=list("abc") * 4), labelings, {}),
    ]:
        check(refine_many(features, labels, **keywords), [features] * len(labels), labels, **keywords)


def test_datasets_weights_and_starts_of_their_own():
    datasets, labelings = zip(*(labelled(1, rows, 6, rows) for rows in (9, 14, 9, 600)), strict=True)
    labelings = [y for (y,) in labelings]
    check(refine_many(list(datasets), labelings), datasets, labelings)

    X, labelings = labelled(5, 20, 4)
    weights = np.random.default_rng(0).poisson(1.5, labelings.shape)
    results = refine_many(X, labelings, sample_weight=weights, C=1)
    for result, y, own in zip(results, labelings, weights, strict=True):
        check([result], [X], [y], sample_weight=own, C=1)
    for init in (results, results[0], (np.ones((5, 4)), np.zeros(5))):
        check(refine_many(X, labelings, init=init, C=1), [X] * 5, labelings, C=1)
    assert refine_many(X, labelings[:0]) == refine_many(X, []) == []


def test_joint_models():
    X = np.random.default_rng(0).standard_normal((12, 6))
    labelings = [np.roll(np.arange(12) % 3, 1), np.arange(12) // 4]
    for result, y in zip(refine_many(X, labelings, joint=True, C=1), labelings, strict=True):
        assert result.w.shape == (3, 6)
        assert verify(X, y, result).optimal


def test_gaps_are_dealt_with_as_refine_does():
    X, labelings = labelled(3, 14, 8)
    X[3, 2] = np.nan
    for missing in ("drop", "mean"):
        with pytest.warns(UserWarning, match="missing"):
            check(refine_many(X, labelings, missing=missing), [X] * 3, labelings, missing=missing)


def test_bad_input_names_the_problem_before_any_work():
    X, labelings = labelled(4, 10, 3)
    stack, lone, gap = np.stack([X] * 4), labelings.copy(), labelings.astype(float)
    stack[2, 5, 1], lone[3], gap[1, 4] = np.inf, 1, np.nan
    for features, labels, keywords, words in [
        (stack, labelings, {}, "problem 2 .*row 5, feature 1"),
        (X, lone, {}, "problem 3 .*only one class"),
        (X, gap, {}, "problem 1 .*row 4"),
        (X, labelings[0], {}, r"shape \(problems, rows\)"),
        (X, labelings.T, {}, "10 labellings of 4 rows"),
        (stack[:3], labelings, {}, "4 labellings of 10 rows"),
        (X, np.ma.masked_equal(labelings, 1), {}, "masked"),
        (X, labelings, {"sample_weight": [1, 2]}, "sample weights"),
        (X, labelings, {"init": [([1, 0, 0], 0)] * 3}, "4 problems but 3 starts"),
        (X, labelings, {"method": "other"}, "method"),
        (X, labelings, {"C": -1}, "C must"),
    ]:
        with pytest.raises(InputError, match=words):
            refine_many(features, labels, callback=lambda *_: pytest.fail("solved"), **keywords)


def test_threads_change_nothing():
    X, labelings = labelled(600, 20, 9)
    one, two = (refine_many(X, labelings, n_jobs=jobs) for jobs in (1, 2))
    assert list(map(dumps, one)) == list(map(dumps, two))


def test_stopping_keeps_the_finished_results(ctrl_c):
    X, labelings = labelled(3000, 20, 9)
    with pytest.raises(Interrupted) as stop:
        refine_many(X, labelings, callback=lambda result, done, total: done == 5 and ctrl_c())
    stopped = refine_many(X, labelings, callback=lambda result, done, total: done == 5)
    for results, cause in ((stop.value.result, "Ctrl-C"), (stopped, "the callback")):
        finished = [k for k, result in enumerate(results) if result.status != "undecided"]
        assert 5 <= len(finished) < len(results) == 3000
        assert verify(X, labelings[finished[-1]], results[finished[-1]], expect="decided")
        assert {result.solver.get("stopped") for result in results} == {None, cause}
    assert {result.solver["stopped"] for result in refine_many(X, labelings, time_limit=0)} == {"the time limit"}


def test_a_small_batch_loads_no_compiler():
    program = (
        "import sys, numpy as np, hyperrefine; X = np.random.default_rng(0).normal(size=(12, 5));"
        "results = hyperrefine.refine_many(X, [np.roll(np.arange(12) < 5, k) for k in range(12)]);"
        "print(len(results), 'numba' in sys.modules)"
    )
    root = hyperrefine.__path__[0] + "/.."
    assert subprocess.check_output([sys.executable, "-c", program], cwd=root, text=True).split() == ["12", "False"]
