"""`diagnose` against the two linear programs that decide separation."""

import math

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import hyperrefine
from benchmarks.harness import heading, report_targets, row, timed, timed_within

WANTED = 5
TITLE = "Diagnosing separation"
METHOD = f"""Each design has 100 columns: ten factors of six levels as dummies, and 40 whole numbers from 0 to 9.
HiGHS solves, through SciPy, the program for overlap (some λ ≥ 1 has Σλ·z = 0) and, where that is infeasible, the
one for complete separation (some v has z·v ≥ 1). It gives the verdict alone, while the time of `diagnose` includes
the proof and the columns to blame. HiGHS is stopped once it has taken {WANTED + 1} times as long as `diagnose`, so a
lead marked > is a lower bound."""


def designs(count):
    rng = np.random.default_rng(0)
    X = np.hstack([*(np.eye(6)[rng.integers(6, size=count)] for _ in range(10)), rng.integers(10, size=(count, 40))])
    noisy = (X - X.mean(axis=0)) @ rng.normal(size=100) / 10 + rng.logistic(size=count) > 0
    scores = X[:, [60, 70, 80, 90, 0]] @ [2, -1, 1, -2, 3]
    yield "Noisy labels", "overlap", X, noisy
    yield "One level has one class", "quasi_complete", X, noisy | (X[:, 7] == 1)
    yield "A rule of five columns, with ties", "quasi_complete", X, np.where(scores == 0, noisy, scores > 0)
    yield "A rule of five columns", "complete", X, scores > 0


def by_programs(Z):
    count, width = Z.shape
    if linprog(np.zeros(count), A_eq=Z.T, b_eq=np.zeros(width), bounds=(1, None)).status == 0:
        return "overlap"
    is_complete = linprog(np.zeros(width), A_ub=-Z, b_ub=-np.ones(count), bounds=(None, None)).status == 0
    return "complete" if is_complete else "quasi_complete"


def main(arguments):
    count, leads, right = 5_000 if arguments.smoke else 200_000, [], []
    heading(f"Design of {count:,} rows", "Verdict", "Blamed columns", "`diagnose`, s", "HiGHS, s", "Lead")
    for name, planted, X, y in designs(count):
        hyperrefine.diagnose(X[:5000], y[:5000])
        ours, found = timed(lambda X=X, y=y: hyperrefine.diagnose(X, y))
        Z = sparse.csr_array(np.column_stack([X, np.ones(count)]) * np.where(y, 1, -1)[:, None])
        limit = (WANTED + 1) * ours
        theirs, verdict = timed_within(lambda Z=Z: by_programs(Z), limit)
        mark, theirs = ("> ", limit) if math.isinf(theirs) else ("", theirs)
        leads.append((theirs / ours, f"{mark}{theirs / ours:.1f}×"))
        right.append(
            found.separation == planted and verdict in (None, planted) and bool(hyperrefine.verify(X, y, found))
        )
        row(name, f"`{found.separation}`", len(found.columns), f"{ours:.2f}", f"{mark}{theirs:.1f}", leads[-1][1])
    lead, shown = min(leads)
    return report_targets(
        [
            ("Verdicts that are the planted ones, and verified", len(right), sum(right), all(right)),
            ("`diagnose` against HiGHS, worst design", f"{WANTED}×", shown, lead >= WANTED),
        ]
    )
