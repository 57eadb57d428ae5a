"""Small, seeded versions of the ordinary data that is hard on a solver. Each family returns X and labels ±1.

Run many with: python -m tests.families 20000
"""

import math
import sys

import numpy as np
from scipy import sparse

import hyperrefine
from tests import generated, generated_soft


def _labels(rng, scores, noise, share=0.5):
    noisy = scores + noise * (scores.std() or 1.0) * rng.logistic(size=len(scores))
    y = np.where(noisy > np.quantile(noisy, 1 - share), 1, -1)
    y[:2] = y[:2] if y.min() < y.max() else [-1, 1]
    return y


def _noise(rng):
    return rng.choice([0, 0.05, 0.5])


def _customers(rng, n):
    """Unscaled columns: age, income, a count and a full set of dummies, with a score that depends on all."""
    age, income, visits = rng.integers(18, 90, n), np.round(rng.lognormal(10.7, 0.7, n)), rng.poisson(3, n)
    region = rng.integers(0, 4, n)
    scores = age / 20 + income / 5e4 + visits / 3 + (region == 2)
    return np.column_stack([age, income, visits, np.eye(4)[region]]), scores


def _timestamps(rng, n):
    """A year in seconds, milliseconds, microseconds or nanoseconds, and the share of the year that each is."""
    seconds = rng.integers(0, 3 * 10**7, n)
    return (1.7e9 + seconds) * 1e3 ** rng.integers(4), seconds / 3e7


def dead_columns(rng):
    """Embeddings near capacity, of which a column or two is only rounding noise."""
    d = int(rng.choice([5, 15, 40]))
    X = rng.standard_normal((int(d * rng.uniform(1.2, 3)), d))
    X[:, rng.choice(d, rng.integers(1, 3), replace=False)] *= 10 ** rng.uniform(-35, -20)
    return X.astype(np.float32), rng.permutation(np.resize([-1, 1], len(X)))


def timestamps(rng):
    """Perhaps with a later one too, which is 0 where nothing happened."""
    X, scores = _customers(rng, n := int(rng.choice([30, 100, 400])))
    times, share = _timestamps(rng, n)
    later = times * (1 + rng.exponential(1e-4, n)) * (rng.random(n) < rng.choice([0.1, 0.7, 1]))
    X = np.column_stack([X, times, *[later.round()] * int(rng.integers(2))])
    return X, _labels(rng, scores + rng.choice([0, 2, 1000]) * share, _noise(rng))


def rare_class(rng):
    X, scores = _customers(rng, int(rng.choice([200, 1500])))
    return X, _labels(rng, scores, rng.choice([0, 0.3, 2]), rng.choice([0.005, 0.03]))


def no_signal(rng):
    n, d = int(rng.choice([100, 1000])), int(rng.choice([2, 5, 20]))
    X = rng.random((n, d)) < 0.2 if rng.random() < 0.5 else rng.standard_normal((n, d))
    return X, _labels(rng, np.zeros(n), 1, rng.choice([0.1, 0.3, 0.5]))


def sparse_with_dense_columns(rng):
    """Word counts by Zipf's law, beside a timestamp and perhaps a length."""
    n, d = int(rng.choice([40, 150])), int(rng.choice([30, 300]))
    counts = rng.poisson(3 / np.arange(1, d + 1), (n, d))
    dense = [_timestamps(rng, n)[0], *[rng.lognormal(8, 1, n).round()] * int(rng.integers(2))]
    return np.column_stack([counts, *dense]), _labels(rng, counts @ rng.standard_normal(d), _noise(rng))


def low_rank(rng):
    """Of low rank, but for float32 rounding."""
    d = int(rng.choice([10, 30, 60]))
    n, rank = int(d * rng.choice([0.7, 1.5, 4])), int(rng.integers(1, 6))
    X = rng.standard_normal((n, rank), "f4") @ rng.standard_normal((rank, d), "f4")
    return X, _labels(rng, X @ rng.standard_normal(d), _noise(rng))


FAMILIES = [dead_columns, timestamps, rare_class, no_signal, sparse_with_dense_columns, low_rank]


def check(seed, family=None):
    """Solve one problem, with C from 1e-4 to 1e6 or with none, and judge the answer. It must be finished."""
    rng = np.random.default_rng([seed, 7])
    family = family or FAMILIES[seed % len(FAMILIES)]
    X, y = family(rng)
    features = sparse.csr_array(X) if family is sparse_with_dense_columns and rng.random() < 0.7 else X
    keywords = {"C": 10 ** rng.uniform(-4, 6), "loss": rng.choice(["hinge", "hinge", "squared_hinge"])}
    if rng.random() < 0.3:
        result = hyperrefine.refine(features, y, time_limit=60)
        generated.judge(generated.Case(family.__name__, X, y), result)
        # Only rows that are separable through their dead columns alone may be left with a gap.
        assert result.status != "approximate" or (family is dead_columns and "too small" in result.notes[0])
    else:
        result = hyperrefine.refine(features, y, time_limit=60, **keywords)
        generated_soft.judge(X.astype(float), y, keywords, result, resolvable=math.inf)
    yield result


if __name__ == "__main__":
    sys.exit(generated.tally(check, *map(int, sys.argv[1:])))
