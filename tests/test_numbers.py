"""Float64's limits, and data that is hard for its numbers alone."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import hyperrefine
from tests.conftest import EIGHT_MARGIN, EIGHT_W, EIGHT_X, EIGHT_Y


@pytest.fixture(params=["block", "paper"])
def refine(request):
    return lambda X, y: hyperrefine.refine(X, y, method=request.param)


def test_raw_breast_cancer(refine):
    result = refine(*load_breast_cancer(return_X_y=True))
    assert result.status == "optimal"
    assert result.margin == pytest.approx(4.13713684e-5, rel=2e-9, abs=0)


def test_hulls_closer_than_rounding_are_not_separable(refine):
    assert refine([[0.2, 0.4], [0.1, 0.7], [0.3, 0.1]], [1, 0, 0]).status == "not_separable"


@pytest.mark.parametrize("unit", [1e-280, 1e-30, 1e30, 1e280])
def test_any_unit(refine, unit):
    result = refine(EIGHT_X * unit, EIGHT_Y)
    assert result.status == "optimal"
    assert result.w * unit == pytest.approx(EIGHT_W, rel=1e-12)


@pytest.mark.parametrize(("offset", "loss"), [(2e9, 1e-9), (1e12, 1e-7)])
def test_a_large_offset_costs_little_margin(refine, offset, loss):
    result = refine(EIGHT_X + offset, EIGHT_Y)
    assert result.status == "optimal"
    assert result.margin == pytest.approx(EIGHT_MARGIN, rel=loss)


@pytest.mark.parametrize("dtype", ["int8", "int64", "float16", "float32", "longdouble", ">f8"])
def test_any_real_type(refine, dtype):
    assert refine((EIGHT_X * 16).astype(dtype), EIGHT_Y).w * 16 == pytest.approx(EIGHT_W, rel=1e-12)


def test_microsecond_timestamps_beside_a_small_column(refine):
    result = refine(EIGHT_X * [2.0**-20, 1e4] + [0, 1.7e15], EIGHT_Y)
    assert result.status == "optimal"
    assert result.margin == pytest.approx(15 / 8 * 2.0**-20, rel=result.floor, abs=0)


def test_a_distant_row_does_not_blur_the_near_ones(refine):
    result = refine(np.vstack([[1e100, 0], EIGHT_X]), np.append(1, EIGHT_Y))
    assert result.w == pytest.approx(EIGHT_W, rel=1e-12)


def test_identical_rows_throughout(refine):
    assert refine(np.ones((6, 3)), [0, 1] * 3).status == "not_separable"


@pytest.mark.parametrize("ratio", [1e30, 1e200])
def test_a_gap_that_float64_cannot_close_is_approximate(refine, ratio):
    X = EIGHT_X * [1, ratio]
    result = refine(X, EIGHT_Y)
    assert result.status == "approximate"
    assert result.gap > 1e-4 >= result.floor
    assert hyperrefine.verify(X, EIGHT_Y, result, expect="separating", exact=True)


def test_runs_repeat_exactly_and_row_order_changes_only_rounding(refine, digits):
    X, y = digits
    first, order = refine(X, y), np.random.default_rng(0).permutation(len(y))
    assert np.array_equal(refine(X, y).w, first.w)
    assert refine(X[order], y[order]).w == pytest.approx(first.w, abs=1e-10 / first.margin)
