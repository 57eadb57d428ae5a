import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.conftest import EIGHT_W, EIGHT_X, EIGHT_Y

A, B, ROWS = EIGHT_X[:, 0], EIGHT_X[:, 1], EIGHT_X.tolist()
WORDS = ["cat"] * 4 + ["dog"] * 4
TABLES = {
    "plain": {"a": A, "b": B, "label": EIGHT_Y},
    "mixed types": {"kind": pa.array(WORDS).dictionary_encode(), "a": A.astype("int8"), "b": B.astype("float32")},
    "decimals": {"a": [Decimal(a) for a in A], "b": B, "Target": EIGHT_Y > 0},
    "list": {"id": range(8), "embedding": ROWS, "kind": WORDS},
    "fixed list": {"embedding": pa.array(ROWS, pa.list_(pa.float32(), 2)), "label": [w.encode() for w in WORDS]},
    "tensor": {"e": pa.FixedShapeTensorArray.from_numpy_ndarray(EIGHT_X), "label": EIGHT_Y},
    "list and plain": {"a": pa.array([[a] for a in A], pa.large_list(pa.float64())), "b": B, "label": EIGHT_Y},
}


@pytest.mark.parametrize("table", TABLES)
def test_the_usual_tables(run, table):
    pq.write_table(pa.table(TABLES[table]), "data.parquet", row_group_size=3)
    outcome = run("refine", "data.parquet")
    assert outcome.json["w"] == pytest.approx(EIGHT_W)
    assert run("refine", "-", stdin=Path("data.parquet").read_bytes()).json["w"] == outcome.json["w"]
    assert "8 of 8" in run("predict", "data.parquet", stdin=outcome.out).err


@pytest.mark.parametrize("name", [None, "sample"])
def test_a_frames_index_is_no_feature(run, name):
    pd.DataFrame({"a": A, "b": B, "kind": WORDS}, index=pd.Index([0, 1] * 4, name=name)).to_parquet("data.parquet")
    outcome = run("refine", "data.parquet")
    assert outcome.json["w"] == pytest.approx(EIGHT_W)
    assert "Left out" in outcome.err


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ([*ROWS[:5], [1.0], [1.0, 2, 3], ROWS[7]], ["row 5", "has 1 values", "first row has 2"]),
        ([*ROWS[:5], None, *ROWS[6:]], ["row 5", "missing"]),
        ([*ROWS[:5], [1.0, None], *ROWS[6:]], ["row 5", "missing"]),
        ([*A[:5], None, *A[6:]], ["row 5", "missing"]),
        ([*A[:5], float("nan"), *A[6:]], ["row 5", "missing"]),
        ([*map(str, A[:5]), "oops", "7", "5"], ["row 5", "column x", "oops", "--drop x"]),
        ([{"path": "a"}] * 8, ["column x", "struct", "--drop x"]),
    ],
)
def test_a_fault_is_named_with_its_place(run, column, words):
    pq.write_table(pa.table({"x": column, "label": EIGHT_Y}), "data.parquet", row_group_size=3)
    assert run("refine", "data.parquet").refused("data.parquet", *words)


def test_a_file_cut_short(run):
    pq.write_table(pa.table(TABLES["plain"]), "data.parquet")
    assert run("refine", "-", stdin=Path("data.parquet").read_bytes()[:-20]).refused("cut short")


def test_the_missing_extra_is_named(run, monkeypatch):
    pq.write_table(pa.table(TABLES["plain"]), "data.parquet")
    monkeypatch.delitem(sys.modules, "hyperrefine.formats.tables.parquet", raising=False)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert run("refine", "data.parquet").refused('pip install ".[parquet]"')


def test_list_columns_are_matched_by_name_and_length(run):
    one, two = [[a] for a in A], [[b, 0.0] for b in B]
    for name, columns in {"a": {"e": one, "f": two}, "b": {"f": two, "e": one}, "c": {"e": two, "f": one}}.items():
        pq.write_table(pa.table(columns | {"label": EIGHT_Y}), f"{name}.parquet")
    model = run("refine", "a.parquet").out
    assert run("verify", "b.parquet", stdin=model).code == 0
    assert "8 of 8" in run("predict", "b.parquet", stdin=model).err
    assert run("predict", "c.parquet", stdin=model).refused("not as long")


def test_labels_as_pandas_saves_them(run):
    np.save("X.npy", EIGHT_X)
    pd.Series(EIGHT_Y).to_csv("y.csv")
    pd.DataFrame({"y": WORDS}, index=list("abcdefgh")).to_parquet("y.parquet")
    for labels in ("y.csv", "y.parquet"):
        assert run("refine", "X.npy", "--labels", labels).json["w"] == pytest.approx(EIGHT_W)


def test_a_column_in_folder_names_is_not_lost_silently(run):
    pd.DataFrame(TABLES["plain"] | {"day": [1, 2] * 4}).to_parquet("data", partition_cols=["day"])
    assert run("refine", "data").refused("data/**/*.parquet")
    assert run("refine", "data/**/*.parquet").refused("--drop day")
    assert run("refine", "data/**/*.parquet", "--drop", "day").json["w"] == pytest.approx(EIGHT_W)
