"""The certificate's figures in exact arithmetic on the stored floats.

A float is an integer times a power of two, so these sums are sums of Python integers. Only the last step is
rounded, and away from the optimum: down for the margin and the dual objective, up for the other two.
"""

import math
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hyperrefine.margins.hard.certificate import Certificate, LowerBound, UpperBound
from hyperrefine.margins.soft.certificate import SoftCertificate
from hyperrefine.margins.soft.losses import LOSSES
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, Matrix
from hyperrefine.rows import blocks

Exact = NDArray[Any]  # of Python integers or fractions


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


def sharpen_soft(
    problem: Problem, rounded: SoftCertificate, w: Floats, b: float, indices: Indices, multipliers: Floats
) -> SoftCertificate:
    (costs, cost_unit), loss = as_integers(problem.costs_of(slice(None))), LOSSES[problem.formulation.loss]
    objective = _square(problem, w) / 2 + costs @ loss.value(1 - _scores(problem, w, b)) * cost_unit
    dual = Fraction(0)
    if len(indices):
        weights, unit = _weights(problem, indices, multipliers)
        positive = problem.y[indices] > 0
        totals = weights[~positive].sum(), weights[positive].sum()
        if problem.formulation.intercept:  # scale the heavier class down to the lighter's sum
            weights, unit = weights * np.where(positive, *np.array(totals, object)[:, None]), unit / (max(totals) or 1)
        dual = weights.sum() * unit - _combined_square(problem, indices, weights) * unit**2 / 2
        if loss.curvature:
            dual -= (
                _quotient_sum(weights * weights, costs[indices]) * unit**2 / cost_unit * Fraction(loss.curvature) / 2
            )
    gap = float((objective - dual) / objective)
    return rounded._replace(
        objective=nearest_float(objective, upward=True), dual_objective=nearest_float(dual), gap=gap, error=0.0
    )


def _lower(problem: Problem, rounded: LowerBound, w: Floats, b: float) -> LowerBound:
    scores = _scores(problem, w, b)
    least = scores.min()
    distance = _root(least**2 / _square(problem, w), upward=least < 0)
    margin, offenders = -distance if least < 0 else distance, np.flatnonzero(scores <= 0)
    return rounded._replace(margin=margin, separates=least > 0, offenders=offenders, error=0.0)


def _upper(problem: Problem, rounded: UpperBound, indices: Indices, multipliers: Floats) -> UpperBound:
    weights, _ = _weights(problem, indices, multipliers)
    if problem.formulation.intercept:  # give each class the product of both totals
        positive = problem.y[indices] > 0
        weights = np.where(positive, weights * weights[~positive].sum(), weights * weights[positive].sum())
    square = _combined_square(problem, indices, weights) / weights.sum() ** 2
    return rounded._replace(margin=_root(square, upward=True), error=0.0)


def _weights(problem: Problem, indices: Indices, multipliers: Floats) -> tuple[Exact, Fraction]:
    """The multipliers as `as_integers` gives them, once they balance any free columns."""
    if problem.balance is None:
        return as_integers(multipliers)
    balanced = problem.balance.exactly(indices, multipliers)
    return balanced.integers, balanced.unit


def _scores(problem: Problem, w: Floats, b: float) -> Exact:
    """y(w·x + b) for every row."""
    weights, unit = as_integers(w)
    scores = np.empty(len(problem.y), dtype=object)
    for part in blocks(len(scores), problem.rows.row_entries):
        sums, entry_unit = _product(problem.rows.take(np.arange(part.start, part.stop)), weights)
        scores[part] = sums * (unit * entry_unit) + Fraction(b)
    return np.where(problem.y > 0, scores, -scores)


def _square(problem: Problem, w: Floats) -> Fraction:
    """‖w‖², in scaled units."""
    weights, unit = as_integers(w)
    if problem.scale is not None:
        scale, scale_unit = as_integers(problem.scale)
        weights, unit = weights * scale, unit * scale_unit
    return weights @ weights * unit**2


def _combined_square(problem: Problem, indices: Indices, weights: Exact) -> Fraction:
    """‖Σ weight·y·x‖², in scaled units. Each column's share is then rounded up in its 600th bit."""
    sums, unit = _product(problem.rows.take(indices).T, np.where(problem.y[indices] > 0, weights, -weights))
    if problem.scale is not None:  # a sum of fractions with unlike denominators would grow with every column
        is_penalised = problem.scale > 0
        sums, (scale, scale_unit) = sums[is_penalised], as_integers(problem.scale[is_penalised])
        shift = 600 + int(scale.max()).bit_length()
        sums, unit = -(-abs(sums) * 2**shift // scale), unit / scale_unit / 2**shift
    return sums @ sums * unit**2


def _quotient_sum(numerators: Exact, denominators: Exact) -> Fraction:
    """Σ numerator / denominator, with each term rounded up in its 600th bit."""
    shift = 600 + int(denominators.max()).bit_length()
    return Fraction((-(-numerators * 2**shift // denominators)).sum(), 2**shift)


def _product(matrix: Matrix, integers: Exact) -> tuple[Exact, Fraction]:
    """Python integers and one unit whose products are `matrix @ integers`."""
    if isinstance(matrix, np.ndarray):
        entries, unit = as_integers(matrix)
        return entries @ integers, unit
    matrix = matrix.tocsr()
    entries, unit = as_integers(matrix.data)
    running = np.concatenate([np.zeros(1, dtype=object), np.cumsum(entries * integers[matrix.indices])])
    return np.diff(running[matrix.indptr]), unit


def as_integers(values: Floats) -> tuple[Exact, Fraction]:
    """Python integers and one unit whose products are the values."""
    if np.abs(values).max(initial=0.0) < 1 / EPS and (values == np.rint(values)).all():
        return values.astype(np.int64).astype(object), Fraction(1)
    fractions, exponents = np.frexp(values)
    least = int(exponents.min())
    digits = np.ldexp(fractions, 53).astype(np.int64).astype(object)
    return digits << (exponents - least).astype(object), Fraction(2) ** (least - 53)


def nearest_float(value: Fraction, *, upward: bool = False) -> float:
    """The nearest float on the given side."""
    near = float(value)
    return (
        math.nextafter(near, math.inf if upward else -math.inf) if (near < value if upward else near > value) else near
    )


def _root(square: Fraction, *, upward: bool) -> float:
    """The nearest float to √square on the given side."""
    shift = max(120 - (square.numerator.bit_length() - square.denominator.bit_length()) // 2, 0)
    root = math.isqrt((square.numerator << 2 * shift) // square.denominator) / (1 << shift)
    error = Fraction(root) ** 2 - square
    if error < 0 if upward else error > 0:
        return math.nextafter(root, math.inf if upward else 0.0)
    return root
