"""Whole jobs: python -m benchmarks.workflows mnist.npz FASHION"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import hyperrefine
from benchmarks import peers, problems
from benchmarks.harness import (
    PROGRAM,
    at_least,
    at_most,
    describe_machine,
    load_mnist,
    pair,
    parse_arguments,
    peak_memory,
    report_targets,
    timed,
)
from benchmarks.table1 import direct_osqp
from hyperrefine.api.tune import DEFAULT_GRID
from hyperrefine.formats.dataset import load_dataset
from hyperrefine.formats.reading import Request
from hyperrefine.formats.source import Source

PAIRS = [(0, 4), (4, 6), (2, 7)]


def command(*words):
    return timed(lambda: subprocess.run([PROGRAM, *map(str, words)], capture_output=True, check=False))[0]


def all_pairs(path, mnist):
    osqp = timed(lambda: direct_osqp(*pair(*mnist, 4, 6)))[0]
    yield at_least(
        "OSQP on train 4-6 alone, over the `pairs` command on all 45",
        3,
        osqp,
        command("pairs", path, "--split", "train"),
    )


def many_small():
    data = [problems.random_labels(100, 80, seed) for seed in range(1000)]
    tasks = [peers.Task.of(*problem) for problem in data]
    ours = timed(lambda: [hyperrefine.refine(*problem) for problem in data])[0]
    for name, wanted in (("nnls", 3), ("SVC", 1)):
        calls = [next(peers.PEERS[name](task)) for task in tasks]
        yield at_most(
            f"1,000 problems of 100 × 80, over {name}", wanted, ours, timed(lambda c=calls: [f() for f in c])[0]
        )


def restarts(mnist):
    def measure(X, y):
        cold, result = timed(lambda: hyperrefine.refine(X, y))
        old = hyperrefine.refine(X[: -len(y) // 100], y[: -len(y) // 100])
        return (
            cold,
            timed(lambda: hyperrefine.refine(X, y, init=old))[0],
            timed(lambda: hyperrefine.refine(X, y, init=hyperrefine.feasible(X, y)))[0],
            timed(lambda: hyperrefine.verify(X, y, result))[0],
            timed(lambda: X @ result.w)[0],
        )

    times = [measure(*pair(*mnist, *classes)) for classes in PAIRS]
    cold, warm, staged, check, product = map(geometric_mean, zip(*times, strict=True))
    yield at_least("A cold start, over a warm one after 1% more rows", 3, cold, warm)
    yield at_most("`feasible` and then `refine`, over `refine` alone", 1.3, staged, cold)
    yield at_most("`verify`, over `X @ w`", 4, check, product)


def tuning(mnist):
    X, y = pair(*mnist, 3, 5)
    X, y = X[:4000] / 255, y[:4000]
    search = GridSearchCV(SVC(kernel="linear"), {"C": DEFAULT_GRID}, cv=5, n_jobs=-1)
    what = "`GridSearchCV` of SVC on both cores, over `tune`, on 4,000 rows of 3-5"
    yield at_least(what, 5, timed(lambda: search.fit(X, y))[0], timed(lambda: hyperrefine.tune(X, y))[0])


def whole_process(mnist, folder):
    times = []
    for classes in PAIRS:
        X, y = pair(*mnist, *classes)
        np.savez(folder / "pair.npz", X=X.astype(np.uint8), y=y)
        theirs = peers.fastest(peers.Task.of(X, y), hyperrefine.refine(X, y).w, ["svm-train"])[1]
        times.append((theirs, command("refine", folder / "pair.npz")))
    yield at_least("`svm-train`, over the whole `refine` process", 10, *map(geometric_mean, zip(*times, strict=True)))


@contextmanager
def one_core():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(allowed)})
    with threadpool_limits(1):
        yield
    os.sched_setaffinity(0, allowed)


def cores(mnist, test):
    X, y = pair(*mnist, 3, 5)
    cases = [
        (*pair(*test, 1, 9), None),
        (*pair(*mnist, 4, 6), None),
        (X / 255, y, 1),
        (*problems.text(20_000, 50_000), 1),
    ]
    times = []
    for X, y, C in cases:
        two = timed(lambda X=X, y=y, C=C: hyperrefine.refine(X, y, C=C))[0]
        with one_core():
            times.append((two, timed(lambda X=X, y=y, C=C: hyperrefine.refine(X, y, C=C))[0]))
    yield at_most("Two cores over one, on the worst of four problems", 1, *max(times, key=lambda t: t[0] / t[1]))


def tables(mnist, folder):
    X, y = pair(*mnist, 1, 2)
    table, path = np.column_stack([X, y])[:12_000], folder / "table.csv"
    np.savetxt(path, table, "%d", ",", header=",".join([*(f"p{j}" for j in range(784)), "label"]), comments="")

    def load():
        return load_dataset(Source(str(path)), Request()).problem()

    ours = timed(load)[0]
    yield at_most(
        "Loading a 12,000 × 785 CSV, over `loadtxt`",
        1.5,
        ours,
        timed(lambda: np.loadtxt(path, delimiter=",", skiprows=1))[0],
    )
    yield at_most("Its peak memory, over the array's", 3, peak_memory(load) / 1e6, table.nbytes / 1e6, " MB")
    header, _, body = path.read_text().partition("\n")
    path.write_text(header + "\n" + 10 * body)
    yield at_most("Ten times the rows, over that", 13, timed(load)[0], ours)


def main(arguments):
    mnist = load_mnist(arguments.mnist, "train")
    with tempfile.TemporaryDirectory() as name:
        jobs = [
            many_small(),
            restarts(mnist),
            cores(mnist, load_mnist(arguments.mnist, "test")),
            tables(mnist, Path(name)),
            whole_process(mnist, Path(name)),
            all_pairs(arguments.mnist, mnist),
            tuning(mnist),
        ]
        return report_targets(target for job in jobs if arguments.only in job.__name__ for target in job)


if __name__ == "__main__":
    given = parse_arguments(__doc__)
    describe_machine()
    sys.exit(main(given))
