"""Seeded problems. Each is X and labels ±1."""

import numpy as np
from scipy import sparse

from benchmarks.datasets import signs

EPOCH = 1.7e9  # November 2023, in Unix time


def _direction(width):
    w = np.random.default_rng(12345).standard_normal(width)
    return w / np.linalg.norm(w)


def planted(count, width, margin, seed=0):
    """Gaussian rows, each pushed this far from a hyperplane."""
    X, w = np.random.default_rng(seed).standard_normal((count, width)), _direction(width)
    y = np.where(X @ w > 0.3, 1.0, -1.0)
    X += np.outer(margin * y, w)
    return X, y


def noisy(count, width, seed=0):
    """Gaussian rows whose labels follow a hyperplane, with noise of half the scores' spread."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((count, width))
    return X, np.where(X @ _direction(width) + 0.5 * rng.standard_normal(count) > 0, 1.0, -1.0)


def random_labels(count, width, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((count, width)), rng.permutation(np.resize([-1.0, 1.0], count))


def documents(count, width, words, seed=0):
    """Counts of so many words a row, drawn by Zipf's law."""
    law = np.cumsum(np.arange(1, width + 1) ** -1.05)
    drawn = np.searchsorted(law, law[-1] * np.random.default_rng(seed).random(count * words)).astype(np.int32)
    X = sparse.csr_array((np.ones(len(drawn)), drawn, np.arange(count + 1, dtype=np.int32) * words), (count, width))
    X.sum_duplicates()
    return X


def with_noisy_labels(X, noise, seed=0):
    """Labels from a random hyperplane through the median row, with noise of this share of the scores' spread."""
    rng = np.random.default_rng([seed, 1])
    scores = X @ rng.standard_normal(X.shape[1])
    return X, signs(scores - np.median(scores) + noise * scores.std() * rng.standard_normal(len(scores)) > 0)


def customers(count, share=0.5, ticks=None, seed=0):
    """An unscaled table: age, income, visits, region and, with `ticks` to a second, a timestamp.

    The labels follow a logistic model, and `share` of them are positive.
    """
    rng = np.random.default_rng(seed)
    age, income = rng.uniform(18, 90, count).round(), rng.lognormal(10.7, 0.7, count).round()
    visits, region = rng.poisson(3, count), rng.integers(6, size=count)
    elapsed = rng.integers(30_000_000, size=count)
    X = np.column_stack([age, income, visits, region[:, None] == np.arange(6)])
    logit = age / 20 + np.log(income) + 0.3 * visits + (region == 2) + elapsed / 2e7 + rng.logistic(size=count)
    if ticks:
        X = np.column_stack([X, (EPOCH + elapsed) * ticks])
    return X, signs(logit > np.quantile(logit, 1 - share))


def dated(X, seed=0):
    """Sparse rows with a timestamp in seconds as their last column."""
    dates = EPOCH + np.random.default_rng([seed, 2]).integers(30_000_000, size=(X.shape[0], 1))
    return sparse.hstack([X, dates], "csr")


def dated_documents(count, width, seed=0):
    X, y = with_noisy_labels(documents(count, width, 40, seed), 0.3, seed)
    return dated(X, seed), y


def no_signal(count, width, seed=0):
    """Boolean features and a rare class that has nothing to do with them, so that the optimum is w = 0."""
    rng = np.random.default_rng(seed)
    return rng.random((count, width)) < 0.2, signs(rng.random(count) < 0.1)


def low_rank(count, width, rank, seed=0):
    """Float32 rows that only their rounding gives full rank."""
    rng = np.random.default_rng(seed)
    left, right = (rng.standard_normal(shape, np.float32) for shape in ((count, rank), (rank, width)))
    return with_noisy_labels(left @ right, 0.3, seed)


def shuffled(X, count, seed=0):
    """Some of the rows, with balanced random labels."""
    rng = np.random.default_rng(seed)
    return X[rng.choice(len(X), count, replace=False)], signs(rng.permutation(count) % 2)
