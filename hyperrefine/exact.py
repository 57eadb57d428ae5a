"""The certificate's figures in exact arithmetic on the stored floats.

A float is an integer times a power of two, so these sums are sums of Python integers. Only the last square
root is rounded: down for the margin, and up for its upper bound.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.arithmetic import EPS, Floats, Indices
from hyperrefine.certificate import Certificate, LowerBound, UpperBound
from hyperrefine.problem import Problem
from hyperrefine.rows import blocks


def sharpen(
    problem: Problem,
    certificate: Certificate,
    w: Floats | None,
    b: float,
    weighed: tuple[Indices, Floats] | None,
) -> Certificate:
    """The same certificate with exact bounds. The floors, and the rule for hulls that meet, stay as they are."""
    lower, upper = certificate
    return Certificate(
        _lower(problem, lower, w, b) if lower and w is not None else None,
        _upper(problem, upper, *weighed) if upper and weighed else None,
    )


def _lower(problem: Problem, rounded: LowerBound, w: Floats, b: float) -> LowerBound:
    weights, unit = _integers(w)
    scores: list[Fraction] = []
    for part in blocks(len(problem.y), len(w)):
        entries, entry_unit = _integers(problem.rows.take(np.arange(part.start, part.stop)))
        sums = (total * unit * entry_unit + Fraction(b) for total in entries @ weights)
        scores += (score if sign > 0 else -score for sign, score in zip(problem.y[part], sums, strict=True))
    least = min(scores)
    distance = _root(least**2 / (weights @ weights * unit**2), upward=least < 0)
    offenders = np.flatnonzero([score <= 0 for score in scores])
    return rounded._replace(margin=-distance if least < 0 else distance, separates=least > 0, offenders=offenders)


def _upper(problem: Problem, rounded: UpperBound, indices: Indices, multipliers: Floats) -> UpperBound:
    weights, _ = _integers(multipliers)
    points, unit = _integers(problem.rows.take(indices))
    positive = problem.y[indices] > 0
    total_positive, total_negative = weights[positive].sum(), weights[~positive].sum()
    # P − N, times both classes' totals
    difference = np.where(positive, weights * total_negative, -weights * total_positive) @ points
    square = (difference @ difference) * (unit / (2 * total_positive * total_negative)) ** 2
    return rounded._replace(margin=_root(square, upward=True))


def _integers(values: Floats) -> tuple[NDArray[Any], Fraction]:
    """Python integers and one unit whose products are the values."""
    if np.abs(values).max() < 1 / EPS and (values == np.rint(values)).all():
        return values.astype(np.int64).astype(object), Fraction(1)
    fractions, exponents = np.frexp(values)
    least = int(exponents.min())
    digits = np.ldexp(fractions, 53).astype(np.int64).astype(object)
    return digits << (exponents - least).astype(object), Fraction(2) ** (least - 53)


def _root(square: Fraction, *, upward: bool) -> float:
    """The nearest float to √square on the given side."""
    shift = max(120 - (square.numerator.bit_length() - square.denominator.bit_length()) // 2, 0)
    root = math.isqrt((square.numerator << 2 * shift) // square.denominator) / (1 << shift)
    error = Fraction(root) ** 2 - square
    if error < 0 if upward else error > 0:
        return math.nextafter(root, math.inf if upward else 0.0)
    return root
