"""Word counts that are too many to factorise at first, in the forms on which sweeps and conjugate gradients crawl."""

import numpy as np
import pytest
from scipy import sparse

import hyperrefine
from benchmarks.problems import dated, documents, with_noisy_labels
from hyperrefine.engine.constraints import Units
from hyperrefine.engine.working_set import Dual, WorkingSet
from hyperrefine.margins.soft import rounds

LOSSES = [{}, {"C": 1e4}, {"C": 100.0, "loss": "squared_hinge"}]


def proved(X, y, **keywords):
    result = hyperrefine.refine(X, y, **keywords)
    assert hyperrefine.verify(X, y, result, expect="decided")
    return result


@pytest.mark.parametrize("keywords", LOSSES)
def test_near_capacity_the_interior_point_method_answers(keywords):
    result = proved(*with_noisy_labels(documents(3000, 750, 40), 0.45), **keywords)
    assert (result.status, result.solver["stage"]) == ("optimal", "interior point")
    assert len(result.support.rows) > 700


@pytest.mark.parametrize("keywords", LOSSES)
def test_sweeps_cope_with_a_timestamp_and_an_income_beside_the_words(keywords):
    X, y = with_noisy_labels(documents(1000, 8000, 40), 0.3)
    rng = np.random.default_rng(0)
    table = np.column_stack([1.7e9 + rng.integers(3 * 10**7, size=1000), rng.lognormal(10, 1, 1000)])
    result = proved(sparse.hstack([X, table], format="csr"), y, **keywords)
    assert (result.status, result.solver["stage"]) == ("optimal", "coordinate descent")


@pytest.mark.parametrize("keywords", LOSSES)
@pytest.mark.parametrize("lag", [0, 1e3])
def test_two_timestamps_that_nearly_repeat_each_other(lag, keywords):
    X, y = with_noisy_labels(documents(700, 8000, 40), 0.3)
    rng = np.random.default_rng(0)
    created = 1.7e12 + rng.integers(3 * 10**10, size=700)
    X = sparse.hstack([X, np.column_stack([created, created + lag * rng.exponential(size=700)])], format="csr")
    result = proved(X, y, **keywords)
    assert (result.status, result.solver["stage"] in ("coordinate descent", "active set")) == ("optimal", True)
    assert proved(X, y, init=result, **keywords).margin == pytest.approx(result.margin, rel=1e-4)


@pytest.mark.parametrize("keywords", LOSSES)
def test_a_constant_year_beside_a_timestamp_gets_no_weight(keywords):
    X, y = with_noisy_labels(documents(700, 8000, 40), 0.3)
    result = proved(sparse.hstack([dated(X), np.full((700, 1), 2020.0)], format="csr"), y, **keywords)
    assert (result.status, result.w[-1]) == ("optimal", 0)


@pytest.mark.parametrize("intercept", [True, False])
def test_an_overlap_is_proved_in_both_of_two_close_timestamps(intercept):
    X, y = with_noisy_labels(documents(3500, 650, 40), 2.0)
    X = dated(X)
    changed = X[:, [-1]].toarray() + np.random.default_rng(0).integers(3, size=(3500, 1))
    result = proved(sparse.hstack([X, changed], format="csr"), y, intercept=intercept)
    assert (result.status, result.solver["stage"] in ("coordinate descent", "newton")) == ("not_separable", True)


def test_labels_that_follow_the_timestamp():
    rng = np.random.default_rng(0)
    times = 1.7e12 + rng.integers(3 * 10**10, size=2000)
    X = sparse.hstack([documents(2000, 8000, 40), times[:, None]], format="csr")
    result = proved(X, times + rng.normal(0, 3e8, 2000) > np.median(times))
    assert (result.status, result.solver["stage"]) == ("optimal", "active set")


def test_weights_that_span_many_orders_take_few_interior_steps():
    X, y = with_noisy_labels(documents(3000, 750, 40), 0.5)
    weights = np.random.default_rng(0).lognormal(0, 3, 3000)
    result = hyperrefine.refine(X, y, C=1e3, sample_weight=weights)
    assert (result.status, result.solver["stage"]) == ("optimal", "interior point")
    assert result.iterations < 50


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
def test_copies_with_the_other_label_cost_exactly_their_loss_at_a_large_C(loss):
    X, y = with_noisy_labels(documents(1000, 8000, 40), 0.3)
    result = proved(sparse.vstack([X, X[:3]], format="csr"), np.append(y, -y[:3]), C=1e6, loss=loss)
    assert (result.status, result.solver["stage"] != "newton") == ("optimal", True)
    assert result.objective == pytest.approx(3 * 2e6, rel=1e-4)


def test_a_pool_that_cannot_hold_every_violator_still_has_both_classes():
    X, y = np.random.default_rng(0).standard_normal((200, 3)), np.resize([-1, 1], 200)
    members = WorkingSet(Units(hyperrefine.Problem.from_arrays(X, y)).constraints, Dual(cap=1.0), np.ones(200))
    members.set_plane(np.array([0.1, 0, 0, 0.8]))
    pool = rounds._near(members, np.inf, 200, 40)
    assert (len(pool), set(y[pool])) == (40, {-1, 1})


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("ticks", [1, 1e3])
def test_labels_that_follow_the_timestamp_at_a_small_C(ticks, loss):
    times = ticks * (1.6e9 + np.random.default_rng(0).integers(10**8, size=2000))
    X = sparse.hstack([documents(2000, 8000, 40), times[:, None]], format="csr")
    result = proved(X, y := times > np.median(times), C=1e-4, loss=loss)
    assert result.status == "optimal"
    assert result.margin == pytest.approx((times[y].min() - times[~y].max()) / 2, rel=0.01)


def test_two_close_timestamps_beside_few_documents():
    X, y = with_noisy_labels(documents(300, 30_000, 40), 0.3)
    created = 1.6e12 + np.random.default_rng(0).integers(10**11, size=(300, 1))
    times = created + np.random.default_rng(1).exponential([0, 1e8], (300, 2)).round()
    assert proved(sparse.hstack([X, times], format="csr"), y, C=0.01).status == "optimal"
