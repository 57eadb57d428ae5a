"""Decide every pair of classes, and time the proofs of overlap."""

import itertools
from collections import Counter
from functools import partial

import hyperrefine
from benchmarks import datasets, race
from benchmarks.datasets import pair
from benchmarks.harness import heading, headline, lead_of, milliseconds, report_targets, row, stopwatch, timed, times

TITLE = "Verdicts and proofs of overlap"
METHOD = """
Each hard-margin problem is solved once, within 15 s, and `verify` confirms its verdict. On two pairs that overlap,
`feasible` is then timed to its proof, and DAQP, PIQP and HiGHS until they give up.
"""
PAIRS = list(itertools.combinations(range(10), 2))
OVERLAPPING = [(2, 3), (2, 8), (3, 5), (3, 8), (4, 9), (5, 8), (7, 9)]
RACED = [(3, 5), (5, 8)]
LIMIT = 10.0  # seconds for a peer
TIME_LIMIT = 15.0


def decide(name, problems):
    """Print the verdicts on a family of problems, and return each one's status as `verify` confirms it."""
    runs = {key: race.solve_once(X, y, time_limit=TIME_LIMIT) for key, (X, y) in problems}
    statuses = {key: str(run.result.status) if run.is_proved else "unfinished" for key, run in runs.items()}
    counts, seconds = Counter(statuses.values()), [run.seconds for run in runs.values()]
    verdicts = [counts[status] for status in ("optimal", "not_separable", "unfinished")]
    row(name, *verdicts, f"{sum(seconds):.1f}", f"{max(seconds):.2f}")
    return statuses


def lead_on_overlap(key, X, y, limit):
    ours, _ = timed(lambda: hyperrefine.feasible(X, y))
    peer = race.fastest(X, y, None, None, ("DAQP", "PIQP", "HiGHS"), limit)
    row("{}-{}".format(*key), milliseconds(ours), peer, times(peer.seconds / ours))
    return peer.seconds / ours


def main(arguments):
    mnist, fashion = datasets.mnist(arguments.data), datasets.fashion(arguments.fashion)
    pairs, digits, raced = ([(5, 7), (5, 8)], [0], RACED[:1]) if arguments.smoke else (PAIRS, range(10), RACED)

    heading("Problems", "`optimal`", "`not_separable`", "Unfinished", "Total, s", "Slowest, s")
    numerals = decide("MNIST training pairs", ((key, pair(*mnist, *key)) for key in pairs))
    rest = decide("Each MNIST digit against the rest", ((k, (mnist[0], mnist[1] == k)) for k in digits))
    clothes = decide("Fashion-MNIST training pairs", ((key, pair(*fashion, *key)) for key in pairs))
    unfinished = [*numerals.values(), *rest.values(), *clothes.values()].count("unfinished")
    overlaps = [key for key, status in numerals.items() if status == "not_separable"]
    known = [key for key in OVERLAPPING if key in pairs]

    heading("MNIST training pair", "Proof of overlap, ms", "First peer to give up, ms", "Lead")
    leads = [lead_on_overlap(key, *pair(*mnist, *key), 0.2 if arguments.smoke else LIMIT) for key in raced]
    headline("MNIST, proof that classes overlap", *leads)

    X, y = pair(*mnist, 8, 9)
    exact, report = stopwatch(partial(hyperrefine.verify, X, y, hyperrefine.refine(X, y), exact=True))
    return report_targets(
        [
            ("Problems left unfinished", 0, unfinished, unfinished == 0),
            ("MNIST training pairs that overlap", f"the known {len(known)}", len(overlaps), overlaps == known),
            ("Fashion-MNIST 5-7", "not_separable", clothes[5, 7], clothes[5, 7] == "not_separable"),
            lead_of("Proof of overlap against the fastest peer, the worse pair", 10, min(leads)),
            ("`verify --exact` on MNIST train 8-9", "10 s", f"{exact:.1f} s", report.optimal and exact < 10),
        ]
    )
