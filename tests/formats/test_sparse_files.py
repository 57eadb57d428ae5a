import gzip
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from tests.conftest import CASES, EIGHT_W, EIGHT_X, EIGHT_Y

CLEAN = (CASES / "one-based.svm").read_bytes()
W = [11 / 26, 7 / 26, 8 / 26]


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        CLEAN.replace(b" ", b"\t").replace(b"\n", b" \n\n"),
        CLEAN.rstrip(),
        b"-1\n" + CLEAN,
        gzip.compress(CLEAN),
    ],
)
def test_svmlight_as_people_save_it(run, content):
    result = run("refine", "-", stdin=content).json
    assert (result["w"], result["data"]["index_base"]) == (pytest.approx(W), 1)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("1 1:2 3:", ["line 8, feature 3"]),
        ("1 1:2 3", ["line 8", "index:value"]),
        ("1 -1:2", ["line 8", "index:value"]),
        ("1,2 1:2", ["line 8", "one numeric label"]),
        ("nan 1:2", ["line 8", "one numeric label"]),
        ("1 1:1e999", ["line 8, feature 1"]),
        ("1 2000000000:1", ["line 8", "most features"]),
        ("1 99999999999999999999:1", ["line 8", "most features"]),
    ],
)
def test_a_faulty_line_is_named(run, line, words):
    assert run("refine", "-", stdin=CLEAN + line.encode()).refused(*words)


def test_the_index_base_goes_with_the_result(run):
    run("refine", CASES / "zero-based.svm", "-o", "zero.json")
    run("refine", CASES / "one-based.svm", "-o", "one.json")
    Path("new.svm").write_text("1:26 7:5\n")  # no label, no index 0, and a feature that neither model has seen
    scores = [float(run("predict", "new.svm", model, "--scores").out) for model in ("zero.json", "one.json")]
    assert scores == pytest.approx([7 - 55 / 26, 11 - 55 / 26])
    assert run("predict", CASES / "zero-based.svm", "one.json").refused("index 0", "--index-base")
    assert run("refine", CASES / "one-based.svm", "--index-base", 0).json["w"] == pytest.approx([0, *W])


def test_a_table_of_times_is_no_svmlight_file(run):
    assert run("refine", "-", "--drop", 2, "--label", 3, stdin="5 12:30 0\n7 12:45 1\n").json["w"] == pytest.approx([1])


@pytest.mark.parametrize("form", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_a_sparse_npz(run, form):
    sparse.save_npz("X.npz", form(EIGHT_X))
    np.save("y.npy", EIGHT_Y)
    assert run("refine", "X.npz", "--labels", "y.npy").json["w"] == pytest.approx(EIGHT_W)
    assert run("refine", "X.npz").refused("--labels")


@pytest.mark.parametrize(("shape", "index", "word"), [((1, 2), 9, "damaged"), ((1, 2**40), 1, "most that w")])
def test_a_sparse_npz_that_lies(run, shape, index, word):
    np.savez("X.npz", format=b"csr", shape=shape, data=[1.0], indices=[index], indptr=[0, 1])
    assert run("refine", "X.npz").refused(word)


def test_a_first_feature_that_is_always_zero(run):
    assert len(run("refine", "-", stdin=b"# Column indices are zero-based\n" + CLEAN).json["w"]) == 4
    np.savez("data.npz", X=np.eye(4), y=[0, 0, 1, 1])
    assert run("predict", CASES / "one-based.svm", stdin=run("refine", "data.npz").out).refused("--index-base")
