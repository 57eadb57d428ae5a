"""Every kind of rows gives what NumPy gives on the plain array."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from hyperrefine.numerics.arithmetic import as_dense
from hyperrefine.rows import sparse as sparse_rows
from hyperrefine.rows.block import Held
from hyperrefine.rows.dense import DenseRows
from hyperrefine.rows.stored import Scanning
from hyperrefine.rows.views import mirrored, rescaled

KINDS = {
    "dense": DenseRows,
    "float32 by columns": lambda X: DenseRows(np.asfortranarray(X, np.float32)),
    "sparse": lambda X: sparse_rows.SparseRows(sparse.csr_array(X)),
    "stored": lambda X: Scanning(memory=1024).rows([Held(part) for part in np.split(X, [3, 20])], 5, X.dtype),
}


@pytest.fixture(autouse=True, scope="module")
def threaded():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sparse_rows, "THREADED_ENTRIES", 10)
        yield


@pytest.mark.parametrize("view", [None, rescaled, mirrored])
@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=5)
@given(seed=st.integers(0, 2**32))
def test_the_operations(kind, view, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 4, (30, 5)) * rng.integers(2, size=(30, 5)) + [50.0, 0, 0, 0, 0]
    rows, y, centre, scale = KINDS[kind](X), rng.choice([-1.0, 1.0], 30), np.eye(5)[0] * 50, rng.uniform(1, 9, 5)
    if view is rescaled:
        rows, X = rescaled(rows, centre, scale), (X - centre) / scale
    if view is mirrored:
        rows, X = mirrored(rows, y), np.vstack([X * y[:, None], np.zeros(5)])
    v, origin, weights = rng.standard_normal((5, 2)), rng.standard_normal(5), rng.random(len(X))
    assert rows.magnitude >= np.linalg.norm(X)
    assert rows.dot(v) == pytest.approx(X @ v)
    assert rows.dot(v[:, 0], origin) == pytest.approx((X - origin) @ v[:, 0])
    assert rows.weighted_sum(weights) == pytest.approx(weights @ X)
    assert rows.weighted_sum(weights, origin) == pytest.approx(weights @ (X - origin))
    assert rows.deviations(weights, origin) == pytest.approx(np.sqrt(weights @ (X - origin) ** 2))
    assert as_dense(rows.take(np.array([29, 2, 2]))) == pytest.approx(X[[29, 2, 2]])
    assert rows.select(np.arange(1, 30, 3)).dot(v) == pytest.approx(X[1:30:3] @ v)
