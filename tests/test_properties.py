"""Seeded properties. tests/generated.py makes the problems and judges each answer in exact fractions."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperrefine
from tests import families, generated

SEEDS = st.integers(0, 2**32)
METHODS = pytest.mark.parametrize("method", ["block", "paper"])
pytestmark = pytest.mark.usefixtures("either_core")


@METHODS
@pytest.mark.parametrize("kind", generated.KINDS)
@settings(max_examples=10)
@given(seed=SEEDS)
def test_every_verdict_is_true_and_finished(kind, method, seed):
    rng = np.random.default_rng(seed)
    case = generated.disguise(kind(rng), rng)
    generated.judge(case, hyperrefine.refine(case.X, case.y, method=method))


@pytest.mark.parametrize("family", families.FAMILIES)
@settings(max_examples=10)
@given(seed=SEEDS)
def test_ordinary_data_is_always_finished(family, seed):
    (result,) = families.check(seed, family)
    assert "stopped" not in result.solver


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(7340, id="a correction on nearly dependent supports uncovers a violator"),
        pytest.param(12344, id="a thin overlap whose faces touch to within rounding"),
        pytest.param(5145, id="the same, with mixed scales"),
        pytest.param(17048, id="rounding in a large copied column looks like a feature"),
    ],
)
def test_rare_problems(seed):
    case = generated.generate(seed)
    generated.judge(case, hyperrefine.refine(case.X, case.y))


@settings(max_examples=40)
@given(seed=SEEDS)
def test_feasible_and_verify_agree_with_refine(seed):
    case = generated.generate(seed)
    start = hyperrefine.feasible(case.X, case.y)
    result = hyperrefine.refine(case.X, case.y, init=start)
    generated.judge(case, result)
    assert start.status == ("not_separable" if result.status == "not_separable" else "separating")
    assert hyperrefine.verify(case.X, case.y, start, expect=start.status)
    assert not hyperrefine.verify(case.X, case.y, result).faults


@METHODS
@settings(max_examples=15)
@given(seed=SEEDS)
def test_every_iterate_separates_and_the_margin_never_falls(method, seed):
    rng = np.random.default_rng(seed)
    X, y = generated.planted(rng, 1500, int(rng.integers(2, 30)), 0.05)
    tilted = np.append(1.0, rng.uniform(-0.04, 0.04, X.shape[1] - 1) / X.shape[1])
    steps = []
    result = hyperrefine.refine(X, y, init=(tilted, 0.001), method=method, callback=steps.append)
    margins = [(y * (X @ step.w + step.b)).min() / np.linalg.norm(step.w) for step in steps]
    assert margins == pytest.approx([step.margin for step in steps], rel=1e-8)
    assert all(0 < before.margin <= after.margin <= after.upper_bound for before, after in pairwise(steps))
    assert all(0 <= step.alpha <= 1 for step in steps)
    assert result.w == pytest.approx(np.eye(X.shape[1])[0] / 0.05, abs=1e-6)


@METHODS
@settings(max_examples=15)
@given(seed=SEEDS)
def test_the_hyperplane_follows_the_data(method, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((200, 8))
    y = X @ rng.standard_normal(8) > 0
    rotation, shift, scale = np.linalg.qr(rng.standard_normal((8, 8)))[0], rng.uniform(-50, 50, 8), rng.uniform(0.1, 9)
    rows = rng.permutation(np.append(np.arange(200), rng.integers(200, size=50)))
    one = hyperrefine.refine(X, y, method=method)
    other = hyperrefine.refine((scale * X @ rotation + shift)[rows], ~y[rows], method=method)
    assert other.margin == pytest.approx(scale * one.margin, rel=1e-9)
    assert other.w == pytest.approx(-one.w @ rotation / scale, abs=1e-7 / other.margin)


@settings(max_examples=40)
@given(seed=SEEDS)
def test_the_multipliers_rebuild_w(seed):
    rng = np.random.default_rng(seed)
    case = rng.choice([generated.wide_gap, generated.lattice, generated.more_columns_than_rows])(rng)
    result = hyperrefine.refine(case.X, case.y)
    rows, multipliers = result.support
    rebuilt = multipliers * case.y[rows] @ case.X[rows].astype(float)
    w = np.zeros_like(rebuilt) if result.w is None else result.w
    assert rebuilt == pytest.approx(w, abs=1e-7 * max(np.linalg.norm(w), 1e-3))
    assert multipliers @ case.y[rows] == pytest.approx(0, abs=1e-12 * multipliers.sum())
