"""Every kind of rows gives what NumPy gives on the plain array."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from hyperrefine.numerics import threads
from hyperrefine.numerics.arithmetic import as_dense
from hyperrefine.rows import sparse as sparse_rows
from hyperrefine.rows.block import Held
from hyperrefine.rows.dense import DenseRows
from hyperrefine.rows.stored import Scanning

KINDS = {
    "dense": DenseRows,
    "float32 by columns": lambda X: DenseRows(np.asfortranarray(X, np.float32)),
    "sparse": lambda X: sparse_rows.SparseRows(sparse.csr_array(X)),
    "stored": lambda X: Scanning(memory=1024).rows([Held(part) for part in np.split(X, [3, 20])], 5, X.dtype),
}


@pytest.fixture(autouse=True, scope="module")
def threaded():
    with pytest.MonkeyPatch.context() as patch, threads.limited(2):
        patch.setattr(threads, "ENTRIES_PER_THREAD", 10)
        yield


def first_and_sum(block, first, weights):
    return [first], block.weighted_sum(weights)


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=5)
@given(seed=st.integers(0, 2**32))
def test_the_operations(kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(-3, 4, (30, 5)) * rng.integers(2, size=(30, 5)) + [50.0, 0, 0, 0, 0]
    rows = KINDS[kind](X)
    v, origin, weights = rng.standard_normal((5, 2)), rng.standard_normal(5), rng.random(len(X))
    assert rows.magnitude >= np.linalg.norm(X)
    assert rows.dot(v) == pytest.approx(X @ v)
    assert rows.dot(v[:, 0], origin) == pytest.approx((X - origin) @ v[:, 0])
    assert rows.weighted_sum(weights) == pytest.approx(weights @ X)
    assert rows.weighted_sum(weights, origin) == pytest.approx(weights @ (X - origin))
    assert rows.deviations(weights, origin) == pytest.approx(np.sqrt(weights @ (X - origin) ** 2))
    assert as_dense(rows.take(np.array([29, 2, 2]))) == pytest.approx(X[[29, 2, 2]])
    firsts, total = rows.reduce(first_and_sum, lambda one, other: (one[0] + other[0], one[1] + other[1]), weights)
    assert firsts == ([0, 3, 20] if kind == "stored" else [0])
    assert total == pytest.approx(weights @ X)
    assert rows.select(np.arange(1, 30, 3)).dot(v) == pytest.approx(X[1:30:3] @ v)


@pytest.mark.parametrize("dtype", ["f4", "u1", "?", ">f4", "f2"])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, lambda X: X[::-1]])
def test_narrow_types_are_multiplied_in_float64(either_core, dtype, layout):
    rng = np.random.default_rng(0)
    X = layout((rng.random((101, 37)) * 256 * rng.integers(2, size=(101, 37))).astype(dtype))
    v, weights, wide = rng.random(37), rng.random(202)[::2], X.astype(np.float64)
    assert DenseRows(X).dot(v) == pytest.approx(wide @ v, rel=1e-14)
    assert DenseRows(X).weighted_sum(weights) == pytest.approx(weights @ wide, rel=1e-14)


@pytest.mark.parametrize("order", "CF")
def test_a_product_keeps_nan_even_beside_a_zero(either_core, order):
    X = np.ones((40, 40), np.float32, order)
    X[3, 5] = np.nan
    assert np.flatnonzero(np.isnan(DenseRows(X).dot(np.zeros(40)))).tolist() == [3]
    assert np.flatnonzero(np.isnan(DenseRows(X).weighted_sum(np.zeros(40)))).tolist() == [5]
