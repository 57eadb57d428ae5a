"""The joint margin of several classes."""

import warnings

import cvxpy
import numpy as np
from scipy import sparse
from sklearn.datasets import load_digits
from sklearn.svm import LinearSVC

import hyperrefine
from benchmarks import datasets
from benchmarks.harness import at_least, heading, headline, milliseconds, report_targets, row, timed, timed_within

TITLE = "All classes in one problem"
METHOD = """
The joint margin, to a gap of 1e-9. Clarabel gets the hard margin on scikit-learn's digits through CVXPY, as one sparse
matrix of constraints, and is stopped after 30 s. LinearSVC's Crammer-Singer solver has no intercepts and C = 1000. That
is far above every multiplier, so its problem is the same hard margin; at C = 1e10 it loses digits and stalls. Its time
is at the loosest power of ten as `tol` that brings its margin within 1e-5 of the optimum. MNIST is the first 5,000
training rows, with pixels divided by 255.
"""
LIMIT = 30.0  # seconds for a peer
ACCURACY = 1e-5


def margin(X, y, W, b=0.0):
    scores = X @ W.T + b
    is_own = y[:, None] == np.arange(len(W))
    return (scores[is_own] - np.where(is_own, -np.inf, scores).max(axis=1)).min() / np.linalg.norm(W)


def clarabel(X, y):
    K, (rows, rivals) = y.max() + 1, np.nonzero(y[:, None] != np.arange(y.max() + 1))
    signs, points = sparse.csr_array(np.eye(K)[y[rows]] - np.eye(K)[rivals]), sparse.csr_array(X[rows])
    Z = sparse.hstack([signs[:, [k]].multiply(points) for k in range(K)])
    w, b = cvxpy.Variable(Z.shape[1]), cvxpy.Variable(K)
    cvxpy.Problem(cvxpy.Minimize(cvxpy.sum_squares(w) / 2), [Z @ w + signs @ b >= 1]).solve("CLARABEL")
    return margin(X, y, w.value.reshape(K, -1), b.value)


def crammer_singer(X, y, best):
    """Its seconds, and how far its margin is from the best."""
    for tol in 10.0 ** -np.arange(2, 9):
        model = LinearSVC(multi_class="crammer_singer", fit_intercept=False, C=1000, tol=tol, max_iter=10**6)
        with warnings.catch_warnings(action="ignore"):
            seconds, W = timed_within(lambda model=model: model.set_params(random_state=0).fit(X, y).coef_, LIMIT)
        if W is None or (error := 1 - margin(X, y, W) / best) <= ACCURACY:
            break
    return (LIMIT, None) if W is None else (seconds, error)


def main(arguments):
    X, y = load_digits(return_X_y=True)
    images, digits = datasets.mnist(arguments.data)
    count = 300 if arguments.smoke else 5000
    X, y, images, digits = X[:count], y[:count], images[:count] / 255, digits[:count]
    hyperrefine.refine(X, y, joint=True)
    heading("Problem", "hyperrefine, ms", "Gap", "Multipliers", "Peer", "Peer, ms", "Peer's error")
    results = []

    def ours(name, X, y, peer_name="", peer=None, **options):
        """Our seconds and the peer's."""
        seconds, result = timed(lambda: hyperrefine.refine(X, y, joint=True, **options))
        results.append(result)
        theirs, error = peer(result.margin) if peer else (None, None)
        cells = (
            (milliseconds(theirs) + " or more" * (error is None), "" if error is None else f"{error:.0e}")
            if peer
            else ("", "")
        )
        row(name, milliseconds(seconds), f"{result.gap:.0e}", f"{len(result.support.rows):,}", peer_name, *cells)
        return theirs, seconds

    def general(best):
        seconds, found = timed_within(lambda: clarabel(X, y), LIMIT)
        return (LIMIT, None) if found is None else (seconds, abs(1 - found / best))

    free = ours("Digits", X, y, "Clarabel", general)
    through_origin = ours(
        "Digits, no intercepts", X, y, "Crammer-Singer", lambda best: crammer_singer(X, y, best), intercept=False
    )
    ours("Digits, C = 0.001", X, y, C=0.001)
    _, hard = ours("MNIST", images, digits)
    _, soft = ours("MNIST, C = 0.01", images, digits, C=0.01)
    headline("All classes in one problem", through_origin[0] / through_origin[1])
    proved = sum(result.status == "optimal" for result in results)
    return report_targets(
        [
            ("Proved optimal", len(results), proved, proved == len(results)),
            at_least("Digits, against Clarabel", 100, *free),
            at_least("Digits with no intercepts, against Crammer-Singer", 2, *through_origin),
            (
                f"{count:,} MNIST rows, the slower margin",
                "under 30 s",
                f"{max(hard, soft):.1f} s",
                max(hard, soft) < 30,
            ),
        ]
    )
