"""Rerun the paper's Table 1 beside the peers: python -m benchmarks.table1 mnist.npz FASHION

table1.csv holds the figures of that table (from "An Iterative Geometric Approach to Optimizing Separating
Hyperplanes"), and `exact_margin`, bracketed to 1e-9 by a primal and a dual bound.
"""

import csv
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path
from statistics import geometric_mean

import cvxpy as cp
import numpy as np

import hyperrefine
from benchmarks import peers
from benchmarks.harness import (
    PROGRAM,
    describe_machine,
    heading,
    load_mnist,
    pair,
    parse_arguments,
    report_targets,
    row,
    timed,
)


def direct_osqp(X, y):
    w, b = cp.Variable(X.shape[1]), cp.Variable()
    with warnings.catch_warnings(action="ignore"):  # on the hardest pairs it stops at its iteration limit
        cp.Problem(cp.Minimize(cp.sum_squares(w)), [cp.multiply(y, X @ w + b) >= 1]).solve(solver="OSQP")


def measure(entry, X, y, quick):
    figures = dict(entry)
    cold = hyperrefine.refine(X, y)
    figures["peer"], figures["peer_s"] = peers.fastest(peers.Task.of(X, y), cold.w, peers.HARD)
    figures["ours_s"], _ = timed(lambda: hyperrefine.refine(X, y))
    results = [cold, hyperrefine.refine(X, y, init=hyperrefine.feasible(X, y))]
    if not quick:
        start, steps = hyperrefine.feasible(X, y, solver="clarabel"), []
        results.append(hyperrefine.refine(X, y, init=start))
        results.append(hyperrefine.refine(X, y, init=start, method="paper", callback=steps.append))
        figures["iterations"], figures["mean_active"] = len(steps), statistics.mean(step.active for step in steps)
        figures["paper_s"], _ = timed(lambda: hyperrefine.refine(X, y, init=start, method="paper"))
        figures["osqp_s"], _ = timed(lambda: direct_osqp(X, y))
    errors = [abs(r.margin / float(entry["exact_margin"]) - 1) if r.status == "optimal" else np.inf for r in results]
    return figures | {"margin": cold.margin, "error": max(errors)}


def process_ratio(mnist):
    """The whole command on a test pair against importing NumPy, taking turns so that both meet the same noise."""
    commands = (
        [PROGRAM, "refine", mnist, "--split", "test", "--classes", "2", "6"],
        [sys.executable, "-c", "import numpy"],
    )
    times = ([], [])
    for _ in range(21):
        for command, own in zip(commands, times, strict=True):
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            own.append(time.perf_counter() - start)
    return statistics.median(times[0]), statistics.median(times[1])


def targets(table, mnist, quick):
    train, test = ([figures for figures in table if figures["split"] == split] for split in ("train", "test"))
    error = max(figures["error"] for figures in table)
    found = [("Worst error in a margin, with and without a start", "1e-9", f"{error:.1e}", error <= 1e-9)]

    def speed(what, wanted, part, slow, fast, summary=geometric_mean):
        ratio = summary([figures[slow] / figures[fast] for figures in part])
        found.append((what, f"{wanted}×", f"{ratio:.1f}×", ratio >= wanted))

    speed("Training pairs against the fastest peer, geometric mean", 30, train, "peer_s", "ours_s")
    speed("Training pairs against the fastest peer, the worst", 15, train, "peer_s", "ours_s", min)
    speed("Test pairs against the fastest peer, geometric mean", 6, test, "peer_s", "ours_s")
    if not quick:
        speed("Training pairs against CVXPY with OSQP, geometric mean", 200, train, "osqp_s", "ours_s")
        speed("The paper's method against CVXPY with OSQP, worst training pair", 20, train, "osqp_s", "paper_s", min)
        for key in ("iterations", "mean_active"):
            off = max(abs(figures[key] / float(figures[f"paper_{key}"]) - 1) for figures in table)
            found.append(
                (f"Worst difference from the paper's {key.replace('_', ' ')}", "2%", f"{off:.2%}", off <= 0.02)
            )
    ours, numpy = process_ratio(mnist)
    measured = f"{ours / numpy:.2f}× ({ours * 1e3:.0f} ms)"
    return [*found, ("The whole process on test 2-6 against `import numpy`", "3×", measured, ours <= 3 * numpy)]


def main(arguments):
    splits = {split: load_mnist(arguments.mnist, split) for split in ("test", "train")}
    slow = () if arguments.quick else ("CVXPY + OSQP, s", "Paper's method, s", "Iterations", "Mean active")
    heading("Pair", "Margin", "`refine`, ms", "Fastest peer, ms", "Lead", *slow)
    table = []
    for entry in csv.DictReader(Path(__file__).with_name("table1.csv").read_text().splitlines()):
        X, y = pair(*splits[entry["split"]], int(entry["negative"]), int(entry["positive"]))
        table.append(f := measure(entry, X, y, arguments.quick))
        cells = [f"{f['split']} {f['negative']}-{f['positive']}", f"{f['margin']:.10g}", f"{f['ours_s'] * 1e3:.1f}"]
        cells += [f"{f['peer']} {f['peer_s'] * 1e3:.0f}", f"{f['peer_s'] / f['ours_s']:.1f}×"]
        if slow:
            cells += [f"{f['osqp_s']:.1f}", f"{f['paper_s']:.2f}", f"{f['iterations']} ({f['paper_iterations']})"]
            cells += [f"{f['mean_active']:.1f} ({f['paper_mean_active']})"]
        row(*cells)
    return report_targets(targets(table, arguments.mnist, arguments.quick))


if __name__ == "__main__":
    given = parse_arguments(__doc__)
    describe_machine()
    sys.exit(main(given))
