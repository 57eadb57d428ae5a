from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from hyperrefine.numerics.arithmetic import EPS, accurate_dot, exact_sums, norm
from hyperrefine.numerics.lattice import nearest_combination
from tests.generated import fractions


@given(seed=st.integers(0, 2**32), width=st.integers(1, 300), spread=st.sampled_from([0, 3, 30]))
def test_accurate_dot_stays_within_its_own_error_bound(seed, width, spread):
    rng = np.random.default_rng(seed)
    matrix, v = (
        rng.standard_normal(shape) * 10 ** rng.uniform(-spread, spread, shape) for shape in ((3, width), width)
    )
    offset = -float(matrix[0] @ v)  # the first sum cancels down to its rounding error
    products = accurate_dot(matrix, v, offset)
    exact = fractions(matrix) @ fractions(v) + Fraction(offset)
    errors = np.abs((fractions(products.value) - exact).astype(float))
    assert (errors <= products.error + 2 * EPS * np.abs(products.value)).all()
    assert (products.error < EPS * products.magnitude / 100).all()


@pytest.mark.parametrize("unit", [0.0, 1e-300, 1.0, 1e300])
def test_norm_at_any_scale(unit):
    assert norm(np.array([3.0, -4.0]) * unit) == pytest.approx(5 * unit, rel=1e-15, abs=0)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_exact_sums_round_once(form):
    rng = np.random.default_rng(0)
    points = rng.standard_normal((40, 6)) * 10.0 ** rng.integers(-9, 9, (40, 6)) * (rng.random((40, 6)) < 0.5)
    points[:, 2], weights = 0.0, rng.standard_normal(40)
    exact = [sum(Fraction(a) * Fraction(x) for a, x in zip(weights, column, strict=True)) for column in points.T]
    assert exact_sums(form(points), weights).tolist() == [float(total) for total in exact]


@given(seed=st.integers(0, 2**32), count=st.sampled_from([200, 5000]), spread=st.sampled_from([0, 10, 100]))
@settings(max_examples=12)
def test_exact_sums_of_many_terms_that_cancel(seed, count, spread):
    rng = np.random.default_rng(seed)
    column, weights = rng.standard_normal((2, count)) * 10 ** rng.uniform(-spread, spread, (2, count))
    column, weights = np.append(column, -(column @ weights)), np.append(weights, 1.0)
    exact = fractions(column) @ fractions(weights)
    error = abs(Fraction(exact_sums(column[:, None], weights)[0]) - exact)
    assert error <= EPS * abs(exact) + EPS**2 * (np.abs(column) @ np.abs(weights))


@given(seed=st.integers(0, 2**32), width=st.integers(1, 3))
@settings(max_examples=12)
def test_whole_numbers_of_a_few_vectors_cancel_ten_digits_of_any_target(seed, width):
    rng = np.random.default_rng(seed)
    vectors, target = rng.standard_normal((6 * width, width)), 10 * rng.standard_normal(width)
    counts = nearest_combination(vectors, target, 1e-13)
    assert (counts == counts.round()).all()
    assert np.abs(counts).max() < 2000
    assert norm(counts @ vectors - target) < 1e-9
