import gzip
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from hyperrefine.formats import svmlight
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


def test_a_small_file_does_not_wait_for_scikit_learn():
    command = [sys.executable, "-X", "importtime", "-m", "hyperrefine", "refine", CASES / "one-based.svm"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "scipy.sparse" in log
    assert "sklearn" not in log


@given(st.lists(st.dictionaries(st.integers(0, 20), st.floats(-1e200, 1e200), min_size=1), min_size=1, max_size=6))
def test_both_parsers_agree(rows):
    text = "".join(
        f"{k - 1:+} qid:3 {' '.join(f'{j}:{row[j]!r}' for j in sorted(row))} # 1:1\n" for k, row in enumerate(rows)
    )
    small, large = svmlight._parse_lines(text), svmlight._parse_plain(text)
    assert np.array_equal(small.matrix.toarray(), large.matrix.toarray())
    assert np.array_equal(small.y, large.y)


@pytest.mark.parametrize("pairs", ["", "3", "3:", ":3", "1:2:3", "1.5:2", "-1:2", "nan:2", "2:1 1:1 2:3", "1:inf"])
def test_the_fast_parser_leaves_every_doubtful_line_to_the_other(pairs):
    assert svmlight._parse_plain(f"1 {pairs}\n") is None


def test_a_cost_is_the_weight_of_its_row(run):
    solve = ("refine", CASES / "files" / "svmlight-cost.svm", "-C", 1)
    outcome = run(*solve)
    assert outcome.json["objective"] == pytest.approx(0.75)
    assert run("verify", stdin=outcome.out).code == 0
    assert run(*solve, "--sample-weight", "none").json["objective"] == pytest.approx(1)
    assert run("refine", "-", stdin=CLEAN + b"1 cost:-1 1:1").refused("line 8", "cost")
    assert run("refine", "-", stdin=CLEAN + b"1 1:nan").refused("line 8, feature 1")


@pytest.mark.parametrize("rows", [slice(None), slice(5, 9), [3, 0, 8, 1], slice(70, None)])
def test_a_precomputed_kernel_is_refused(run, rows):
    points = np.random.default_rng(0).normal(size=(140, 3))
    kernel = points @ points[:70].T if rows == slice(70, None) else points[:70] @ points[:70].T
    numbers = np.arange(len(kernel))[rows] % 70 + 1
    text = "".join(
        f"{k % 2} 0:{k} {' '.join(f'{j}:{value:g}' for j, value in enumerate(row, 1))}\n"
        for k, row in zip(numbers, kernel[rows], strict=True)
    )
    assert run("refine", "-", stdin=text).refused("precomputed kernel")
    assert run("refine", "-", "--index-base", 0, stdin=text).code == 0


def test_a_first_feature_of_small_whole_numbers_is_no_kernel(run):
    assert run("refine", "-", stdin="0 0:1 1:2 2:5\n1 0:2 1:1 2:3\n").code == 0
