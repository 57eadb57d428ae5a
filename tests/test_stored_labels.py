"""Labels and weights stay with their blocks. A small --memory makes small files count as large."""

import pickle
from pathlib import Path

import dask.array as da
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hyperrefine
from hyperrefine.api import overlap
from hyperrefine.model import problem
from hyperrefine.rows.block import Held
from hyperrefine.rows.column import StoredColumn
from hyperrefine.rows.stores import Partition
from tests.test_scale import HARD, SMALL, X, Y, is_optimum

# A third class fills whole blocks and is sprinkled over the others, and some rows have no weight.
THREE = np.where((np.arange(len(Y)) % 50 == 0) | (np.arange(len(Y)) // 700 == 1), 5, Y)
WEIGHTS = np.random.default_rng(1).integers(4, size=len(Y)).astype(np.float32)


@pytest.fixture
def never_whole(monkeypatch):
    monkeypatch.setattr(StoredColumn, "__array__", lambda *_, **__: pytest.fail("a column was read whole"))


@pytest.fixture
def stored_labels(monkeypatch, never_whole):
    """The test must have posed its problems with labels in a stored column."""
    monkeypatch.setattr(problem, "labels_for", lambda *_: pytest.fail("the labels were in memory"))


def npy(y, **_):
    np.save("X.npy", X)
    np.save("y.npy", y)
    return "X.npy", "--labels", "y.npy"


def npy_shards(y, **_):
    for number, rows in enumerate(np.split(np.arange(len(y)), [10, 1900])):
        np.save(f"X{number}.npy", X[rows])
        np.save(f"y{number}.npy", y[rows])
    return "X*.npy", "--labels", "y*.npy"


def npz(y, **more):
    np.savez("data.npz", X=X, y=y[:, None], **more)
    return ("data.npz",)


def npz_shards(y, **more):
    Path("shards").mkdir()
    for number, rows in enumerate(np.split(np.arange(len(y)), [10, 1900])):
        np.savez(f"shards/{number}.npz", X=X[rows], y=y[rows], **{name: one[rows] for name, one in more.items()})
    return ("shards",)


def hdf5(y, **more):
    with h5py.File("data.h5", "w") as file:
        file.update(X=X, **more)
        file.create_dataset("y", data=np.char.encode(y) if y.dtype.kind == "U" else y, compression="gzip", chunks=True)
    return ("data.h5",)


def parquet(y, **more):
    table = pa.table({**{f"x{j}": X[:, j] for j in range(X.shape[1])}, "label": y, **more})
    pq.write_table(table, "data.parquet", row_group_size=1100)
    return ("data.parquet",)


def parquet_shards(y, **more):
    Path("shards").mkdir()
    for number, rows in enumerate(np.split(np.arange(len(y)), [10, 1900])):
        columns = {"x": list(X[rows]), "label": y[rows], **{name: one[rows] for name, one in more.items()}}
        pq.write_table(pa.table(columns), f"shards/{number}.parquet")
    return ("shards",)


WITH_WEIGHTS = [npz, npz_shards, hdf5, parquet, parquet_shards]
FORMATS = [npy, npy_shards, *WITH_WEIGHTS]
BY_CLASSES = hyperrefine.refine(X, THREE, classes=(-1, 1), standardize=True)
BY_WEIGHTS = hyperrefine.refine(X, Y, sample_weight=WEIGHTS, standardize=True)


@pytest.mark.parametrize("write", FORMATS)
def test_a_hard_margin_never_holds_the_labels(run, stored_labels, write):
    data = write(np.where(Y > 0, "yes", "né"))
    assert run("feasible", *data, *SMALL).code == 0
    outcome = run("refine", *data, *SMALL)
    assert is_optimum(outcome.json, HARD)
    assert f"negative 'né' ({(Y < 0).sum():,}), positive 'yes' ({(Y > 0).sum():,})" in outcome.err
    assert run("verify", *SMALL, stdin=outcome.out).code == 0


@pytest.mark.parametrize("write", [npy_shards, npz, parquet])
def test_nor_the_rows_of_two_chosen_classes(run, stored_labels, write):
    outcome = run("refine", *write(THREE), "--classes", -1, 1, "--standardize", "--memory", "200KB")
    assert is_optimum(outcome.json, BY_CLASSES)
    assert run("verify", "--memory", "200KB", stdin=outcome.out).code == 0
    again = run("refine", outcome.json["data"]["path"], "--init", "-", "--memory", "200KB", stdin=outcome.out)
    assert is_optimum(again.json, BY_CLASSES)


@pytest.mark.parametrize("write", WITH_WEIGHTS)
def test_nor_the_weights(run, stored_labels, write):
    outcome = run("refine", *write(Y, sample_weight=WEIGHTS), "--standardize", "--memory", "200KB")
    assert is_optimum(outcome.json, BY_WEIGHTS)


def test_nor_a_dask_vector(stored_labels):
    features, labels, weights = da.from_array(X, (1400, 8)), da.from_array(THREE, 2000), da.from_array(WEIGHTS, 1700)
    result = hyperrefine.refine(features, labels, classes=(-1, 1), standardize=True)
    assert result.support.rows.tolist() == BY_CLASSES.support.rows.tolist()
    assert hyperrefine.verify(features, labels, result)
    result = hyperrefine.refine(features, da.from_array(Y, 1500), sample_weight=weights, standardize=True)
    assert result.margin == pytest.approx(BY_WEIGHTS.margin, rel=1e-9)


@pytest.mark.parametrize("memory", ["200KB", "300KB"])  # with the second, the chosen rows fit in memory
def test_a_soft_margin_reads_the_columns_that_it_needs(run, memory):
    start = hyperrefine.refine(X, THREE, classes=(-1, 1), C=0.1, class_weight="balanced", sample_weight=WEIGHTS)
    data = (*npz(THREE, sample_weight=WEIGHTS), "--classes", -1, 1, "-C", 0.1, "--class-weight", "balanced")
    soft = run("refine", *data)
    assert soft.json["objective"] == pytest.approx(start.objective, rel=1e-9)
    again = run("refine", *data, "--memory", memory, "--init", "-", stdin=soft.out)
    assert again.json["objective"] == pytest.approx(start.objective, rel=1e-9)
    assert run("verify", "--memory", memory, stdin=soft.out).code == 0


def test_pairs_reads_every_label(run):
    assert run("pairs", *npy(Y), *SMALL).json["pairs"][0]["margin"] == pytest.approx(HARD.margin, rel=1e-9)


def test_identical_rows_are_named_from_a_sample(run, stored_labels, monkeypatch):
    monkeypatch.setattr(overlap, "SAMPLED_POINTS", 4)
    nearest = int(HARD.support.rows[0])
    points = X + 5 * Y[:, None].astype(np.float32) * HARD.w.astype(np.float32) / np.linalg.norm(HARD.w).item()
    other = int(np.flatnonzero(Y[nearest] != Y)[-1])
    points[[nearest, other]] = X[nearest]
    np.savez("data.npz", X=points, y=Y)
    outcome = run("refine", "data.npz", *SMALL)
    assert outcome.json["status"] == "not_separable"
    assert f"different labels: {min(nearest, other)} and {max(nearest, other)}." in outcome.err


def test_faults_name_their_row_in_the_whole_file(run):
    assert run("refine", *npz(np.where(np.arange(len(Y)) == 2500, np.nan, Y)), *SMALL).refused("row 2500", "nan")
    assert run("refine", *npz(Y, sample_weight=2499.0 - np.arange(len(Y))), *SMALL).refused("row 2500", "-1")
    assert run("refine", *npz(Y, sample_weight=1.0 * (Y > 0)), *SMALL).refused("only one class has any weight")
    assert run("refine", *npz(THREE), *SMALL).refused("more than two labels (-1, 1, 5)")
    assert run("refine", *npz(Y[:-1]), *SMALL).refused("3,000 rows", "2,999 labels")
    with pytest.raises(hyperrefine.InputError, match="labels have masked entries"):
        hyperrefine.refine(da.from_array(X), da.ma.masked_equal(da.from_array(THREE, 900), 5))


def test_two_spellings_of_a_label_are_one(run):
    labels = np.where(Y > 0, np.where(np.cumsum(Y > 0) < 100, "caf\xe9", "cafe\u0301"), "bar")
    assert run("refine", *npy(labels), *SMALL).json["labels"] == {"negative": "bar", "positive": "caf\xe9"}


@settings(max_examples=20)
@given(seed=st.integers(0, 2**32))
def test_a_column_acts_as_its_array(seed):
    rng = np.random.default_rng(seed)
    values, cuts = np.cumsum(rng.integers(1, 4, 50)), [np.unique(rng.integers(1, 50, 5)) for _ in range(2)]
    column = StoredColumn.of_blocks([Held(part) for part in np.split(values, cuts[0])], values.dtype)
    column = pickle.loads(pickle.dumps(column.cut(Partition(np.diff([0, *cuts[1], 50]).tolist()))))
    indices, sought = rng.integers(-50, 50, (4, 2)), rng.integers(-2, 160, 20)
    for key in (indices, 7, slice(3, 40), indices[:0, 0]):
        assert np.array_equal(column[key], values[key])
    assert (column.min(), column.max(), column.sum()) == (values.min(), values.max(), values.sum())
    assert np.array_equal(np.searchsorted(column, sought), values.searchsorted(sought))
    assert np.array_equal(column[values % 2 == 0], values[values % 2 == 0])
    assert np.array_equal(2 * column + column.astype(float), 3 * values)
