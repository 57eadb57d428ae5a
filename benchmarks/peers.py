"""Other solvers, each set up as an expert would.

Dense data reaches them with constant columns dropped, centred, for a hard margin scaled, and as the arrays that they
take. None of that is timed. Each peer yields calls that return w, from its loosest setting to its tightest.
"""

import importlib.util
import shutil
import subprocess
import tempfile
import warnings
from functools import partial
from pathlib import Path
from typing import NamedTuple

import daqp
import highspy
import numpy as np
import piqp
from scipy import sparse
from scipy.optimize import nnls
from sklearn.datasets import dump_svmlight_file, load_svmlight_file
from sklearn.svm import SVC, LinearSVC

from hyperrefine.numerics.threads import cores

HUGE_C = 1e10
# An intercept as a feature this large is in effect free, and keeps the Hessian the identity.
INTERCEPT_FEATURE = 100.0
LARGEST_GRAM = 20_000  # rows
LARGEST_QP = 2000  # features


class Task(NamedTuple):
    raw: object
    Z: object  # as the peers get it
    y: np.ndarray
    C: float | None
    columns: object  # of the raw data that Z has

    @classmethod
    def of(cls, X, y, C=None):
        if sparse.issparse(X):
            return cls(X, X, y, C, slice(None))
        varying = np.ptp(X, axis=0) > 0
        Z = X[:, varying] - X[:, varying].mean(axis=0, dtype=np.float64)
        return cls(X, np.ascontiguousarray(Z / (1 if C else np.sqrt(np.mean(np.sum(Z * Z, axis=1))))), y, C, varying)

    @property
    def cost(self):
        return self.C or HUGE_C

    def quality(self, w):
        """The margin, or the reciprocal of the objective, with the best intercept for w whatever the peer's own was."""
        scores, y = self.Z @ w, self.y
        if self.C is None:
            return (scores[y > 0].min() - scores[y < 0].max()) / 2 / np.linalg.norm(w)
        b = np.partition(y - scores, k := int((y > 0).sum()) - 1)[k]
        return 1 / (w @ w / 2 + self.C * np.maximum(1 - y * (scores + b), 0).sum())


def with_daqp(task):
    if (d := task.Z.shape[1]) <= LARGEST_QP:
        n, A = len(task.y), _constraints(task.Z, task.y, INTERCEPT_FEATURE)
        data = (np.eye(d + 1), np.zeros(d + 1), A, np.full(n, 1e30), np.ones(n), np.zeros(n, np.int32))
        for tol in (5e-6, 1e-7):
            yield lambda tol=tol: daqp.solve(*data, primal_tol=tol, iter_limit=10**6)[0][:d]


def with_piqp(task):
    if (d := task.Z.shape[1]) > LARGEST_QP:
        return
    A, hessian = np.asfortranarray(_constraints(task.Z, task.y, 1.0)), np.asfortranarray(np.diag([1.0] * d + [0.0]))

    def solve(tol):
        solver = piqp.DenseSolver()
        solver.settings.eps_abs = solver.settings.eps_duality_gap_rel = tol
        solver.setup(hessian, np.zeros(d + 1), None, None, A, np.ones(len(A)), None)
        solver.solve()
        return np.array(solver.result.x[:d])

    for tol in (1e-5, 1e-8):
        yield lambda tol=tol: solve(tol)


def with_soft_piqp(task):
    """The primal with one slack variable a row. An interior-point method does not mind unscaled columns."""
    n, d = task.Z.shape
    A = sparse.csc_matrix(sparse.hstack([_constraints(task.Z, task.y, 1.0), sparse.eye_array(n)]))
    is_slack = np.arange(d + 1 + n) > d
    hessian = sparse.csc_matrix(sparse.diags_array(1.0 * (np.arange(d + 1 + n) < d)))

    def solve(tol):
        solver = piqp.SparseSolver()
        solver.settings.eps_abs = solver.settings.eps_duality_gap_rel = tol
        solver.setup(hessian, task.C * is_slack, None, None, A, np.ones(n), None, np.where(is_slack, 0, -np.inf))
        solver.solve()
        return np.array(solver.result.x[:d])

    yield from (partial(solve, tol) for tol in (1e-5, 1e-8))


def _tolerances(task):
    return (1e-3, 1e-4, 1e-5, 1e-6) if task.C else (1e-4, 2e-5, 5e-6, 1e-6)


def with_svc(task, make=SVC):
    for tol in _tolerances(task):
        yield lambda tol=tol: _flat(
            make(kernel="linear", C=task.cost, tol=tol, cache_size=2000).fit(task.Z, task.y).coef_
        )


def with_intelex(task):
    if importlib.util.find_spec("sklearnex"):
        from sklearnex.svm import SVC as IntelSVC

        yield from with_svc(task, IntelSVC)


def with_gram_svc(task):
    def solve(tol):
        model = SVC(kernel="precomputed", C=task.cost, tol=tol, cache_size=2000).fit(task.Z @ task.Z.T, task.y)
        a = np.zeros(len(task.y))
        a[model.support_] = model.dual_coef_[0]
        return a @ task.Z

    if len(task.y) <= LARGEST_GRAM and not sparse.issparse(task.Z):
        yield from (lambda tol=tol: solve(tol) for tol in _tolerances(task))


def with_linear_svc(task, scaling):
    """It penalises the intercept, so which scaling of that suits it best depends on the data."""

    def solve(tol):
        model = LinearSVC(loss="hinge", C=task.cost, tol=tol, intercept_scaling=scaling, max_iter=10**6, random_state=0)
        with warnings.catch_warnings(action="ignore"):
            return model.fit(task.Z, task.y).coef_[0]

    yield from (partial(solve, tol) for tol in _descent_tolerances(task))


def _descent_tolerances(task):
    return (1e-1, 1e-2, 3e-3, 1e-3, 3e-4, 1e-4, 1e-5) if task.C else (2e-5, 5e-6)


def with_multicore(task, scaling):
    """Multi-core LIBLINEAR's dual coordinate descent. As for LinearSVC, copying the rows into its lists is timed."""
    from liblinear.liblinearutil import problem, train

    Z = sparse.csr_matrix(task.Z)
    problem(task.y[:1], Z[:1])  # it compiles its copying loop on first use

    def solve(tol):
        model = train(task.y, Z, f"-q -s 3 -c {task.cost} -e {tol} -B {scaling} -m {cores()}")
        return model.get_labels()[0] * np.ctypeslib.as_array(model.w, (Z.shape[1],))

    yield from (partial(solve, tol) for tol in _descent_tolerances(task))


def with_rehline(task, scaling):
    """One ReLU a row, or for the hard margin one constraint. The intercept is a constant feature."""
    from rehline import ReHLine_solver

    constant = np.full((len(task.y), 1), float(scaling))
    Z = sparse.hstack([task.Z, constant], "csr") if sparse.issparse(task.Z) else np.hstack([task.Z, constant])
    ones = np.ones(len(task.y))
    if task.C:
        terms = {"X": Z, "U": -task.C * task.y[None], "V": task.C * ones[None]}
    else:
        terms = {"X": np.zeros((1, Z.shape[1])), "U": None, "V": None, "A": Z * task.y[:, None], "b": -ones}

    def solve(tol):
        return np.array(ReHLine_solver(**terms, tol=tol, max_iter=10**6, verbose=0).beta[:-1])

    yield from (partial(solve, tol) for tol in (1e-4, 3e-5, 1e-5, 1e-6, 1e-8))


def with_nnls(task):
    """Least-distance programming by Lawson and Hanson's reduction."""
    (n, d), A = task.Z.shape, _constraints(task.Z, task.y, INTERCEPT_FEATURE)
    matrix, target = np.ascontiguousarray(np.vstack([A.T, np.ones(n)])), np.eye(1, d + 2, d + 1)[0]
    yield lambda: matrix[:d] @ nnls(matrix, target, maxiter=10**6)[0]


def with_highs(task):
    """The linear program of any separator. It takes the raw data, which may be mostly zeros."""
    A = sparse.csr_array(_constraints(task.raw, task.y, 1.0))
    n, d = A.shape

    def solve():
        solver = highspy.Highs()
        solver.silent()
        solver.addVars(d, np.full(d, -np.inf), np.full(d, np.inf))
        solver.addRows(n, np.ones(n), np.full(n, np.inf), A.nnz, A.indptr, A.indices, A.data)
        solver.run()
        return np.array(solver.getSolution().col_value[: d - 1])

    yield solve


def with_svm_train(task):
    """The whole process, on the raw data as a text file."""

    def weights(model):
        lines = model.read_bytes().partition(b"\nSV\n")[2]
        model.write_bytes(lines)
        points, a = load_svmlight_file(model, n_features=task.raw.shape[1], zero_based=False)
        return a @ points

    settings = [["-t", 0, "-m", 2000, "-e", tol] for tol in _tolerances(task)]
    yield from _with_program(task, "svm-train", settings, weights)


def with_liblinear_train(task):
    def weights(model):
        w = np.array(model.read_text().partition("\nw\n")[2].split(), dtype=float)[:-1]
        return np.pad(w, (0, task.raw.shape[1] - len(w)))

    settings = [["-s", 3, "-e", tol, "-B", bias] for tol, bias in ((1e-1, 1), (1e-2, 1), (1e-3, 1), (1e-3, 10))]
    yield from _with_program(task, "liblinear-train", settings, weights)


def _with_program(task, program, settings, weights):
    if not shutil.which(program):
        return
    with tempfile.TemporaryDirectory() as folder:
        data, model = Path(folder, "data"), Path(folder, "model")
        dump_svmlight_file(task.raw, task.y, str(data), zero_based=False)

        def solve(setting):
            subprocess.run(
                list(map(str, [program, "-q", "-c", task.cost, *setting, data, model])), check=True, capture_output=True
            )
            # Both programs put the label +1 first when the labels are ±1. Reading the model back is not timed.
            return lambda: weights(model)[task.columns]

        yield from (lambda setting=setting: solve(setting) for setting in settings)


def _flat(coefficients):
    return (coefficients.toarray() if sparse.issparse(coefficients) else coefficients)[0]


def _constraints(Z, y, intercept):
    return np.column_stack([Z, np.full(len(Z), intercept)]) * y[:, None]


PEERS = {
    "DAQP": with_daqp,
    "PIQP": with_piqp,
    "sparse PIQP": with_soft_piqp,
    "SVC": with_svc,
    "intelex SVC": with_intelex,
    "Gram SVC": with_gram_svc,
    "nnls": with_nnls,
    "HiGHS": with_highs,
    "svm-train": with_svm_train,
    "liblinear-train": with_liblinear_train,
}
# These penalise the intercept, so each runs at several scalings of it. The name gives any scaling but 1.
for family, peer in {"LinearSVC": with_linear_svc, "LIBLINEAR": with_multicore, "ReHLine": with_rehline}.items():
    PEERS[family] = partial(peer, scaling=1)
    PEERS |= {f"{family} ({scaling})": partial(peer, scaling=scaling) for scaling in (0.3, 3, 10)}
