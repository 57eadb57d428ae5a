"""HDF5 arrays that lie in other files, and those that AnnData and MATLAB encode."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest
from scipy import sparse

from tests.conftest import CASES, EIGHT_W, EIGHT_X, EIGHT_Y

X, Y = EIGHT_X, EIGHT_Y


def virtual(*mappings, path="data.h5"):
    """Each mapping is the rows of X, the source file, and the rows of its array of eight."""
    layout = h5py.VirtualLayout(X.shape, "f8")
    for rows, name, source_rows in mappings:
        source = h5py.VirtualSource(name, "X", X.shape)
        layout[rows] = source if source_rows is None else source[source_rows]
    with h5py.File(path, "w") as file:
        file.create_virtual_dataset("X", layout)
        file["y"] = Y
    return path


@pytest.fixture
def sources(run):
    with h5py.File("whole.h5", "w") as whole, h5py.File("half.h5", "w") as half, h5py.File("short.h5", "w") as short:
        whole["X"], short["X"] = X, X[:6]
        half.create_dataset("X", X.shape, "f8", chunks=(2, 2))[:4] = X[:4]
    virtual((np.s_[:], "whole.h5", None), path="nested.h5")
    virtual((np.s_[:], "half.h5", None), path="nested-half.h5")


@pytest.mark.usefixtures("sources")
@pytest.mark.parametrize(
    "mappings",
    [
        [(np.s_[:], "nested.h5", None)],
        [(np.s_[:4], "half.h5", np.s_[:4]), (np.s_[4:], "whole.h5", np.s_[4:])],
        [(np.s_[::2], "whole.h5", np.s_[::2]), (np.s_[1::2], "whole.h5", np.s_[1::2])],
        [([0, 1, 5], "whole.h5", [0, 1, 5]), ([2, 3, 4, 6, 7], "whole.h5", [2, 3, 4, 6, 7])],
    ],
)
def test_a_virtual_dataset(run, monkeypatch, mappings):
    path = Path(virtual(*mappings)).absolute()
    monkeypatch.chdir(path.parent.parent)
    assert run("refine", path).json["w"] == pytest.approx(EIGHT_W)


@pytest.mark.usefixtures("sources")
@pytest.mark.parametrize(
    ("mappings", "word"),
    [
        ([(np.s_[:], "half.h5", None)], "half.h5"),
        ([(np.s_[:], "nested-half.h5", None)], "written"),
        ([(np.s_[:4], "whole.h5", np.s_[:4]), (np.s_[4:], "short.h5", np.s_[4:])], "short.h5"),
        ([(np.s_[:], "short.h5", None)], "short.h5"),
        ([(np.s_[:4], "whole.h5", np.s_[:4]), (np.s_[3:7], "whole.h5", np.s_[3:7])], "no source"),
        ([(np.s_[:], "gone.h5", None)], "missing"),
        ([(np.s_[:], ".", None)], "itself"),
    ],
)
def test_fill_values_are_no_data(run, mappings, word):
    assert run("refine", virtual(*mappings)).refused(word)


def test_a_virtual_dataset_that_grows_with_its_sources(run):
    layout = h5py.VirtualLayout(X.shape, "f8", maxshape=(None, 2))
    for j in range(2):
        with h5py.File(f"{j}.h5", "w") as file:
            source = h5py.VirtualSource(file.create_dataset("X", data=X[:, j : j + 1], maxshape=(None, 1)))
        layout[: h5py.h5s.UNLIMITED, j : j + 1] = source[: h5py.h5s.UNLIMITED]
    with h5py.File("data.h5", "w") as file:
        file.create_virtual_dataset("X", layout)
        file["y"] = Y
    assert run("refine", "data.h5").json["w"] == pytest.approx(EIGHT_W)
    with h5py.File("1.h5", "a") as file:
        file["X"].resize(6, axis=0)
    assert run("refine", "data.h5").refused("1.h5", "written")


def test_raw_external_files(run):
    with h5py.File("data.h5", "w") as file:
        file.create_dataset("X", data=X, external=[("a.bin", 16, 64), ("b.bin", 0, h5py.h5f.UNLIMITED)])
        file["y"] = Y
    assert run("refine", "data.h5").json["w"] == pytest.approx(EIGHT_W)
    assert run("refine", "data.h5", "-o", "a.bin").refused("already uses")
    os.truncate("b.bin", 56)
    assert run("refine", "data.h5").refused("b.bin", "cut short")
    Path("a.bin").unlink()
    assert run("refine", "data.h5").refused("a.bin", "missing")


def test_a_large_user_block(run):
    with h5py.File("data.h5", "w", userblock_size=2**20) as file:
        file.update(X=X, y=Y)
    assert run("refine", "data.h5").json["w"] == pytest.approx(EIGHT_W)


def anndata(form, codes=Y):
    with h5py.File("data.h5ad", "w") as file:
        file.attrs["encoding-type"] = "anndata"
        file.update({"obsm/X_umap": -X, "obs/kind/codes": codes, "obs/kind/categories": ["B", "T"]})
        file["obs/kind"].attrs["encoding-type"] = "categorical"
        if form == "dense":
            file["X"] = X
        elif form:
            matrix = sparse.coo_array(X).asformat(form)
            file.update({f"X/{part}": getattr(matrix, part) for part in ("data", "indices", "indptr")})
            file["X"].attrs.update({"encoding-type": f"{form}_matrix", "shape": X.shape})
    return "data.h5ad"


@pytest.mark.parametrize("form", ["csr", "csc", "dense"])
def test_anndata(run, form):
    outcome = run("refine", anndata(form), "--y-key", "obs/kind")
    assert (outcome.json["w"], outcome.json["labels"]["positive"]) == (pytest.approx(EIGHT_W), "T")
    assert run("predict", "data.h5ad", stdin=outcome.out).out.split() == list("BBBBTTTT")
    assert run("refine", "data.h5ad").refused("--y-key", "obs/kind")
    embedded = run("refine", "data.h5ad", "--y-key", "obs/kind", "--x-key", "obsm/X_umap")
    assert embedded.json["w"] == pytest.approx(-np.array(EIGHT_W))


def test_faulty_anndata(run):
    assert run("refine", anndata(None), "--y-key", "obs/kind").refused("no array X", "--x-key")
    for key in ("obs/kind", "obs/kind/codes"):
        assert run("refine", anndata("csr", Y - 1), "--y-key", key).refused("no value in 4")
    with h5py.File(anndata("csr"), "a") as file:
        file["X/indices"][0] = 99
    assert run("refine", "data.h5ad", "--y-key", "obs/kind").refused("damaged")


@pytest.mark.parametrize("name", ["matlab-sparse.mat", "matlab-cellstr-labels.mat"])
def test_matlab_sparse_matrices_and_cells(run, name):
    assert run("refine", CASES / "files" / name).json["margin"] == pytest.approx(1.5)


def test_matlab_text_and_objects(run):
    with h5py.File("data.mat", "w") as file:
        file.update(X=X.T, y=np.array([list(b"yes" if label else b"no ") for label in Y], "u2").T, T=np.ones((1, 6)))
        for name, kind in (("X", "double"), ("y", "char"), ("T", "table")):
            file[name].attrs["MATLAB_class"] = np.bytes_(kind)
    assert run("refine", "data.mat").json["labels"] == {"negative": "no", "positive": "yes"}
    assert run("refine", "data.mat", "--x-key", "T", "--y-key", "y").refused("MATLAB table")
