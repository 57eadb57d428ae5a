"""The generated problems with a soft margin and every option, and a judge in exact fractions.

Run many with: python -m tests.generated_soft 5000
"""

import math
import sys
from fractions import Fraction

import numpy as np
from scipy import sparse

import hyperrefine
from tests import generated
from tests.generated import EPS, fractions

# Up to this product of C and the largest squared entry, the solver must finish.
RESOLVABLE = 1e12


def generate(seed):
    """X, y and the keywords for `refine`."""
    rng = np.random.default_rng([seed, 1])
    case = generated.generate(seed)
    X, y = case.X[:2000], case.y[:2000].copy()
    if not 1e-12 < np.abs(X).max() < 1e12:
        X = X / (np.abs(X).max() or 1)
    if rng.random() < 0.5:
        y[rng.random(len(y)) < rng.choice([0.02, 0.3])] *= -1
    y[:2] = y[:2] if y.min() < y.max() else [-1, 1]
    keywords = {"C": 10 ** rng.uniform(-6, 10), "intercept": rng.random() < 0.8, "standardize": rng.random() < 0.2}
    if rng.random() < 0.3:
        keywords["sample_weight"] = rng.choice([rng.integers(1, 4, len(y)), 10 ** rng.uniform(-2, 2, len(y))])
    if rng.random() < 0.2:
        keywords["class_weight"] = "balanced"
    if rng.random() < 0.3:
        keywords["loss"] = "squared_hinge"
    return X, y, keywords


def costs(y, keywords):
    weights = keywords.get("sample_weight", np.ones(len(y)))
    if keywords.get("class_weight"):
        weights = weights * weights.sum() / np.where(y > 0, weights @ (y > 0), weights @ (y < 0)) / 2
    return keywords["C"] * weights


def exact_objectives(X, y, keywords, result):
    c, scale = fractions(costs(y, keywords)), fractions(np.ones(X.shape[1]) if result.scale is None else result.scale)
    X, w = fractions(X), fractions(result.w)
    is_squared = keywords.get("loss") == "squared_hinge"
    objective = sum((w * scale) ** 2) / 2 + c @ np.maximum(1 - y * (X @ w + Fraction(result.b)), 0) ** (1 + is_squared)
    rows = result.support.rows
    if not len(rows):
        return objective, 0
    a, sides = fractions(result.support.multipliers), y[rows]
    a = a if is_squared else np.minimum(a, c[rows])
    assert min(a) >= 0
    if keywords.get("intercept", True):
        totals = {side: sum(a[sides == side]) for side in (-1, 1)}
        a = a * [min(totals.values()) / totals[side] for side in sides]
    # Rounding each of these terms up, in its 600th bit, keeps the denominators from growing with the rows.
    curvature = sum(Fraction(math.ceil(t * 2**600), 2**600) for t in a * a / c[rows] / 4) if is_squared else 0
    return objective, sum(a) - curvature - sum((a * sides @ X[rows] / scale) ** 2) / 2


def rounding_allowance(X, y, keywords, result):
    """The gap that float64 can account for, by the rule of docs/method.md. The result's own `floor` is not trusted."""
    (rows, a), scale = result.support, 1 if result.scale is None else result.scale
    is_free = (a < costs(y, keywords)[rows]) | (keywords.get("loss") == "squared_hinge")
    moved = 8 * EPS * (a * is_free) @ (np.abs(X[rows]) @ np.abs(result.w) + abs(result.b))
    drift = 4 * EPS * np.linalg.norm(a @ np.abs(X[rows]) / scale)
    return min(1.5 * (8 * EPS + (moved + drift**2 / 2) / result.objective), 1e-4)


def judge(X, y, keywords, result, resolvable=RESOLVABLE):
    objective, dual = exact_objectives(X, y, keywords, result)
    gap = float((objective - dual) / objective)
    assert abs(result.objective / objective - 1) <= 1e-9, "false objective"
    floor = rounding_allowance(X, y, keywords, result)
    assert result.floor <= max(floor, 1e-9), "an inflated floor"
    assert abs(result.gap - gap) <= 1e-9 * max(gap, 1) + floor, "false gap"
    assert keywords.get("intercept", True) or result.b == 0
    if result.status == "optimal":
        assert gap <= max(1e-9, floor) + 1e-15, "the gap is open"
    else:
        points = X / (1 if result.scale is None else result.scale)
        assert costs(y, keywords).max() * np.abs(points).max() ** 2 > resolvable, "unfinished"


def solves(X, y, keywords, seed):
    """Each way to the answer, as features and a start."""
    rng = np.random.default_rng(seed)
    yield X, None
    yield sparse.csr_array(X), (rng.standard_normal(X.shape[1]), rng.normal())
    yield X, hyperrefine.refine(X, y, time_limit=2, **keywords | {"C": keywords["C"] * rng.choice([0.1, 1, 10])})


def check(seed):
    X, y, keywords = generate(seed)
    for features, init in solves(X, y, keywords, seed):
        result = hyperrefine.refine(features, y, init=init, time_limit=60, **keywords)
        judge(X.astype(float), y, keywords, result)
        faults = hyperrefine.verify(features, y, result, sample_weight=keywords.get("sample_weight")).faults
        assert not faults, faults
        yield result


if __name__ == "__main__":
    sys.exit(generated.tally(check, *map(int, sys.argv[1:])))
