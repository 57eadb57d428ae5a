"""Ordinary data that is hard on a solver's numerics."""

import statistics
from functools import partial

import numpy as np

import hyperrefine
from benchmarks import datasets, problems, race
from benchmarks.harness import heading, milliseconds, report_targets, row, stopwatch

TITLE = "Awkward data"
METHOD = """
Unscaled columns, rare classes, no signal and low rank all occur in ordinary data, and each must end with a proof. Every
problem is solved once, is stopped after 15 s, and has its verdict confirmed by `verify`. Two columns of the embeddings
are about 5e-33 in size, and 800 of their rows with random labels are at the edge of being separable. The problems
after Debian's are generated.
"""
WANTED, TIME_LIMIT, DRAWS = 10.0, 15.0, 200


def catalogue(arguments):
    """Each problem's name, data and C."""
    shrink = 50 if arguments.smoke else 1
    with np.load(arguments.data / "stalling-embeddings.npz") as arrays:
        yield "Embeddings, shuffled labels", *datasets.pair(arrays["X"], arrays["y"], *np.unique(arrays["y"])), None
    X, y = datasets.pair(*datasets.mnist(arguments.data), 3, 5)
    yield "MNIST train 3-5, raw pixels", X[::shrink], y[::shrink], 1e10
    X, y = datasets.reuters(arguments.data, "earn", tfidf=False)
    yield "Reuters, earn, counts", X[::shrink], y[::shrink], 1e6
    X, y = datasets.debian(arguments.data, "utils", tfidf=False)
    yield "Debian, utils, counts", X[::shrink], y[::shrink], 1e6
    X, y = datasets.debian(arguments.data, "net")
    yield "Debian, net, with a generated timestamp", problems.dated(X[::shrink]), y[::shrink], 1
    yield "No signal", *problems.no_signal(100_000 // shrink, 100), 1000
    yield "A class of 0.2%", *problems.customers(500_000 // shrink, share=0.002), 0.001
    yield "A timestamp in milliseconds", *problems.customers(5000 // shrink, ticks=1e3), 1
    yield "A timestamp in nanoseconds", *problems.customers(5000 // shrink, ticks=1e9), 1
    yield "Word counts and a timestamp", *problems.dated_documents(2000 // shrink, 20_000), None
    words = problems.documents(20_000 // shrink, 5000 // shrink, 40)
    yield "Word counts, overlapping classes", *problems.with_noisy_labels(words, 0.6), None
    yield "Word counts, just separable", *problems.with_noisy_labels(words, 0.5), None
    yield "The same at a large C", *problems.with_noisy_labels(words, 0.5), 100
    yield "Random labels, near capacity", *problems.random_labels(4900 // shrink, 2500 // shrink), None
    yield "Float32 of rank 64", *problems.low_rank(3000 // shrink, 2048, 64), None


def shuffled_draws(embeddings, count):
    """The seconds of `feasible` on each draw, and how many ended without a verdict that `verify` confirms."""
    seconds, undecided = [], 0
    for seed in range(count):
        X, y = problems.shuffled(embeddings, 800, seed)
        elapsed, result = stopwatch(partial(hyperrefine.feasible, X, y, time_limit=2))
        expect = "not-separable" if result.status == "not_separable" else "separating"
        undecided += result.status == "undecided" or not hyperrefine.verify(X, y, result, expect=expect)
        seconds.append(elapsed)
    return seconds, undecided


def main(arguments):
    heading("Problem", "Shape", "C", "Status", "`refine`, ms")
    runs = []
    for name, X, y, C in catalogue(arguments):
        runs.append(race.solve_once(X, y, C=C, time_limit=TIME_LIMIT))
        row(name, "{:,} × {:,}".format(*X.shape), f"{C:g}" if C else "none", f"`{runs[-1].result.status}`", runs[-1])
    slowest = max(run.seconds for run in runs)
    seconds, undecided = shuffled_draws(datasets.embeddings(arguments.data)[0], 3 if arguments.smoke else DRAWS)
    measured = f"{milliseconds(max(seconds))} ms (median {milliseconds(statistics.median(seconds))} ms)"
    return report_targets(
        [
            race.all_proved(runs),
            ("The slowest", f"{WANTED:.0f} s", f"{slowest:.1f} s", slowest < WANTED),
            (f"`feasible` on {len(seconds)} draws of shuffled embeddings: undecided", 0, undecided, undecided == 0),
            ("The slowest draw", "1 s", measured, max(seconds) < 1),
        ]
    )
