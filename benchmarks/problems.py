"""Seeded problems. Each is X and labels ±1."""

import numpy as np
from scipy import sparse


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


def text(count, width, words=150, seed=0):
    """TF-IDF of documents drawn by Zipf's law, with noisy labels. 150 words make about 100 entries a row."""
    from sklearn.feature_extraction.text import TfidfTransformer

    rng, frequencies = np.random.default_rng(seed), 1 / np.arange(1, width + 1)
    drawn = rng.choice(width, count * words, p=frequencies / frequencies.sum()).astype(np.int32)
    X = sparse.csr_array((np.ones(len(drawn)), drawn, np.arange(count + 1, dtype=np.int32) * words), (count, width))
    X.sum_duplicates()
    X = sparse.csr_array(TfidfTransformer(sublinear_tf=True).fit_transform(X))
    scores = X @ rng.standard_normal(width)
    return X, np.where(scores - np.median(scores) + 0.3 * scores.std() * rng.standard_normal(count) > 0, 1.0, -1.0)
