import sys
from decimal import Decimal
from pathlib import Path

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
    pd.DataFrame(TABLES["plain"], index=pd.Index([1, 2, 3, 5, 80, 130, 210, 340], name=name)).to_parquet("data.parquet")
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
        ([*A[:5], float("nan"), *A[6:]], ["row 5", "nan"]),
        (WORDS, ["column x", "--drop"]),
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
    monkeypatch.delitem(sys.modules, "hyperrefine.formats.parquet", raising=False)
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    assert run("refine", "data.parquet").refused('pip install ".[parquet]"')
