"""The large factorisation and the products of sparse rows, against NumPy on the same matrices."""

import numpy as np
import pytest
from scipy import sparse

from hyperrefine.numerics import cholesky, threads
from hyperrefine.numerics.cholesky import Cholesky
from hyperrefine.numerics.linear import inner_products


@pytest.mark.parametrize(("dtype", "error"), [(np.float64, 1e-11), (np.float32, 1e-3)])
@pytest.mark.parametrize("size", [1, 7, 16, 50])
def test_the_factor_reads_the_upper_triangle_and_can_be_stopped_between_strips(size, dtype, error, monkeypatch):
    monkeypatch.setattr(cholesky, "STRIP", 8)
    monkeypatch.setattr(threads, "ENTRIES_PER_THREAD", 16)
    rng, calls = np.random.default_rng(size), []
    rows, x = rng.standard_normal((2 * size, size)), rng.standard_normal(size)
    matrix = rows.T @ rows
    upper = np.where(np.tri(size, k=-1), np.nan, matrix).astype(dtype)
    with threads.limited(2):
        factor = Cholesky(upper, lambda: calls.append(None))
    assert factor.solve(matrix @ x) == pytest.approx(x, abs=error)
    assert len(calls) == -(-size // 8)


def test_a_matrix_that_only_rounding_makes_indefinite_is_factorised():
    rows = np.random.default_rng(0).standard_normal((20, 300))
    matrix = rows.T @ rows
    x = Cholesky(matrix.copy(), lambda: None).solve(matrix[0])
    assert matrix @ x == pytest.approx(matrix[0], abs=1e-8)
    with pytest.raises(np.linalg.LinAlgError):
        Cholesky(matrix - 1e-3 * np.eye(300), lambda: None)


def test_a_matrix_that_overflowed_is_refused():
    with pytest.raises(np.linalg.LinAlgError), np.errstate(invalid="ignore"):
        Cholesky(np.diag(np.array([1, np.inf], np.float32)), lambda: None)


@pytest.mark.parametrize("count", [5, 400])
def test_products_of_sparse_rows_with_some_full_columns(count):
    rng = np.random.default_rng(0)
    rows = rng.standard_normal((count, 60)) * (rng.random((count, 60)) < np.arange(1, 61) ** -1.5)
    assert np.allclose(inner_products(sparse.csr_array(rows)), rows @ rows.T)
    assert np.allclose(inner_products(sparse.csr_array(rows[2:]), sparse.csr_array(rows)), rows[2:] @ rows.T)
