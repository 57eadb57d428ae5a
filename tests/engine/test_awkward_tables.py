"""Unscaled tables with timestamps, whose proofs need more digits than a float has."""

import numpy as np
import pytest

import hyperrefine
from hyperrefine.engine import clock
from hyperrefine.margins import polish
from hyperrefine.margins.soft.rounds import Iterate

pytestmark = pytest.mark.usefixtures("either_core")
LOSSES = ["hinge", "squared_hinge"]


def customers(n, ticks, seed=0):
    """Age, a count, and the time of signing up."""
    rng = np.random.default_rng(seed)
    return np.column_stack(
        [rng.integers(18, 90, n), rng.poisson(3, n), ticks * (1.7e9 + rng.integers(3e7, size=n))]
    ), rng


def proved(X, y, **keywords):
    """The result, whose gap exact arithmetic finds to be within the tolerance and not just within the floor."""
    result = hyperrefine.refine(X, y, **keywords)
    report = hyperrefine.verify(X, y, result, exact=True)
    assert (result.status, report.holds) == ("optimal", True)
    assert report.gap <= 1e-9
    return result


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("share", [0.02, 0.7, 0.98])
def test_a_second_timestamp_that_is_zero_where_nothing_happened(share, loss):
    X, rng = customers(500, 1e9)
    X = np.column_stack([X, (X[:, 2] + 1e9 * rng.integers(10**5, size=500)) * (rng.random(500) < share)])
    proved(X, rng.random(500) < 0.5, C=1000, loss=loss)


def test_a_column_that_is_a_rounded_multiple_of_another():
    X, rng = customers(600, 1e9)
    X = np.column_stack([X, number := 1e6 + np.arange(600), 1.2 * number])
    proved(X, X[:, 0] + 10 * rng.logistic(size=600) > 75, C=1e5, loss="squared_hinge")


@pytest.mark.parametrize("loss", LOSSES)
def test_a_support_that_is_too_large_for_every_multiplier_to_move(loss, monkeypatch):
    monkeypatch.setattr(polish, "MOST_ROWS", 100)
    monkeypatch.setattr(polish, "COPIED_ENTRIES", 800)
    X, rng = customers(2000, 1e9)
    assert len(proved(X, X[:, 0] + 50 * rng.logistic(size=2000) > 54, C=1, loss=loss).support.rows) > 1500


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("ticks", [1e3, 1e6])
def test_labels_that_change_on_one_day_have_the_hard_margin(ticks, loss):
    X, _ = customers(5000, ticks)
    y = X[:, 2] > np.median(X[:, 2])
    result = hyperrefine.refine(X, y, C=1, loss=loss)
    assert (result.status, result.iterations < 100) == ("optimal", True)
    assert result.margin == pytest.approx((X[y, 2].min() - X[~y, 2].max()) / 2, rel=1e-6)


def test_newton_gives_way_where_a_timestamp_carries_the_penalty():
    X, rng = customers(3000, 1, seed=1)
    y = X[:, 2] > X[:, 2].mean() + X[:, 2].std()
    result = hyperrefine.refine(np.column_stack([X, 1e3 * rng.standard_normal(3000)]), y, C=1, loss="squared_hinge")
    assert (result.status, result.iterations < 100) == ("optimal", True)


def test_a_proof_reports_progress_and_is_not_cut_short(monkeypatch):
    X, rng = customers(200, 1e9)
    y, steps = rng.random(200) < 0.5, []
    monkeypatch.setattr(clock, "SILENT_SECONDS", 0.0)
    last = hyperrefine.refine(X, y, C=1, callback=lambda step: steps.append(step.iteration)).iterations
    assert steps.count(last) > 2
    result = hyperrefine.refine(X, y, C=1, callback=lambda step: step.iteration == last)
    assert result.status == "optimal"


def test_a_sample_of_one_class_has_no_gap():
    assert Iterate(np.array([0.0, -1.0]), np.arange(0), np.zeros(0), 0.0, 0.0).gap == 0


def orders(n, ticks, seed=0):
    """The times of ordering, paying and shipping, and a price."""
    rng = np.random.default_rng(seed)
    times = np.cumsum([1.6e9 + rng.uniform(0, 1e8, n), rng.exponential(600, n), rng.exponential(2e5, n)], axis=0)
    return np.column_stack([*(times * ticks).round(), rng.lognormal(3, 1, n).round(2)]), rng


@pytest.mark.parametrize("loss", LOSSES)
def test_labels_that_follow_three_timestamps_at_a_small_C(loss):
    X, _ = orders(10_000, 1e3)
    result = hyperrefine.refine(X, y := X[:, 0] > 1.65e12, C=1e-4, loss=loss)
    assert result.status == "optimal"
    assert result.margin == pytest.approx(hyperrefine.refine(X, y).margin, rel=1e-6)


@pytest.mark.parametrize("loss", LOSSES)
def test_labels_that_follow_the_delay_of_a_timestamp_with_zeros(loss):
    X, rng = orders(2000, 1e9)
    X[rng.random(2000) < 0.2, 1] = 0
    y = (X[:, 1] - X[:, 0] > 3e11) ^ (np.arange(2000) < 2)
    proved(X, y, C=1, loss=loss)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize("share", [0, 0.2])
def test_a_joint_margin_on_three_timestamps(share, loss):
    X, rng = orders(300, 1e9)
    X[rng.random(300) < share, 2] = 0
    y = np.digitize(np.log(X[:, 3]) + rng.standard_normal(300), [2, 3, 4])
    proved(X, y, C=1e4, loss=loss, joint=True)


def test_balanced_weights_on_a_support_that_is_too_large_for_every_multiplier_to_move(monkeypatch):
    monkeypatch.setattr(polish, "MOST_ROWS", 100)
    X, rng = orders(3000, 1e9)
    result = proved(X, X[:, 3] * rng.lognormal(0, 3, 3000) > 1000, C=1, class_weight="balanced")
    assert len(result.support.rows) > 1000
