"""Every shape of problem beside the fastest peer: python -m benchmarks.shapes mnist.npz FASHION"""

import sys
from statistics import geometric_mean
from unittest import mock

import numpy as np
from sklearn.datasets import load_breast_cancer

import hyperrefine
from benchmarks import peers, problems
from benchmarks.harness import (
    describe_machine,
    heading,
    load_fashion,
    load_mnist,
    pair,
    parse_arguments,
    peak_memory,
    report_targets,
    row,
    timed,
    timed_within,
)
from hyperrefine.rows.dense import DenseRows
from hyperrefine.rows.sparse import SparseRows

DENSE_SOFT = ["MNIST 3-5, C = 0.01", "MNIST 3-5, C = 1", "Fashion 0-6, C = 1", "Noisy, C = 1"]


def catalogue(arguments):
    """Each problem's data, its keywords, and the peer to race first."""
    mnist, fashion = load_mnist(arguments.mnist, "train"), load_fashion(arguments.fashion)

    def unit(images, *classes):
        X, y = pair(*images, *classes)
        return X / 255, y

    def cancer():
        X, y = load_breast_cancer(return_X_y=True)
        return X, 2.0 * y - 1

    def embedded(*classes):
        with np.load(arguments.embeddings) as arrays:
            return pair(arrays["X"], arrays["y"], *classes)

    found = {
        "Tiny, random labels": (lambda: problems.random_labels(100, 80), {}, "nnls"),
        "MNIST 5-6": (lambda: pair(*mnist, 5, 6), {}, "DAQP"),
        "Fashion 1-2": (lambda: pair(*fashion, 1, 2), {}, "DAQP"),
        "Tall, planted": (lambda: problems.planted(1_000_000, 50, 0.01), {}, "DAQP"),
        "Wide, random labels": (lambda: problems.random_labels(1000, 20_000), {}, "Gram SVC"),
        "Near capacity": (lambda: problems.random_labels(1700, 1000), {}, "PIQP"),
        "Breast cancer, unscaled": (cancer, {}, "PIQP"),
        DENSE_SOFT[0]: (lambda: unit(mnist, 3, 5), {"C": 0.01}, "intelex SVC"),
        DENSE_SOFT[1]: (lambda: unit(mnist, 3, 5), {"C": 1}, "intelex SVC"),
        DENSE_SOFT[2]: (lambda: unit(fashion, 0, 6), {"C": 1}, "intelex SVC"),
        DENSE_SOFT[3]: (lambda: problems.noisy(200_000, 50), {"C": 1}, "LinearSVC"),
        "Sparse, C = 1": (lambda: problems.text(50_000, 100_000), {"C": 1}, "LinearSVC"),
        "Sparse, C = 1, tol 1e-5": (lambda: problems.text(50_000, 100_000), {"C": 1, "tol": 1e-5}, "LinearSVC"),
    }
    if arguments.embeddings:
        found["Embeddings, fonts-games"] = (lambda: embedded("fonts", "games"), {}, "DAQP")
        found["Embeddings, devel-utils, C = 10"] = (lambda: embedded("devel", "utils"), {"C": 10}, "LinearSVC")
    return {name: entry for name, entry in found.items() if arguments.only in name}


def count_scans(X, solve):
    """Products with all of X, and the one pass that checks it."""
    scans = 1

    def counted(method):
        def call(rows, *arguments):
            nonlocal scans
            scans += rows.shape[0] == X.shape[0] and (rows.is_sparse or rows.shape[1] == X.shape[1])
            return method(rows, *arguments)

        return call

    kind = DenseRows if isinstance(X, np.ndarray) else SparseRows
    with mock.patch.multiple(kind, dot=counted(kind.dot), weighted_sum=counted(kind.weighted_sum)):
        solve()
    return scans


def measure(name, X, y, keywords, first):
    def solve():
        return hyperrefine.refine(X, y, **keywords)

    seconds, result = timed(solve)
    assert hyperrefine.verify(X, y, result, tol=result.tol), name
    product, memory = timed(lambda: X @ result.w)[0], peak_memory(solve)
    task = peers.Task.of(X, y, keywords.get("C"))
    names = dict.fromkeys([first, *(peers.SOFT if task.C else peers.HARD), *peers.PROGRAMS])
    optimum = hyperrefine.refine(X, y, C=task.C, init=result)
    peer, peer_seconds = peers.fastest(task, optimum.w, names)
    lead = peer_seconds / seconds
    figures = (
        f"{seconds * 1e3:.3g}" if seconds < 1 else f"{seconds * 1e3:.0f}",
        f"{memory / 1e6:.1f}",
        count_scans(X, solve),
    )
    against = (f"{peer} {peer_seconds * 1e3:,.1f}", f"{lead:.1f}×") if peer else ("none in 20 s", f"over {lead:,.0f}×")
    row(name, "{:,} × {:,}".format(*X.shape), *figures, f"{seconds / product:,.0f}", *against)
    return {"lead": lead, "seconds": seconds, "memory": memory, "objective": result.objective, "task": task}


def targets(table):
    def lead(what, wanted, ratio):
        return (what, f"{wanted}×", f"{ratio:.1f}×", ratio >= wanted)

    soft, sparse = [table[name]["lead"] for name in DENSE_SOFT], table["Sparse, C = 1"]
    objectives = [table[name]["objective"] for name in DENSE_SOFT[:3]]
    error = np.abs(np.divide(objectives, [14.681613, 812.56274, 3515.9355]) - 1).max()
    limit = 25 * sparse["seconds"]
    svc = min(timed_within(next(peers.with_svc(sparse["task"])), limit)[0], limit) / sparse["seconds"]
    return [
        ("The three known objectives, to their 8 digits", "1e-7", f"{error:.0e}", error < 1e-7),
        lead("Dense soft margin, geometric mean", 10, geometric_mean(soft)),
        lead("Dense soft margin, the worst", 1, min(soft)),
        lead("Near capacity", 2, table["Near capacity"]["lead"]),
        lead("Wide", 1.5, table["Wide, random labels"]["lead"]),
        lead("Sparse at 1e-5", 1, table["Sparse, C = 1, tol 1e-5"]["lead"]),
        lead("Sparse at 1e-9, against a peer at 1e-5", 0.2, sparse["lead"]),
        lead("Sparse at 1e-9 against SVC, which is stopped at 25×", 20, svc),
        ("Its memory", "2 GB", f"{sparse['memory'] / 1e9:.2f} GB", sparse["memory"] < 2e9),
    ]


def main(arguments):
    heading("Problem", "Shape", "`refine`, ms", "Memory, MB", "Scans", "In `X @ w`", "Fastest peer, ms", "Lead")
    table = {name: measure(name, *make(), *rest) for name, (make, *rest) in catalogue(arguments).items()}
    return 0 if arguments.only else report_targets(targets(table))


if __name__ == "__main__":
    given = parse_arguments(__doc__)
    describe_machine()
    sys.exit(main(given))
