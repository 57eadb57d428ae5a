import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

import hyperrefine
from hyperrefine import Status, verify
from hyperrefine.model.result import Support
from tests.conftest import DIGITS_MARGIN, EIGHT_B, EIGHT_MARGIN, EIGHT_W, EIGHT_X, EIGHT_Y
from tests.generated import fractions


@pytest.fixture(scope="module")
def optimum(digits):
    return hyperrefine.refine(*digits)


def with_multipliers(result, change):
    return replace(result, support=Support(result.support.rows, change(result.support.multipliers)))


def with_rows(result, change):
    return replace(result, support=Support(change(result.support.rows), result.support.multipliers))


DOCTORINGS = {
    "nudged w": lambda r: replace(r, w=r.w * (1 + 1e-6 * np.cos(np.arange(len(r.w))))),
    "nudged b": lambda r: replace(r, b=r.b + 1e-7),
    "false margin": lambda r: replace(r, margin=r.margin * (1 + 1e-8)),
    "false upper bound": lambda r: replace(r, upper_bound=r.upper_bound * (1 - 1e-8)),
    "false gap": lambda r: replace(r, gap=1e-7),
    "false floor": lambda r: replace(r, floor=1e-5),
    "false status": lambda r: replace(r, status=Status.NOT_SEPARABLE),
    "a negative multiplier": lambda r: with_multipliers(r, lambda a: np.append(-1e-30, a[1:])),
    "shuffled multipliers": lambda r: with_multipliers(r, lambda a: a[::-1]),
    "no weight": lambda r: with_multipliers(r, np.zeros_like),
    "foreign rows": lambda r: with_rows(r, lambda rows: rows - 1),
    "rows beyond the data": lambda r: with_rows(r, lambda rows: rows + 1940),
    "rows counted from the end": lambda r: with_rows(r, lambda rows: rows - 1940),
    "swapped labels": lambda r: replace(r, labels=r.labels[::-1]),
}


@pytest.mark.parametrize("exact", [False, True])
def test_a_true_result_holds(digits, optimum, exact):
    report = verify(*digits, optimum, exact=exact)
    assert (report.holds, report.optimal, report.bound_from) == (True, True, "result")
    assert report.margin == pytest.approx(DIGITS_MARGIN, rel=1e-9)
    assert report.support_vectors.tolist() == optimum.support.rows.tolist()


@pytest.mark.parametrize("doctor", DOCTORINGS.values(), ids=DOCTORINGS)
def test_a_doctored_result_fails(digits, optimum, doctor):
    report = verify(*digits, doctor(optimum))
    assert not report.holds
    assert report.faults


def test_a_false_witness_fails(digits, optimum):
    forged = hyperrefine.Result(status=Status.NOT_SEPARABLE, support=optimum.support)
    report = verify(*digits, forged, expect="not-separable")
    assert (report.holds, report.not_separable) == (False, False)


def test_a_witness_must_hold_in_the_smallest_column():
    X, y = [[1e9, 0], [-1e9, 0], [0, 1e-9]], [0, 0, 1]
    forged = hyperrefine.Result(status=Status.NOT_SEPARABLE, support=Support(np.arange(3), np.array([0.5, 0.5, 1])))
    assert not verify(X, y, forged, expect="not-separable", tol=0.1)


def test_a_changed_support_row_fails(digits, optimum):
    X = digits[0].astype(float)
    X[optimum.support.rows[0]] *= 1.0001
    assert not verify(X, digits[1], optimum)


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_a_bare_optimum_at_any_scale(scale):
    report = verify(EIGHT_X, EIGHT_Y, (np.multiply(EIGHT_W, scale), EIGHT_B * scale))
    assert (report.holds, report.bound_from) == (True, "solver")
    assert report.angle_degrees < 1e-10


def test_how_far_a_bare_hyperplane_is_from_optimal():
    report = verify(EIGHT_X, EIGHT_Y, {"w": [1, 0], "b": -2})
    assert (report.holds, report.separates, report.margin) == (False, True, 1)
    assert report.gap == pytest.approx(1 - 1 / EIGHT_MARGIN)
    assert report.angle_degrees == pytest.approx(math.degrees(math.atan(1 / 4)))
    assert verify(EIGHT_X, EIGHT_Y, {"w": [1, 0], "b": -2}, expect="separating")


def test_b_is_judged_as_given_and_offenders_are_named():
    report = verify(EIGHT_X, EIGHT_Y, ([1, 0], -5), expect="separating")
    assert (report.holds, report.margin, report.offending_rows.tolist()) == (False, -1, [4, 7])


def test_a_reversed_hyperplane_is_named_as_such():
    assert "other way round" in verify(EIGHT_X, EIGHT_Y, ([-1, 0], 2)).faults[0]


def test_on_other_rows_only_the_hyperplane_is_judged():
    result = hyperrefine.refine(EIGHT_X, EIGHT_Y)
    assert verify([[-9, 0], [9, 0]], [0, 1], result, expect="separating")


def test_exact_sees_a_separation_that_rounding_could_undo():
    X, y, plane = [[1.0], [1 + 2**-51]], [0, 1], ([1], -(1 + 2**-52))
    assert not verify(X, y, plane).separates
    report = verify(X, y, plane, exact=True)
    assert (report.separates, report.margin, report.upper_bound) == (True, 2**-52, 2**-52)


def test_exact_rounds_both_bounds_outward():
    result = hyperrefine.refine(EIGHT_X, EIGHT_Y)
    report = verify(EIGHT_X, EIGHT_Y, result, exact=True)
    w = fractions(result.w)
    least = min((2 * EIGHT_Y - 1) * (fractions(EIGHT_X) @ w + Fraction(result.b)))
    assert Fraction(report.margin) ** 2 <= least**2 / (w @ w) < Fraction(math.nextafter(report.margin, 9)) ** 2
    assert Fraction(report.upper_bound) ** 2 >= Fraction(225, 68)


@pytest.mark.parametrize("plane", [([0, 0], 1), ([1e-300, 0], 1e300)])
def test_what_is_no_hyperplane_is_bad_input(plane):
    with pytest.raises(hyperrefine.InputError, match="w"):
        verify(EIGHT_X, EIGHT_Y, plane)
