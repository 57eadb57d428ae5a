"""Seeded problems of several classes with every option, and a judge in exact fractions.

Run many with: python -m tests.generated_joint 1000
"""

import sys
from collections import Counter

import numpy as np
from scipy import sparse

import hyperrefine
from tests.generated import EPS, fractions


def generate(seed, *, awkward=True):
    """X, y and the keywords for `refine`. Awkward features have offsets, uneven units, ties or repeated columns."""
    rng = np.random.default_rng([seed, 2])
    K, d = rng.integers(2, 7), rng.integers(1, 12)
    n = rng.integers(K, rng.choice([20, 120]))
    y = rng.permutation(np.append(np.arange(K), rng.choice(K, n - K, p=rng.dirichlet(np.ones(K)))))
    X = rng.standard_normal((n, d)) + rng.choice([0.5, 3, 10]) * rng.standard_normal((K, d))[y]
    X *= rng.random(X.shape) < rng.choice([1, 1, 0.6])
    keywords = {"joint": True, "intercept": rng.random() < 0.7, "standardize": rng.random() < 0.2}
    if rng.random() < 0.5:
        keywords |= {"C": 10 ** rng.uniform(*(-4, 4) if awkward else (-2, 2))}
        keywords["loss"] = str(rng.choice(["hinge", "squared_hinge"]))
        if rng.random() < 0.4:
            keywords["sample_weight"] = 10 ** rng.uniform(-1, 1, n)
        if rng.random() < 0.3:
            keywords["class_weight"] = "balanced"
    kind = rng.integers(8) if awkward else None
    if kind == 0:
        X = X.round()
    elif kind == 1:
        X = X * 10 ** rng.uniform(-3, 3, d)
    elif kind == 2 and keywords["intercept"]:
        X = X + 10 ** rng.uniform(2, 7, d)
    elif kind == 3:
        X = np.column_stack([X, X[:, :1], np.ones(n), np.zeros(n)])
    elif kind == 4 and "C" not in keywords:
        X = X * 10.0 ** rng.integers(-200, 200)
    return X, y, keywords


def costs(y, keywords):
    weights = keywords.get("sample_weight", np.ones(len(y)))
    if keywords.get("class_weight"):
        weights = weights * weights.sum() / np.bincount(y, weights)[y] / (y.max() + 1)
    return keywords["C"] * weights


def balance_exactly(flows):
    """A factor of at most 1 for each class's multipliers, after which every class is balanced.

    The factors are a stationary vector of the flows. The certificate balances in another way, so this checks it.
    """
    rates, K = flows.copy(), len(flows)
    for k in range(K - 1, 0, -1):
        if not (leaving := rates[k, :k].sum()):
            return None
        rates[:k, k] /= leaving
        rates[:k, :k] += np.outer(rates[:k, k], rates[k, :k])
    factors = fractions(np.ones(K))
    for k in range(1, K):
        factors[k] = factors[:k] @ rates[:k, k]
    assert not any(factors * flows.sum(axis=1) - factors @ flows)
    return factors / max(factors)


def judge(X, y, keywords, result):
    """The status must be true, and the problem decided."""
    n, K, support = len(y), y.max() + 1, result.support
    scale = fractions(np.ones(X.shape[1]) if result.scale is None else result.scale)
    table = np.zeros((n, K))
    table[support.rows, support.rivals] = support.multipliers
    if keywords["standardize"] and "sample_weight" not in keywords:
        unit = np.abs(X).max() or 1
        assert np.allclose(
            result.scale[varies := np.ptp(X, axis=0) > 0], unit * (X / unit).std(axis=0)[varies], 1e-6, 0
        )
    is_own, a, X = y[:, None] == np.arange(K), fractions(table), fractions(X)
    assert table.min() >= 0
    assert not table[is_own].any()

    def combined(a, points, sign=-1):
        return (is_own * a.sum(axis=1)[:, None] + sign * a).T @ points

    if result.status == "not_separable":
        points = np.column_stack([X, *[fractions(np.ones(n))] * keywords["intercept"]])
        assert (abs(combined(a, points)) <= combined(a, abs(points), 1) * fractions(np.array([4 * EPS]))).all()
        return
    assert result.status == "optimal", "unfinished"
    assert keywords["intercept"] or not result.b.any()
    scores = X @ fractions(result.w).T + fractions(result.b)
    leads = scores[is_own][:, None] - scores
    square = ((fractions(result.w) * scale) ** 2).sum()
    if "C" in keywords:
        c, power = fractions(costs(y, keywords))[:, None], 1 + (keywords["loss"] != "hinge")
        objective = square / 2 + (c * np.maximum(1 - leads, 0) ** power)[~is_own].sum()
        assert abs(result.objective / objective - 1) <= 1e-9, "false objective"
        a = np.minimum(a, c) if power == 1 else a
    else:
        least = leads[~is_own].min()
        assert least > 0
        assert abs(fractions(np.array([result.margin]))[0] ** 2 * square / least**2 - 1) <= 1e-9, "false margin"
    if keywords["intercept"]:
        if (factors := balance_exactly(is_own.T.astype(object) @ a)) is None:
            return  # the classes fall into groups that this way of balancing cannot join
        a = a * factors[y][:, None]
    length = ((combined(a, X) / scale) ** 2).sum()
    if "C" in keywords:
        gap = 1 - (a.sum() - length / 2 - (power - 1) * (a * a / c).sum() / 4) / objective
    else:
        gap = (1 - least**2 / square / (length / a.sum() ** 2)) / 2
    assert 0 <= gap <= 2 * max(1e-9, result.floor), "the gap is open"


def solves(X, y, seed):
    """Each way to the answer, as features and a start."""
    rng = np.random.default_rng(seed)
    yield X, None
    yield sparse.csr_array(X), (rng.standard_normal((y.max() + 1, X.shape[1])), rng.standard_normal(y.max() + 1))


def check(seed):
    X, y, keywords = generate(seed)
    for features, init in solves(X, y, seed):
        result = hyperrefine.refine(features, y, init=init, time_limit=60, **keywords)
        judge(X, y, keywords, result)
        given = {"sample_weight": keywords.get("sample_weight"), "expect": "decided", "exact": init is None}
        report = hyperrefine.verify(features, y, result, **given)
        assert report.holds, report
    return str(result.status)


def main(count, first=0):
    outcomes = Counter()
    for seed in range(first, first + count):
        try:
            outcomes[check(seed)] += 1
        except Exception as error:
            outcomes["failures"] += 1
            print(f"seed {seed}: {error!r}", flush=True)
    print(f"{count:,} problems, each solved two ways: {dict(outcomes)}")
    return outcomes["failures"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
