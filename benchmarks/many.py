"""Many small problems in one call, and many hyperplanes in one check."""

import subprocess
import sys
from functools import partial

import daqp
import numpy as np
from scipy.optimize import nnls

import hyperrefine
from benchmarks import datasets
from benchmarks.harness import at_least, heading, headline, milliseconds, report_targets, row, timed, times
from benchmarks.peers import INTERCEPT_FEATURE

TITLE = "Many problems at once"
METHOD = """
One Gaussian dataset of 90 × 45 gets 2,000 random labellings, of which about half can be separated. `refine_many` uses
every core, and returns a proof for each. The peers are plain loops that give no proof: `scipy.optimize.nnls` on Lawson
and Hanson's least-distance form, and DAQP. "Agrees" counts the labellings on which a loop has our verdict and, within
1e-4, our margin. The checkpoints are 1,000 hyperplanes that approach the optimum of MNIST's test pair 4-6, and
`verify` is given that optimum.
"""
SHAPE = (90, 45)
FIRST_CALL = """
import sys, time, numpy as np, hyperrefine
X, labelings = np.load(sys.argv[1]).values()
start = time.perf_counter()
hyperrefine.refine_many(X, labelings)
print(time.perf_counter() - start)
"""


def loop_of_nnls(X, labelings):
    """Each loop returns the margins, with 0 where it finds the classes not separable."""
    (n, d), margins = X.shape, []
    columns, matrix = np.vstack([X.T, np.full(n, INTERCEPT_FEATURE)]), np.ones((d + 2, n))
    target = np.eye(1, d + 2, d + 1)[0]
    for y in labelings:
        np.multiply(columns, y, out=matrix[:-1])
        weights, distance = nnls(matrix, target, maxiter=10**6)
        margins.append(distance**2 / np.linalg.norm(matrix[:d] @ weights) if distance > 1e-9 else 0.0)
    return margins


def loop_of_daqp(X, labelings):
    (n, d), margins = X.shape, []
    rows, objective = np.column_stack([X, np.full(n, INTERCEPT_FEATURE)]), (np.eye(d + 1), np.zeros(d + 1))
    bounds = (np.full(n, 1e30), np.ones(n), np.zeros(n, np.int32))
    for y in labelings:
        _, value, status, _ = daqp.solve(*objective, rows * y[:, None], *bounds, primal_tol=5e-6)
        margins.append((2 * value) ** -0.5 if status == 1 else 0.0)
    return margins


def loop_of_refine(X, labelings):
    return [hyperrefine.refine(X, y).margin or 0.0 for y in labelings]


def first_call(X, labelings, folder):
    folder.mkdir(parents=True, exist_ok=True)
    np.savez(path := folder / "labelings.npz", X, labelings)
    seconds = float(subprocess.check_output([sys.executable, "-c", FIRST_CALL, path]))
    path.unlink()
    return seconds


def labellings(arguments):
    rng = np.random.default_rng(0)
    X, labelings = rng.standard_normal(SHAPE), rng.choice([-1.0, 1.0], (200 if arguments.smoke else 2000, SHAPE[0]))
    hyperrefine.refine_many(X, labelings)
    ours, results = timed(partial(hyperrefine.refine_many, X, labelings))
    assert all(result.status in ("optimal", "not_separable") for result in results)
    margins = [result.margin or 0.0 for result in results]

    heading("Solver", "Milliseconds", "Our lead", "Agrees")
    row("`refine_many`", milliseconds(ours), "", "")
    row("The same, as a first call", milliseconds(first_call(X, labelings, arguments.scratch)), "", "")
    alone, _ = timed(partial(hyperrefine.refine_many, X, labelings, n_jobs=1))
    row("The same, on one thread", milliseconds(alone), "", "")
    loops = {}
    for name, loop in (("`nnls`", loop_of_nnls), ("DAQP", loop_of_daqp), ("`refine`", loop_of_refine)):
        loops[name], found = timed(partial(loop, X, labelings))
        agreeing = np.isclose(found, margins, rtol=1e-4, atol=0).sum()
        row(f"A loop of {name}", milliseconds(loops[name]), times(loops[name] / ours), f"{agreeing:,}")
    headline("Random labellings", min(loops.values()) / ours)
    what = f"{len(labelings):,} labellings, against"
    return [at_least(f"{what} {name}", 2, loops[name], ours) for name in ("`nnls`", "DAQP")]


def checkpoints(arguments):
    X, y = datasets.pair(*datasets.mnist(arguments.data, "test"), 4, 6)
    count = 20 if arguments.smoke else 1000
    heading(f"{count:,} checkpoints", "`verify`, ms", "As many products X·w, ms")
    for name, C in (("Hard margin", None), ("Soft margin", 1e-6)):
        best = hyperrefine.refine(X, y, C=C)
        noise = np.random.default_rng(0).standard_normal((count, len(best.w))) * best.w.std()
        W, b = best.w + noise * np.logspace(0, -4, count)[:, None], np.full(count, best.b)
        ours, _ = timed(partial(hyperrefine.verify, X, y, (W, b), optimum=best))
        products, _ = timed(lambda W=W: [(X @ w).min() for w in W])
        row(name, milliseconds(ours), milliseconds(products))


def main(arguments):
    targets = labellings(arguments)
    checkpoints(arguments)
    return report_targets(targets)
