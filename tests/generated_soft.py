"""The generated problems with a soft margin and every option, and a judge in exact fractions.

Run many with: python -m tests.generated_soft 5000
"""

import sys
from collections import Counter
from fractions import Fraction

import numpy as np
from scipy import sparse

import hyperrefine
from tests import generated
from tests.generated import fractions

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
    return X, y, keywords


def costs(y, keywords):
    weights = keywords.get("sample_weight", np.ones(len(y)))
    if keywords.get("class_weight"):
        weights = weights * weights.sum() / np.where(y > 0, weights @ (y > 0), weights @ (y < 0)) / 2
    return keywords["C"] * weights


def exact_objectives(X, y, keywords, result):
    c, scale = fractions(costs(y, keywords)), fractions(np.ones(X.shape[1]) if result.scale is None else result.scale)
    X, w = fractions(X), fractions(result.w)
    objective = sum((w * scale) ** 2) / 2 + c @ np.maximum(1 - y * (X @ w + Fraction(result.b)), 0)
    rows = result.support.rows
    if not len(rows):
        return objective, 0
    a, sides = np.minimum(fractions(result.support.multipliers), c[rows]), y[rows]
    assert min(a) >= 0
    if keywords.get("intercept", True):
        totals = {side: sum(a[sides == side]) for side in (-1, 1)}
        a = a * [min(totals.values()) / totals[side] for side in sides]
    return objective, sum(a) - sum((a * sides @ X[rows] / scale) ** 2) / 2


def judge(X, y, keywords, result):
    objective, dual = exact_objectives(X, y, keywords, result)
    gap = float((objective - dual) / objective)
    assert abs(result.objective / objective - 1) <= 1e-9, "false objective"
    assert abs(result.gap - gap) <= 1e-9 * max(gap, 1) + result.floor, "false gap"
    assert keywords.get("intercept", True) or result.b == 0
    if result.status == "optimal":
        assert gap <= max(1e-9, result.floor) + 1e-15 <= 1e-4 + 1e-15, "the gap is open"
    else:
        points = X / (1 if result.scale is None else result.scale)
        assert costs(y, keywords).max() * np.abs(points).max() ** 2 > RESOLVABLE, "unfinished"


def solves(X, y, keywords, seed):
    """Each way to the answer, as features and a start."""
    rng = np.random.default_rng(seed)
    yield X, None
    yield sparse.csr_array(X), (rng.standard_normal(X.shape[1]), rng.normal())
    yield X, hyperrefine.refine(X, y, time_limit=2, **keywords | {"C": keywords["C"] * rng.choice([0.1, 1, 10])})


def main(count, first=0):
    outcomes, failures = Counter(), 0
    for seed in range(first, first + count):
        X, y, keywords = generate(seed)
        for way, (features, init) in enumerate(solves(X, y, keywords, seed)):
            result = None
            try:
                result = hyperrefine.refine(features, y, init=init, time_limit=60, **keywords)
                judge(X.astype(float), y, keywords, result)
                faults = hyperrefine.verify(features, y, result, sample_weight=keywords.get("sample_weight")).faults
                assert not faults, faults
                outcomes[str(result.status)] += 1
            except Exception as error:
                failures += 1
                print(f"seed {seed}, {X.shape}, way {way}: {error!r}, {result}", flush=True)
    print(f"{count:,} problems, each solved three ways: {dict(outcomes)}, {failures} failures")
    return failures > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
