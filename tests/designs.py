"""`diagnose` against two linear programs in HiGHS, on seeded designs: python -m tests.designs [FIRST] [COUNT]"""

import sys
import traceback
from collections import Counter
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import hyperrefine


class Design(NamedTuple):
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray | None
    intercept: bool
    is_sparse: bool


def design(seed):
    """Dummies and small whole numbers, with labels that range from noise to an exact rule with ties."""
    rng = np.random.default_rng(seed)
    n = int(rng.choice([6, 12, 25, 50, 120, 500], p=[0.1, 0.2, 0.25, 0.25, 0.15, 0.05]))
    parts = []
    for kind in rng.integers(5, size=rng.integers(1, 6)):
        if kind < 2:  # a factor with uneven levels, as a full set of dummies or without its first
            levels = rng.integers(2, 6)
            parts.append(np.eye(levels)[rng.choice(levels, n, p=rng.dirichlet(np.ones(levels)))][:, kind:])
        elif kind == 2:
            parts.append(rng.random((n, 1)) < rng.choice([0.05, 0.2, 0.5]))
        else:
            parts.append(rng.integers(-3 * (kind == 3), rng.integers(2, 10), (n, 1)))
    X = np.hstack(parts).astype(float)
    if rng.random() < 0.3:  # a dependent column, or an interaction
        one, other = X[:, rng.integers(X.shape[1], size=2)].T
        X = np.column_stack([X, one * other if rng.random() < 0.5 else 2 * one - 3 * other])
    scores = X @ (rng.integers(-3, 4, X.shape[1]) * (rng.random(X.shape[1]) < 0.6))
    scores -= rng.choice(scores) * (rng.random() < 0.8)
    y = scores * rng.choice([0, 0.3, 1, 1e6], p=[0.25, 0.25, 0.2, 0.3]) + rng.logistic(size=n) > 0
    if y.all() or not y.any():
        y[0] = not y[0]
    weights = None
    if rng.random() < 0.2:
        weights = rng.choice([0, 0.5, 1, 40], n)
        weights[[y.argmin(), y.argmax()]] = 1
    return Design(X, y.astype(int), weights, rng.random() < 0.8, rng.random() < 0.2)


def signed_rows(X, y, intercept):
    return np.column_stack([X, *[np.ones(len(y))] * intercept]) * np.where(y > 0, 1, -1)[:, None]


def is_feasible(**constraints):
    width = next(matrix.shape[1] for name, matrix in constraints.items() if name.startswith("A"))
    outcome = linprog(np.zeros(width), **constraints, method="highs")
    assert outcome.status in (0, 2), outcome.message
    return outcome.status == 0


def is_complete(Z):
    """The first program: some v has Z·v ≥ 1."""
    return Z.shape[1] > 0 and is_feasible(A_ub=-Z, b_ub=-np.ones(Z.shape[0]), bounds=(None, None))


def overlaps(Z):
    """The second program: some λ ≥ 1 has Zᵀ·λ = 0."""
    return Z.shape[1] == 0 or is_feasible(A_eq=Z.T, b_eq=np.zeros(Z.shape[1]), bounds=(1, None))


def by_programs(Z):
    return "overlap" if overlaps(Z) else "complete" if is_complete(Z) else "quasi_complete"


def check(seed):
    """Assert everything that the diagnosis of this design says, and return its verdict."""
    X, y, weights, intercept, is_sparse = design(seed)
    given = sparse.csr_array(X) if is_sparse else X
    found = hyperrefine.diagnose(given, y, sample_weight=weights, intercept=intercept)
    kept = np.arange(len(y)) if weights is None else np.flatnonzero(weights)

    def rows_of(columns):
        return signed_rows(X[kept][:, list(columns)], y[kept], intercept)

    Z = rows_of(range(X.shape[1]))
    assert found.separation == by_programs(Z), found
    assert hyperrefine.verify(given, y, found, sample_weight=weights)
    if found.separation == "overlap":
        assert not found.columns
        assert not len(found.rows)
        return "overlap"

    is_perfect = np.isin(kept, found.rows)
    scores = Z @ np.append(found.w, [found.b] * intercept)
    assert (scores[is_perfect] > 0).all()
    assert (scores[~is_perfect] == 0).all()  # with no rounding, since the hyperplane is in whole numbers
    assert is_perfect.all() or overlaps(Z[~is_perfect])

    separates = is_complete if found.separation == "complete" else lambda Z: not overlaps(Z)
    assert found.minimal
    assert separates(rows_of(found.columns))
    assert not any(separates(rows_of(set(found.columns) - {j})) for j in found.columns)
    alone = {j: kind for j in range(X.shape[1]) if (kind := by_programs(rows_of([j]))) != "overlap"}
    assert {one.column: one.separation for one in found.alone} == alone
    return str(found.separation)


def main(first=0, count=5000):
    verdicts = Counter()
    for seed in range(first, first + count):
        try:
            verdicts[check(seed)] += 1
        except AssertionError:
            verdicts["FAILED"] += 1
            print(f"seed {seed}: {traceback.format_exc(limit=-1)}", flush=True)
    print(dict(verdicts))
    return bool(verdicts["FAILED"])


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
