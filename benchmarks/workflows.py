"""Whole jobs."""

import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

import hyperrefine
from benchmarks import datasets
from benchmarks.datasets import pair
from benchmarks.harness import at_least, at_most, peak_memory, report_targets, timed
from hyperrefine.api.tune import DEFAULT_GRID
from hyperrefine.formats.dataset import load_dataset
from hyperrefine.formats.reading import Request
from hyperrefine.formats.source import Source

TITLE = "Whole jobs"
METHOD = """
The rows on starts and `verify` are geometric means over the MNIST training pairs 0-4, 4-6 and 2-7. The row on threads
takes the worst of MNIST test 1-9, train 4-6, train 3-5 at C = 1, and Reuters' acq. `tune` and `GridSearchCV` search the
same values of C with five folds, both on every core.
"""
PAIRS = [(0, 4), (4, 6), (2, 7)]


def seconds(function, *arguments, **keywords):
    return timed(partial(function, *arguments, **keywords))[0]


def restarts(mnist):
    def measure(X, y):
        cold, result = timed(lambda: hyperrefine.refine(X, y))
        old = hyperrefine.refine(X[: -len(y) // 100], y[: -len(y) // 100])
        return (
            cold,
            seconds(hyperrefine.refine, X, y, init=old),
            seconds(lambda: hyperrefine.refine(X, y, init=hyperrefine.feasible(X, y))),
            seconds(hyperrefine.verify, X, y, result),
            seconds(np.dot, X, result.w),
        )

    times = [measure(*pair(*mnist, *classes)) for classes in PAIRS]
    cold, warm, staged, check, product = map(geometric_mean, zip(*times, strict=True))
    yield at_least("A cold start, over a warm one after 1% more rows", 4, cold, warm)
    yield at_most("`feasible` and then `refine`, over `refine` alone", 1.3, staged, cold)
    yield at_most("`verify`, over `X @ w`", 4, check, product)


def threads(mnist, folder):
    X, y = pair(*mnist, 3, 5)
    cases = [
        (*pair(*datasets.mnist(folder, "test"), 1, 9), None),
        (*pair(*mnist, 4, 6), None),
        (X / 255, y, 1),
        (*datasets.reuters(folder, "acq"), 1),
    ]
    times = [[seconds(hyperrefine.refine, X, y, C=C, n_jobs=jobs) for jobs in (-1, 1)] for X, y, C in cases]
    yield at_most("Every core, over one thread", 1, *max(times, key=lambda both: both[0] / both[1]))


def all_pairs(X, digits):
    together = seconds(hyperrefine.pairs, X, digits)
    apart = seconds(lambda: [hyperrefine.refine(X, digits, classes=(i, j)) for j in range(10) for i in range(j)])
    yield at_least("A loop of `refine` over the 45 MNIST pairs, over `pairs`", 1, apart, together)


def tuning(mnist):
    X, y = pair(*mnist, 3, 5)
    X, y = X[:4000] / 255, y[:4000]
    ours = seconds(hyperrefine.tune, X, y)
    search = GridSearchCV(SVC(kernel="linear"), {"C": DEFAULT_GRID}, cv=5, n_jobs=-1)
    what = f"`GridSearchCV` of SVC, over `tune`, on {len(y):,} rows of MNIST 3-5"
    yield at_least(what, 5, seconds(search.fit, X, y), ours)


def reading(mnist, path):
    table = np.column_stack(pair(*mnist, 1, 2))[:12_000]
    np.savetxt(path, table, "%d", ",", header=",".join([*(f"p{j}" for j in range(784)), "label"]), comments="")

    def load():
        return load_dataset(Source(str(path)), Request()).problem()

    loadtxt = seconds(np.loadtxt, path, delimiter=",", skiprows=1)
    yield at_most("Loading a {:,} × {} CSV, over `loadtxt`".format(*table.shape), 1.5, seconds(load), loadtxt)
    yield at_most("Its peak memory, over the array's", 3, peak_memory(load) / 1e6, table.nbytes / 1e6, " MB")


def main(arguments):
    mnist = [part[: 600 if arguments.smoke else None] for part in datasets.mnist(arguments.data)]
    with tempfile.TemporaryDirectory() as folder:
        # The grid search comes last, because its workers outlive it.
        jobs = [restarts(mnist), threads(mnist, arguments.data), all_pairs(*mnist)]
        jobs += [reading(mnist, Path(folder, "table.csv")), tuning(mnist)]
        return report_targets(target for job in jobs for target in job)
