"""What a new process pays. This module imports little, so that it can be that process."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import hyperrefine
from hyperrefine.numerics import kernels


def load_kernels():
    """Switch the kernels on, and solve a small problem of each common kind so that they are compiled and loaded."""
    from scipy import sparse

    kernels.WORTH_LOADING = 0.0
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((300, 200)), np.arange(300) % 2
    for rows in (X, X.astype(np.float32), sparse.csr_array(X * (rng.random(X.shape) < 0.05))):
        for C in (None, 1):
            hyperrefine.refine(rows, y, C=C)


def first_call(X, y, **keywords):
    """The seconds of `refine` in a new process that has its data in memory and has imported the package."""
    from scipy import sparse

    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "X.npz")
        np.save(path.with_name("y.npy"), y)
        sparse.save_npz(path, X, compressed=False) if sparse.issparse(X) else np.savez(path, X=X)
        return float(subprocess.check_output([sys.executable, "-m", __name__, path, json.dumps(keywords)]))


def _time_first_call(path, keywords):
    X, y = np.load(path).get("X"), np.load(path.with_name("y.npy"))
    if X is None:
        from scipy import sparse

        X = sparse.load_npz(path)
    start = time.perf_counter()
    hyperrefine.refine(X, y, **keywords)
    return time.perf_counter() - start


if __name__ == "__main__":
    print(_time_first_call(Path(sys.argv[1]), json.loads(sys.argv[2])))
