"""The paper's Table 1, beside the peers.

table1.csv holds the figures of that table (from "An Iterative Geometric Approach to Optimizing Separating
Hyperplanes"), and `exact_margin`, bracketed to 1e-9 by a primal and a dual bound.
"""

import csv
import math
import statistics
import warnings
from pathlib import Path
from statistics import geometric_mean

import cvxpy as cp

import hyperrefine
from benchmarks import datasets, race
from benchmarks.harness import heading, headline, lead_of, milliseconds, report_targets, row, stopwatch, timed

TITLE = "The paper's Table 1"
METHOD = """
Each problem is the hard margin of two MNIST digits in raw float64 pixels, from the test set or the training set. The
test pairs and the first training pair are raced against every hard-margin peer, and the other training pairs against
DAQP and LinearSVC. CVXPY is slow, so the second table has four pairs. There, CVXPY with OSQP is the paper's baseline,
at its defaults and whatever its accuracy. The paper's method is `refine --method paper` from the result of
`feasible --solver clarabel`, with the paper's own figures in brackets.
"""
LIMIT = 6.0  # seconds for a peer
WITH_CVXPY = ("test 0-4", "test 4-6", "test 8-9", "train 0-4")


def name_of(entry):
    return "{split} {negative}-{positive}".format(**entry)


def data_of(entry, folder):
    return datasets.pair(*datasets.mnist(folder, entry["split"]), int(entry["negative"]), int(entry["positive"]))


def error_of(result, entry):
    return abs(result.margin / float(entry["exact_margin"]) - 1) if result.status == "optimal" else math.inf


def direct_osqp(X, y):
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    with warnings.catch_warnings(action="ignore"):  # on the hardest pairs it stops at its iteration limit
        cp.Problem(cp.Minimize(cp.sum_squares(w)), [cp.multiply(y, X @ w + b) >= 1]).solve(solver="OSQP")


def against_peers(entries, folder):
    """Print the first table, and yield its targets."""
    heading("Pair", "Margin", *race.COLUMNS)
    leads, errors = {"train": [], "test": []}, []
    for entry in entries:
        X, y = data_of(entry, folder)
        few = entry["split"] == "train" and leads["train"]
        found = race.race(X, y, ("DAQP", "LinearSVC") if few else race.HARD_PEERS, LIMIT)
        started = hyperrefine.refine(X, y, init=hyperrefine.feasible(X, y))
        errors += [error_of(found.ours.result, entry), error_of(started, entry)]
        leads[entry["split"]].append(found.lead)
        row(name_of(entry), f"{found.ours.result.margin:.10g}", *found.cells)
    yield "Worst error in a margin, with and without a start", "1e-9", f"{max(errors):.1e}", max(errors) <= 1e-9
    for split, label, wanted in (("train", "training", 40), ("test", "test", 6)):
        if leads[split]:
            headline(f"MNIST {label} pairs, hard margin", *leads[split])
            yield lead_of(f"The {label} pairs, geometric mean", wanted, geometric_mean(leads[split]))


def against_paper(entry, X, y):
    """Print a row of the second table, and yield its targets."""
    name, start, steps = name_of(entry), hyperrefine.feasible(X, y, solver="clarabel"), []
    error = error_of(hyperrefine.refine(X, y, init=start, method="paper", callback=steps.append), entry)
    ours, _ = timed(lambda: hyperrefine.refine(X, y))
    paper, _ = timed(lambda: hyperrefine.refine(X, y, init=start, method="paper"))
    osqp, _ = stopwatch(lambda: direct_osqp(X, y))
    path = {"paper_iterations": len(steps), "paper_mean_active": statistics.mean(step.active for step in steps)}
    row(name, *map(milliseconds, (ours, paper, osqp)), *(f"{round(path[key], 1)} ({entry[key]})" for key in path))
    off = max(abs(value / float(entry[key]) - 1) for key, value in path.items())
    what = f"{name}: the paper's method against the paper's figures, and its error"
    yield what, "2%, 1e-9", f"{off:.2%}, {error:.0e}", off <= 0.02 and error <= 1e-9
    if entry["split"] == "train":
        yield lead_of(f"{name}: `refine` against CVXPY with OSQP", 200, osqp / ours)
        yield lead_of(f"{name}: the paper's method against CVXPY with OSQP", 20, osqp / paper)


def main(arguments):
    entries = list(csv.DictReader(Path(__file__).with_name("table1.csv").read_text().splitlines()))
    entries = entries[:1] if arguments.smoke else entries
    targets = list(against_peers(entries, arguments.data))
    heading("Pair", "`refine`, ms", "The paper's method, ms", "CVXPY with OSQP, ms", "Iterations", "Mean active rows")
    for entry in entries:
        if name_of(entry) in WITH_CVXPY:
            targets += against_paper(entry, *data_of(entry, arguments.data))
    return report_targets(targets)
