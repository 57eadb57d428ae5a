"""Frames with text, gaps and identifiers, from Python."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

import hyperrefine
from hyperrefine import InputError
from tests.conftest import EIGHT_W, EIGHT_X, EIGHT_Y, SAMPLES

pytestmark = pytest.mark.filterwarnings("ignore:(Left out|Filled in)")

PATH = SAMPLES / "seedlings.csv"
READERS = {
    "pandas": lambda: pd.read_csv(PATH),
    "nullable": lambda: pd.read_csv(PATH).convert_dtypes(),
    "arrow": lambda: pd.read_csv(PATH, dtype_backend="pyarrow"),
    "categories": lambda: pd.read_csv(PATH, dtype={"soil": "category", "shade": "category"}),
    "objects": lambda: pd.read_csv(PATH).astype(object),
    "polars": lambda: pl.read_csv(PATH),
}


def seedlings(kind="pandas"):
    frame = READERS[kind]()
    return frame[[name for name in frame.columns if name != "class"]], frame["class"]


@pytest.mark.parametrize("missing", ["mean", "drop"])
@pytest.mark.parametrize("kind", READERS)
def test_a_frame_gives_what_its_file_does(run, kind, missing):
    X, y = seedlings(kind)
    from_file = run("refine", PATH, "-C", 1, "--missing", missing)
    with pytest.warns(UserWarning, match="Left out column SeedlingID"):
        result = hyperrefine.refine(X, y, C=1, missing=missing)
    assert result.objective == pytest.approx(from_file.json["objective"], rel=1e-8)
    assert result.data["coding"] == from_file.json["data"]["coding"]
    assert hyperrefine.verify(X, y, result).bound_from == "result"
    hyperrefine.save(result, "h.json")
    assert hyperrefine.predict(X, result).tolist() == run("predict", PATH, "h.json").out.split()
    assert run("verify", PATH, "h.json").code == 0


def test_gaps_are_refused_in_pythons_words():
    with pytest.raises(InputError, match=r"4 in column height_cm, 2 in column shade.*missing='mean'"):
        hyperrefine.refine(*seedlings(), C=1)


def test_tune_and_pairs_record_the_coding():
    X, y = seedlings()
    tuned = hyperrefine.tune(X, y, grid=[1], missing="drop")
    model = hyperrefine.pairs(X, np.arange(60) % 3, C=1, missing="drop")
    assert hyperrefine.verify(X, y, tuned)
    assert hyperrefine.verify(X, np.arange(60) % 3, model)
    for fitted in (tuned, model, model.pairs[0]):
        assert hyperrefine.predict(X[:7], fitted).tolist() == hyperrefine.predict(X, fitted)[:7].tolist()


def test_an_unseen_level_is_all_zeros():
    result = hyperrefine.refine(pd.DataFrame({"deck": [1, 2, 1, 2]}), [0, 1, 0, 1], categorical=["deck"])
    with pytest.warns(UserWarning, match="1 row has an unseen level"):
        scores = hyperrefine.predict(pl.DataFrame({"deck": [2.0, 3.0]}), result, output="scores")
    assert scores == pytest.approx([1, result.b])


@pytest.mark.parametrize("frame", [pd.DataFrame({"e": list(EIGHT_X)}), pl.DataFrame({"e": EIGHT_X.tolist()})])
def test_a_column_of_vectors(frame):
    result = hyperrefine.refine(frame, EIGHT_Y)
    assert (result.w.tolist(), result.data["feature_names"]) == (pytest.approx(EIGHT_W), ["e[0]", "e[1]"])
    assert hyperrefine.predict(frame, result).tolist() == EIGHT_Y.tolist()


def test_a_frame_with_no_names():
    frame = pd.DataFrame(EIGHT_X).assign(x=list("abababab")).set_axis([0, 1, 2], axis=1)
    result = hyperrefine.refine(frame, EIGHT_Y)
    assert len(result.w) == 4
    assert hyperrefine.predict(frame[7:], result).tolist() == [1]


def test_a_rising_column_is_asked_about_unless_it_is_float():
    frame = pd.DataFrame(EIGHT_X, columns=["a", "b"]).assign(tag=[3, 4, 9, 11, 12, 20, 21, 30])
    with pytest.raises(InputError, match=r"column tag .* float"):
        hyperrefine.refine(frame, EIGHT_Y)
    assert len(hyperrefine.refine(frame.astype(float), EIGHT_Y).w) == 3


def test_the_gaps_of_an_array_are_filled_without_changing_it():
    X = np.array([[0, 0], [np.nan, 2], [4, 0], [8, 2]])
    result = hyperrefine.refine(X, [0, 0, 1, 1], missing="mean")
    assert result.w == pytest.approx(hyperrefine.refine(np.nan_to_num(X, nan=4), [0, 0, 1, 1]).w)
    assert hyperrefine.predict(X, result).tolist() == [0, 0, 1, 1]
    assert np.isnan(X[1, 0])


def test_unicode_forms_of_a_label_are_one_label():
    result = hyperrefine.refine(EIGHT_X, ["a"] * 4 + ["cafe\u0301", "caf\u00e9"] * 2)
    assert result.labels.positive == "cafe\u0301"
