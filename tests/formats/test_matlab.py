"""MATLAB's default format."""

import struct
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from scipy.io import savemat

from tests.conftest import EIGHT_W, EIGHT_X, EIGHT_Y

X, Y = EIGHT_X, EIGHT_Y
WORDS = np.array(["no", "yes"])[Y]


@pytest.mark.parametrize(
    ("variables", "options", "positive"),
    [
        ({"X": X, "y": Y, "about": "eight rows", "version": 2}, "", 1),
        ({"fea": sparse.csc_array(X), "gnd": Y[:, None]}, "", 1),
        ({"X": X, "Y": sparse.csc_array(Y[:, None] * 1.0)}, "", 1),
        ({"meas": X, "species": WORDS.astype(object)[:, None]}, "", "yes"),
        ({"X": X, "y": WORDS}, "", "yes"),
        ({"train": {"X": X, "y": Y}, "test": {"X": -X, "y": Y}}, "--split train", 1),
        ({"data": {"X": X, "y": Y}}, "", 1),
    ],
)
@pytest.mark.parametrize("compressed", [False, True])
def test_as_people_save_it(run, variables, options, positive, compressed):
    savemat("data.mat", variables, do_compression=compressed)
    result = run("refine", "data.mat", *options.split()).json
    assert (result["w"], result["labels"]["positive"]) == (pytest.approx(EIGHT_W), positive)


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"X": X.astype(object), "y": Y}, ["X is a MATLAB cell array"]),
        ({"X": X, "y": np.array([*WORDS[:7], ""], dtype=object)}, ["cell 8", "y"]),
        ({"X": X * 1j, "y": Y}, ["real numbers"]),
    ],
)
def test_what_is_not_read_is_named(run, variables, words):
    savemat("data.mat", variables)
    assert run("refine", "data.mat").refused(*words)


@pytest.mark.parametrize("length", [100, 140, 250])
@pytest.mark.parametrize("compressed", [False, True])
def test_a_file_cut_short(run, length, compressed):
    savemat("data.mat", {"X": X, "y": Y}, do_compression=compressed)
    assert run("refine", "-", stdin=Path("data.mat").read_bytes()[:length]).refused("cut short")


def test_objects_are_named_and_do_not_hide_one_another(run):
    def element(kind, content):
        return struct.pack("<II", kind, len(content)) + content + bytes(-len(content) % 8)

    savemat("data.mat", {"a": X, "b": Y})
    savemat("reference.mat", {"r": np.ones((6, 1), "u4")})
    with Path("data.mat").open("ab") as file:
        for name, kind in ((b"X", b"table"), (b"y", b"categorical")):
            header = element(6, struct.pack("<II", 17, 0)) + element(1, name) + element(1, b"MCOS") + element(1, kind)
            file.write(element(14, header + Path("reference.mat").read_bytes()[128:]))
    assert run("refine", "data.mat").refused("X is a MATLAB object")
    assert run("refine", "data.mat", "--x-key", "a", "--y-key", "b").json["w"] == pytest.approx(EIGHT_W)


def test_a_matrix_that_unpacks_out_of_proportion(run):
    savemat("data.mat", {"X": np.zeros((2, 10**5)), "y": [0, 1]}, do_compression=True)
    assert run("refine", "data.mat", "--memory", "1MB").refused("100 times")
