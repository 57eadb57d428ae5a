from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import hyperrefine
from hyperrefine import InputError
from tests import generated_soft
from tests.conftest import DIGITS_MARGIN, EIGHT_B, EIGHT_W, EIGHT_X, EIGHT_Y

SEEDS = st.integers(0, 2**32)


def noisy(seed, n=120, d=5):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, d))
    return X, np.where(X[:, 0] + 0.7 * rng.standard_normal(n) > 0.4, 1, -1), rng


def test_the_chapters_blobs():
    result = hyperrefine.refine(*make_blobs(n_samples=60, centers=2, cluster_std=1.05, random_state=42), C=10)
    assert [*result.w, result.b] == pytest.approx([0.243, -0.239, 1.220], abs=5e-4)
    assert result.at_bound.tolist() == [False, False]


@settings(max_examples=60)
@given(seed=SEEDS)
def test_every_answer_is_true_and_finished(seed):
    X, y, keywords = generated_soft.generate(seed)
    X, y = X[:80], np.append([-1, 1], y[2:80])
    keywords |= {"sample_weight": keywords["sample_weight"][:80]} if "sample_weight" in keywords else {}
    for features, init in generated_soft.solves(X, y, keywords, seed):
        generated_soft.judge(X.astype(float), y, keywords, hyperrefine.refine(features, y, init=init, **keywords))


@settings(max_examples=15)
@given(seed=SEEDS)
def test_it_agrees_with_libsvm(seed):
    X, y, rng = noisy(seed)
    weights, C = rng.uniform(0.2, 3, len(y)), 10 ** rng.uniform(-1, 1)
    model = SVC(kernel="linear", C=C, class_weight={1: 2.5}, tol=1e-9).fit(X, y, weights)
    result = hyperrefine.refine(X, y, C=C, class_weight={1: 2.5}, sample_weight=weights)
    assert result.w == pytest.approx(model.coef_[0], abs=1e-4)
    assert result.support.rows.tolist() == sorted(model.support_)
    costs = (C * weights * np.where(y > 0, 2.5, 1))[result.support.rows]
    assert np.array_equal(result.at_bound, np.isclose(result.support.multipliers, costs))


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced"}, {"standardize": True}, {"intercept": False}])
@settings(max_examples=10)
@given(seed=SEEDS)
def test_whole_weights_equal_repeated_rows(options, seed):
    X, y, rng = noisy(seed)
    counts = rng.integers(0, 4, len(y))
    weighted = hyperrefine.refine(X, y, C=1, sample_weight=counts, **options)
    repeated = hyperrefine.refine(X.repeat(counts, axis=0), y.repeat(counts), C=1, **options)
    assert [*weighted.w, weighted.b] == pytest.approx([*repeated.w, repeated.b], abs=1e-8)
    assert counts[weighted.support.rows].all()


@pytest.mark.parametrize("C", [10.0**k for k in range(-6, 11, 2)])
def test_every_c_on_raw_breast_cancer(C):
    X, y = load_breast_cancer(return_X_y=True)
    result = hyperrefine.refine(X, y, C=C)
    assert result.status == "optimal"
    assert hyperrefine.verify(X, y, result, exact=True)
    if C == 1e10:
        assert result.margin == pytest.approx(4.13713684e-5, rel=1e-7)


def test_a_large_c_gives_the_hard_margin(digits):
    assert hyperrefine.refine(*digits, C=1e10).margin == pytest.approx(DIGITS_MARGIN, rel=1e-9)
    result = hyperrefine.refine(EIGHT_X + 1e9, EIGHT_Y, C=1e10)
    assert (result.status, list(result.w)) == ("optimal", pytest.approx(EIGHT_W, rel=1e-5))
    assert hyperrefine.refine(EIGHT_X, EIGHT_Y, C=np.inf).b == pytest.approx(EIGHT_B)


@pytest.mark.parametrize(
    ("y", "b", "objective"), [([0, 1, 1, 0], 0, 4), ([0, 1, 1, 0, 1], 1, 4), ([0, 1, 1, 0, 0], -1, 4)]
)
def test_w_may_be_zero(y, b, objective):
    X = [[0, 0], [0, 1], [1, 0], [1, 1], [0.5, 0.5]][: len(y)]
    result = hyperrefine.refine(X, y, C=1)
    assert (result.status, result.w.tolist(), result.b, result.margin) == ("optimal", [0, 0], b, None)
    assert result.objective == pytest.approx(objective)
    assert hyperrefine.verify(X, y, result)


@pytest.mark.parametrize("C", [None, 0.3])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_standardizing_is_the_scaled_problem_in_raw_units(C, form):
    X, y, rng = noisy(1, n=12, d=14)
    X = X * (rng.random(X.shape) < 0.6) * 10 ** rng.uniform(-3, 3, 14)
    X[:, 0], X[:, 1] = 0.1, X[:, 1] + 1e5
    scaler = StandardScaler().fit(X)
    expected = hyperrefine.refine(scaler.transform(X), y, C=C)
    result = hyperrefine.refine(form(X), y, C=C, standardize=True)
    assert result.scale == pytest.approx(scaler.scale_)
    assert result.margin == pytest.approx(expected.margin, rel=1e-7)
    assert X @ result.w + result.b == pytest.approx(scaler.transform(X) @ expected.w + expected.b, abs=1e-6)
    assert hyperrefine.verify(form(X), y, result, exact=True)
    assert not hyperrefine.verify(form(X), y, result, standardize=False)


@pytest.mark.parametrize("method", ["block", "paper"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_no_intercept_needs_only_one_class(method, form):
    X, y = form([[2.0, 0], [0, 2], [5, 5]]), [3, 3, 3]
    result = hyperrefine.refine(X, y, intercept=False, method=method)
    assert (list(result.w), result.b, result.labels) == (pytest.approx([0.5, 0.5]), 0, (None, 3))
    assert result.margin == pytest.approx(2**0.5)
    assert result.support.multipliers == pytest.approx([0.25, 0.25])
    assert hyperrefine.verify(X, y, result, exact=True)
    assert not hyperrefine.verify(X, y, (result.w, 1e-3), intercept=False)


@settings(max_examples=40)
@given(seed=SEEDS)
def test_no_intercept_is_the_problem_with_every_row_reflected(seed):
    X, y, rng = noisy(seed, n=14, d=6)
    result = hyperrefine.refine(X, y, intercept=False, init=(rng.standard_normal(6), 1.0))
    reflected = hyperrefine.refine(np.vstack([X, -X]), np.append(y, -y))
    assert result.status == reflected.status
    assert (result.margin or 0) == pytest.approx(reflected.margin or 0, rel=1e-9)
    assert hyperrefine.verify(X, y, result, expect="decided")


def text(n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = sparse.random_array((n, d), density=20 / d, format="csr", random_state=rng)
    return X, np.where(X @ rng.standard_normal(d) > 0, 1, -1)


@pytest.mark.parametrize("options", [{"C": 1}, {}, {"intercept": False}, {"C": 0.1, "standardize": True}])
def test_wide_sparse_rows_are_never_made_dense(options, monkeypatch):
    X, y = text(1500, 6000)
    made_dense, toarray = [], sparse.csr_array.toarray
    monkeypatch.setattr(sparse.csr_array, "toarray", lambda self: made_dense.append(self.shape) or toarray(self))
    result = hyperrefine.refine(X, y, **options)
    assert result.status == "optimal"
    assert all(rows * columns < 1500 * 6000 / 10 for rows, columns in made_dense)
    assert hyperrefine.verify(X, y, result, exact=True)
    assert hyperrefine.refine(X, y, init=result, **options).iterations <= min(result.iterations, 2)


def test_a_contradiction_in_wide_sparse_rows_is_found():
    X, y = text(1500, 6000)
    result = hyperrefine.refine(sparse.vstack([X, X[[7]]]), np.append(y, -y[7]))
    assert (result.status, result.support.rows.tolist()) == ("not_separable", [7, 1500])


def test_sparse_input_is_not_changed():
    X = sparse.csr_array(([1.0, 2, 3, -4], [1, 0, 0, 1], [0, 3, 4]), shape=(2, 2))
    assert hyperrefine.refine(X, [0, 1]).margin == pytest.approx(50**0.5 / 2)
    assert (X.data.tolist(), X.indices.tolist()) == ([1, 2, 3, -4], [1, 0, 0, 1])


def test_the_objectives_close_from_both_sides():
    X, y, _ = noisy(2, n=20_000, d=10)
    steps = []
    result = hyperrefine.refine(X, y, C=1, callback=steps.append)
    assert min(step.active for step in steps) < 2000
    for before, after in pairwise(steps):
        assert before.objective >= after.objective >= after.dual_objective >= before.dual_objective * (1 - 1e-14)
    assert steps[-1].objective == pytest.approx(result.objective, rel=1e-12)
    assert hyperrefine.refine(X, y, C=1, init=result).iterations <= 2


def test_a_stopped_solve_has_its_true_gap():
    X, y, _ = noisy(3, n=3000)
    best = hyperrefine.refine(X, y, C=1).objective
    for result in (hyperrefine.refine(X, y, C=1, time_limit=0), hyperrefine.refine(X, y, C=1, callback=lambda _: True)):
        assert result.status == "approximate"
        assert result.dual_objective < best < result.objective
        assert not hyperrefine.verify(X, y, result).faults


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_pegasos_is_seeded_and_honest(form):
    X, y, _ = noisy(4)
    best = hyperrefine.refine(X, y, C=0.5).objective
    one, again, other = (hyperrefine.solve_direct(form(X), y, C=0.5, solver="pegasos", seed=s) for s in (1, 1, 2))
    assert one.w.tolist() == again.w.tolist() != other.w.tolist()
    assert one.status == "approximate"
    assert one.dual_objective == pytest.approx(best)
    assert best < one.objective < 1.1 * best
    assert not hyperrefine.verify(X, y, one).faults


def forged(result, **changes):
    return hyperrefine.Result(**vars(result) | changes)


def test_verify_trusts_nothing_in_a_soft_result():
    X, y, _ = noisy(5)
    result = hyperrefine.refine(X, y, C=1, standardize=True)
    rows, multipliers = result.support
    forgeries = {
        "stated objective": forged(result, objective=result.objective * (1 - 1e-8)),
        "stated status": forged(result, b=result.b + 1e-3, objective=None, gap=None),
        "exceeds C": forged(result, support=(rows, multipliers * 1.01)),
        "same sum": forged(result, support=(rows, multipliers * np.where(y[rows] > 0, 0.9, 1))),
        "listed twice": forged(result, support=(rows[[0, 0]], multipliers[:2]), at_bound=None),
        "at their bound": forged(result, at_bound=~result.at_bound),
        "stated scale": forged(result, scale=result.scale * 1.001),
    }
    for fault, forgery in forgeries.items():
        report = hyperrefine.verify(X, y, forgery)
        assert not report
        assert fault in " ".join(report.faults)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"C": 0}, "positive"),
        ({"C": float("nan")}, "positive"),
        ({"C": 1, "method": "paper"}, "hard margin only"),
        ({"class_weight": "balanced"}, "no effect on the hard margin"),
        ({"C": 1, "class_weight": {2: 1}}, "weight for the class '2'"),
        ({"C": 1, "class_weight": "even"}, "balanced"),
        ({"C": 1, "sample_weight": [1] * 7}, "8 rows"),
        ({"C": 1, "sample_weight": [1] * 7 + [-1]}, "row 7"),
        ({"C": 1, "sample_weight": [1] * 4 + [0] * 4}, "only one class has any weight"),
    ],
)
def test_bad_options_say_what_is_wrong(keywords, message):
    with pytest.raises(InputError, match=message):
        hyperrefine.refine(EIGHT_X, EIGHT_Y, **keywords)


@pytest.mark.parametrize("shape", [(100, 2500), (1200, 3000)])
@pytest.mark.parametrize("C", [1, None])
def test_one_large_column_among_many_small_ones(shape, C):
    X, y = text(*shape)
    X = sparse.hstack([X, np.random.default_rng(0).lognormal(11, 1, (len(y), 1)).round()], format="csr")
    assert hyperrefine.refine(X if len(y) > 100 else X.toarray(), y, C=C).status == "optimal"


@pytest.mark.parametrize("options", [{}, {"C": 1e-3}, {"intercept": False}, {"C": 1, "standardize": True}])
@pytest.mark.parametrize("centred", [False, True])
def test_wide_rows_have_the_same_optimum_from_any_start(options, centred):
    X, y, rng = noisy(6, n=60, d=3000)
    X = X - X.mean(axis=0) if centred else X + 0.5
    result = hyperrefine.refine(X, y, init=(rng.standard_normal(3000), 0.0), **options)
    expected = hyperrefine.refine(X, y, **options)
    assert result.status == expected.status == "optimal"
    assert [*result.w, result.b] == pytest.approx([*expected.w, expected.b], abs=1e-9)
