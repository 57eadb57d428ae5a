"""Decide every pair of classes, and time the proofs of overlap: python -m benchmarks.verdicts mnist.npz FASHION"""

import itertools
import sys
import time
from collections import Counter

import hyperrefine
from benchmarks import peers
from benchmarks.harness import (
    describe_machine,
    heading,
    load_fashion,
    load_mnist,
    pair,
    parse_arguments,
    report_targets,
    row,
    timed,
    timed_within,
)

OVERLAPPING = [(2, 3), (2, 8), (3, 5), (3, 8), (4, 9), (5, 8), (7, 9)]
PAIRS = list(itertools.combinations(range(10), 2))


def decide(name, problems):
    """Print the verdicts on a family of problems, and return each one's status as `verify` confirms it."""
    statuses, times = {}, []
    for key, (X, y) in problems:
        start = time.perf_counter()
        result = hyperrefine.refine(X, y)
        times.append(time.perf_counter() - start)
        expect = "not-separable" if result.status == "not_separable" else "optimal"
        statuses[key] = str(result.status) if hyperrefine.verify(X, y, result, expect=expect) else "unfinished"
    counts = Counter(statuses.values())
    row(
        name, counts["optimal"], counts["not_separable"], counts["unfinished"], f"{sum(times):.1f}", f"{max(times):.2f}"
    )
    return statuses


def lead_on_overlap(key, X, y):
    task, fastest, name = peers.Task.of(X, y), 60.0, "none within 60 s"
    attempts = {"DAQP": peers.with_daqp(task), "PIQP": peers.with_piqp(task), "HiGHS": peers.with_highs(task)}
    for peer, settings in attempts.items():
        seconds, _ = timed_within(next(settings), fastest)
        name, fastest = (peer, seconds) if seconds < fastest else (name, fastest)
    ours, _ = timed(lambda: hyperrefine.feasible(X, y))
    row("{}-{}".format(*key), f"{ours:.2f}", f"{name} {fastest:.1f}", f"{fastest / ours:.1f}×")
    return fastest / ours


def main(arguments):
    mnist, fashion = load_mnist(arguments.mnist, "train"), load_fashion(arguments.fashion)

    heading("Problems", "`optimal`", "`not_separable`", "Unfinished", "Total, s", "Slowest, s")
    digits = decide("MNIST training pairs", ((key, pair(*mnist, *key)) for key in PAIRS))
    rest = decide("Each MNIST digit against the rest", ((k, (mnist[0], mnist[1] == k)) for k in range(10)))
    clothes = decide("Fashion-MNIST training pairs", ((key, pair(*fashion, *key)) for key in PAIRS))
    unfinished = [*digits.values(), *rest.values(), *clothes.values()].count("unfinished")
    overlaps = [key for key, status in digits.items() if status == "not_separable"]

    heading("MNIST training pair", "Proof of overlap, s", "First peer to give up, s", "Lead")
    lead = min(lead_on_overlap(key, *pair(*mnist, *key)) for key in OVERLAPPING)

    X, y = pair(*mnist, 8, 9)
    result = hyperrefine.refine(X, y)
    exact, report = timed(lambda: hyperrefine.verify(X, y, result, exact=True))
    return report_targets(
        [
            ("Problems left unfinished", 0, unfinished, unfinished == 0),
            ("MNIST training pairs that overlap", "these 7", len(overlaps), overlaps == OVERLAPPING),
            ("Fashion-MNIST 5-7", "not_separable", clothes[5, 7], clothes[5, 7] == "not_separable"),
            ("Proof of overlap against the fastest peer, worst pair", "10×", f"{lead:.1f}×", lead >= 10),
            ("`verify --exact` on MNIST train 8-9", "seconds", f"{exact:.1f} s", report.optimal and exact < 10),
        ]
    )


if __name__ == "__main__":
    given = parse_arguments(__doc__)
    describe_machine()
    sys.exit(main(given))
