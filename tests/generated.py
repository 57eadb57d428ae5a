"""Seeded problems of every awkward kind, and a judge that shares no code with the package.

Run many with: python -m tests.generated 20000
"""

import math
import sys
from collections import Counter
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np

import hyperrefine
from hyperrefine.numerics import kernels

EPS = 2.0**-52
# Where the margin is above this share of the data's width, the solver must finish.
RESOLVABLE = 1e-9


@dataclass(frozen=True)
class Case:
    kind: str
    X: np.ndarray
    y: np.ndarray  # ±1
    separable: bool | None = None  # None where it is not known
    margin: float | None = None
    at_least: float | None = None  # a margin that some hyperplane is known to have


def planted(rng, n, d, margin, on_margin=False):
    """The optimum is the first axis: the supports of each class surround the same point of it."""
    sides = []
    for sign, count in ((-1, max(n // 2, 1)), (1, max(n - n // 2, 1))):
        X = rng.uniform(-1, 1, (count, d))
        k = int(rng.integers(1, min(count, d + 1) + 1))
        weights = rng.dirichlet(np.full(k, 3.0))
        X[:k] -= weights @ X[:k]
        X[:, 0] = sign * (margin + (0 if on_margin else rng.uniform(0, 1, count) ** rng.choice([1, 4])))
        X[:k, 0] = sign * margin
        sides.append(X)
    return np.vstack(sides), np.repeat([-1, 1], [len(side) for side in sides])


def shape(rng):
    d = int(rng.choice([1, 2, 3, 5, 10, 20, 40]))
    return int(rng.choice([2, 5, d + 2, 3 * d, 50, 400])), d


def wide_gap(rng):
    margin = 10 ** rng.uniform(-3, 0)
    return Case("planted", *planted(rng, *shape(rng), margin), True, margin)


def thin_gap(rng):
    margin = 10 ** rng.uniform(-8.5, -3)
    return Case("thin gap", *planted(rng, *shape(rng), margin), True, margin)


def thin_overlap(rng):
    n, d = shape(rng)
    depth = 10 ** rng.uniform(-8.5, -1)
    X, y = planted(rng, n, d, -depth)
    # Spanning each class's face makes the overlap survive any rounding of the rows.
    face = np.vstack([np.eye(d), -np.eye(d)])
    face[:, 0] = 0
    behind = np.eye(d)[:1]
    extra = [face * 0.3 + depth * behind, -behind, face * 0.2 - depth * behind, behind]
    return Case("thin overlap", np.vstack([X, *extra]), np.append(y, np.repeat([-1, 1], 2 * d + 1)), False)


def all_on_margin(rng):
    margin = 10 ** rng.uniform(-6, 0)
    return Case("all on the margin", *planted(rng, *shape(rng), margin, on_margin=True), True, margin)


def near_capacity(rng):
    d = int(rng.choice([2, 5, 10, 25, 50]))
    n = max(int(2 * d * rng.uniform(0.8, 1.2)), 2)
    return Case("near capacity", rng.standard_normal((n, d)), rng.permutation(np.resize([-1, 1], n)))


def more_columns_than_rows(rng):
    n = int(rng.integers(2, 30))
    return Case("wide", rng.standard_normal((n, n + int(rng.integers(80)))), np.resize([-1, 1], n), True)


def lopsided(rng):
    n, d = int(rng.choice([50, 1000, 10_000])), int(rng.choice([2, 5, 20]))
    X = rng.standard_normal((n + 1, d))
    X[0] *= rng.choice([1, 2, 4])
    return Case("one against many", X, np.append(1, np.full(n, -1)))


def lattice(rng):
    """Small integers, full of ties. Rows on the dividing plane get either label, so the hulls often just touch."""
    n, d = shape(rng)
    X = rng.integers(0, rng.choice([2, 3, 10]), (n + 4, d))
    scores = X @ rng.integers(-2, 3, d)
    scores -= int(np.median(scores))
    y = np.where(scores == 0, rng.choice([-1, 1], len(X)) if rng.random() < 0.5 else 1, np.sign(scores))
    if len(set(y)) == 1:
        y[0] = -y[0]
    return Case("lattice", X.astype(rng.choice(["uint8", "int16", "float32", "int64"])), y)


def mixed_scales(rng):
    """Scaling columns keeps a problem separable or not, whatever it does to the margin."""
    case = rng.choice([wide_gap, thin_overlap, near_capacity, lattice])(rng)
    d = case.X.shape[1]
    scales = 10 ** rng.choice([rng.uniform(-5, 5, d), rng.choice([-5.0, 5.0], d)])
    if case.kind == "lattice":
        scales = 2 ** np.round(np.log2(scales))
    at_least = case.margin and case.margin * scales[0]
    return Case("mixed scales", case.X * scales, case.y, case.separable, None, at_least)


def redundant_columns(rng):
    case = rng.choice([wide_gap, near_capacity, lattice, mixed_scales])(rng)
    X = case.X.astype(float)
    some = X[:, rng.integers(X.shape[1], size=3)]
    extra = [np.zeros(len(X)), np.full(len(X), 0.1), some[:, 0], 2 * some[:, 1], some[:, 1] + some[:, 2]]
    X = rng.permutation(np.column_stack([X, *extra]), axis=1)
    # A rounded sum is a new feature, however faint, so an overlap is no longer certain.
    return Case("redundant columns", X, case.y, case.separable or None, None, case.margin or case.at_least)


def contradiction(rng):
    case = rng.choice([wide_gap, more_columns_than_rows, mixed_scales])(rng)
    row = rng.integers(len(case.y))
    return Case("contradiction", np.vstack([case.X, case.X[row]]), np.append(case.y, -case.y[row]), False)


KINDS = [
    wide_gap,
    thin_gap,
    thin_overlap,
    all_on_margin,
    near_capacity,
    more_columns_than_rows,
    lopsided,
    lattice,
    mixed_scales,
    redundant_columns,
    contradiction,
]


def disguise(case, rng):
    """Rotate, translate, scale, duplicate, shuffle and swap labels, each now and then."""
    X, y = case.X, case.y
    if case.margin or case.kind in ("thin overlap", "near capacity", "wide"):
        if rng.random() < 0.7:
            X = X @ np.linalg.qr(rng.standard_normal((X.shape[1],) * 2))[0]
        if rng.random() < 0.4:  # by no more than leaves the margin some digits
            X = X + rng.standard_normal(X.shape[1]) * (case.margin or 1e-8) * 10 ** rng.uniform(3, 9)
    unit = 1.0
    if X.dtype == np.float64 and rng.random() < 0.4:
        unit = 2.0 ** int(rng.choice([rng.integers(-40, 40), rng.integers(-800, 800)]))
        X = X * unit
    rows = np.arange(len(y))
    if rng.random() < 0.3:
        rows = np.append(rows, rng.integers(len(y), size=len(y)))
    rows = rng.permutation(rows)
    margins = {name: getattr(case, name) and getattr(case, name) * unit for name in ("margin", "at_least")}
    return replace(case, X=X[rows], y=y[rows] * rng.choice([-1, 1]), **margins)


def generate(seed):
    rng = np.random.default_rng(seed)
    return disguise(KINDS[seed % len(KINDS)](rng), rng)


def fractions(array):
    return np.vectorize(Fraction, otypes=[object])(np.asarray(array, dtype=float))


def exact_margin(X, y, w, b):
    scores = y * (X @ w + b)
    doubt = 4 * len(w) * EPS * (np.abs(X) @ np.abs(w) + abs(b))
    near = scores - doubt <= (scores + doubt).min()
    least = min(y[near] * (fractions(X[near]) @ fractions(w) + Fraction(b)))
    return float(least) / math.hypot(*w)


def exact_hull_gap(X, y, support):
    """P − N, and each column's Σλ|x|."""
    weights, sides = fractions(support.multipliers), y[support.rows]
    assert min(weights) >= 0
    for side in (-1, 1):
        weights[sides == side] /= weights[sides == side].sum()
    points = X[support.rows]
    return (weights * sides @ fractions(points)).astype(float), weights.astype(float) @ np.abs(points)


def rounding_allowance(X, y, result, bound):
    """The gap that float64 can account for, by the rule of docs/method.md. The result's own `floor` is not trusted."""
    scores, sizes = y * (X @ result.w + result.b), np.abs(X) @ np.abs(result.w) + abs(result.b)
    lost = (scores.min() - (scores - 8 * EPS * sizes).min()) / scores.min()
    drift = 4 * EPS * math.hypot(*exact_hull_gap(X, y, result.support)[1]) / (2 * bound)
    return min(1.5 * (lost + min(drift, 1) ** 2 / 2) + 8 * EPS, 1e-4)


def judge(case, result):
    """Assert that the result's claim is true, and that it finished wherever it should have."""
    X, y = case.X.astype(float), case.y
    size = np.abs(X).max()
    if result.status == "not_separable":
        difference, magnitude = exact_hull_gap(X, y, result.support)
        assert (np.abs(difference) <= 6 * EPS * magnitude).all(), "false witness"
        assert not case.separable, "separable data was called not separable"
        return
    assert result.status != "undecided", "undecided"
    assert case.separable is not False, "overlapping data was separated"
    margin = exact_margin(X, y, result.w, result.b)
    bound = math.hypot(*exact_hull_gap(X, y, result.support)[0]) / 2
    assert margin > 0, "the hyperplane does not separate"
    assert math.isclose(result.margin, margin, rel_tol=1e-10), "false margin"
    if result.status == "optimal":
        floor = rounding_allowance(X, y, result, bound)
        assert result.floor <= max(floor, 1e-9), "an inflated floor"
        assert 1 - margin / bound <= max(1e-9, floor), "the gap is open"
        rounding = 20 * math.sqrt(X.shape[1]) * EPS * size
        if case.margin:
            assert abs(margin - case.margin) <= 1e-9 * case.margin + rounding, "not the planted margin"
        if case.at_least:
            assert margin >= case.at_least * (1 - max(1e-9, floor)), "below a known margin"
    else:
        assert (case.margin or case.at_least or margin) <= RESOLVABLE * np.ptp(X, axis=0).max(), "unfinished"


def solves(case, seed):
    """Each way to the answer, as keywords for `refine`."""
    yield {}
    yield {"method": "paper"}
    yield {"init": hyperrefine.feasible(case.X, case.y)}
    rng = np.random.default_rng(seed)
    yield {"init": (rng.standard_normal(case.X.shape[1]), rng.normal()), "method": rng.choice(["block", "paper"])}


def tally(check, count, first=0):
    """Call `check(seed)` for many seeds, each with and without the kernels in turn. It yields the judged results."""
    outcomes, failures = Counter(), 0
    for seed in range(first, first + count):
        kernels.WORTH_LOADING = math.inf if seed // 100 % 2 else 0.0
        try:
            outcomes.update(f"{result.status} by {result.solver.get('stage')}" for result in check(seed))
        except Exception as error:
            failures += 1
            print(f"seed {seed}: {error!r}", flush=True)
    print(
        f"{count:,} problems, {failures} failures:",
        *(f"{n:>7,} {what}" for what, n in outcomes.most_common()),
        sep="\n",
    )
    return failures > 0


def check(seed):
    case = generate(seed)
    for keywords in solves(case, seed):
        result = hyperrefine.refine(case.X, case.y, time_limit=60, **keywords)
        judge(case, result)
        assert not hyperrefine.verify(case.X, case.y, result).faults
        yield result


if __name__ == "__main__":
    sys.exit(tally(check, *map(int, sys.argv[1:])))
