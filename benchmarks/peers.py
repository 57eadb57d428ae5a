"""Other solvers of the hard margin, each set up as an expert would.

They get the data with constant columns dropped, centred and scaled, and already in the form that they take.
None of that is timed. Each peer yields calls that return w, from its loosest setting to its tightest.
"""

import warnings

import daqp
import highspy
import numpy as np
import piqp
from scipy import sparse
from scipy.optimize import nnls
from sklearn.svm import SVC, LinearSVC

HUGE_C = 1e10
# An intercept as a feature this large is in effect free, and keeps the Hessian the identity.
INTERCEPT_FEATURE = 100.0


def prepared(X):
    varying = np.ptp(X, axis=0) > 0
    Z = X[:, varying] - X[:, varying].mean(axis=0)
    return np.ascontiguousarray(Z / np.sqrt(np.mean(np.sum(Z * Z, axis=1))))


def margin(Z, y, w):
    """With the best intercept for w, whatever the peer's own was."""
    scores = Z @ w
    return (scores[y > 0].min() - scores[y < 0].max()) / 2 / np.linalg.norm(w)


def with_daqp(Z, y):
    (n, d), A = Z.shape, _constraints(Z, y, INTERCEPT_FEATURE)
    data = (np.eye(d + 1), np.zeros(d + 1), A, np.full(n, 1e30), np.ones(n), np.zeros(n, np.int32))
    for tol in (5e-6, 1e-7):
        yield lambda tol=tol: daqp.solve(*data, primal_tol=tol, iter_limit=10**6)[0][:d]


def with_piqp(Z, y):
    (n, d), A = Z.shape, np.asfortranarray(_constraints(Z, y, 1.0))
    hessian = np.asfortranarray(np.diag([1.0] * d + [0.0]))

    def solve(tol):
        solver = piqp.DenseSolver()
        solver.settings.eps_abs = solver.settings.eps_duality_gap_rel = tol
        solver.setup(hessian, np.zeros(d + 1), None, None, A, np.ones(n), None)
        solver.solve()
        return np.array(solver.result.x[:d])

    for tol in (1e-5, 1e-8):
        yield lambda tol=tol: solve(tol)


def with_svc(Z, y):
    for tol in (1e-4, 2e-5, 5e-6, 1e-6):
        yield lambda tol=tol: SVC(kernel="linear", C=HUGE_C, tol=tol, cache_size=2000).fit(Z, y).coef_[0]


def with_linear_svc(Z, y):
    def solve(tol, scaling):
        model = LinearSVC(loss="hinge", C=HUGE_C, tol=tol, intercept_scaling=scaling, max_iter=10**6, random_state=0)
        with warnings.catch_warnings(action="ignore"):
            return model.fit(Z, y).coef_[0]

    for setting in ((2e-5, 1), (5e-6, 1), (1e-5, 3)):
        yield lambda setting=setting: solve(*setting)


def with_nnls(Z, y):
    """Least-distance programming by Lawson and Hanson's reduction."""
    (n, d), A = Z.shape, _constraints(Z, y, INTERCEPT_FEATURE)
    matrix, target = np.ascontiguousarray(np.vstack([A.T, np.ones(n)])), np.eye(d + 2)[-1]
    yield lambda: matrix[:d] @ nnls(matrix, target, maxiter=10**6)[0]


def with_highs(X, y):
    """The linear program of any separator. It takes the raw pixels, which are sparse."""
    A = sparse.csr_array(_constraints(X, y, 1.0))
    n, d = A.shape

    def solve():
        solver = highspy.Highs()
        solver.silent()
        solver.addVars(d, np.full(d, -np.inf), np.full(d, np.inf))
        solver.addRows(n, np.ones(n), np.full(n, np.inf), A.nnz, A.indptr, A.indices, A.data)
        solver.run()
        return np.array(solver.getSolution().col_value[: d - 1])

    yield solve


def _constraints(Z, y, intercept):
    return np.column_stack([Z, np.full(len(Z), intercept)]) * y[:, None]


PEERS = {"DAQP": with_daqp, "PIQP": with_piqp, "SVC": with_svc, "LinearSVC": with_linear_svc, "nnls": with_nnls}
