from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hyperrefine
from hyperrefine.plots import plot
from tests.conftest import DIGITS_MARGIN, EIGHT_X, EIGHT_Y, SAMPLES


def test_the_drawn_margin_is_the_true_one(digits):
    result = hyperrefine.refine(*digits)
    (axes,) = plot(*digits, result).axes
    negative, positive, supports = (collection.get_offsets()[:, 0] for collection in axes.collections)
    assert [-negative.max(), positive.min()] == pytest.approx([DIGITS_MARGIN] * 2)
    assert np.abs(supports).tolist() == pytest.approx([DIGITS_MARGIN] * len(result.support.rows))
    assert np.abs(axes.patches[0].get_xy()[:, 0]) == pytest.approx(DIGITS_MARGIN)


def test_each_iterate_is_a_line():
    steps = []
    result = hyperrefine.refine(EIGHT_X, EIGHT_Y, init=([1, -0.6], -1.9), method="paper", callback=steps.append)
    lines = plot(EIGHT_X, EIGHT_Y, result, trace=steps).axes[0].lines
    assert len(lines) == len(steps) > 1
    for line, step in zip(lines, [steps[-1], *steps], strict=False):
        assert line.get_xydata() @ step.w + step.b == pytest.approx(0, abs=1e-9)


def test_the_witness_is_drawn_where_the_hulls_meet():
    X, y = [[0, 0], [4, 2], [0, 2], [4, 0]], [0, 0, 1, 1]
    assert plot(X, y, hyperrefine.refine(X, y)).axes[0].collections[-1].get_offsets().tolist() == [[2, 1]]


@pytest.mark.parametrize(
    ("command", "picture", "start"),
    [
        ("refine blobs.csv", "a.png", b"\x89PNG"),
        ("refine iris_overlap.csv", "a.PDF", b"%PDF"),
        ("refine iris_overlap.csv -C 1 --standardize", "a.svg", b"<?xml"),
        ("pairs wine.h5", "a.svg", b"<?xml"),
    ],
)
def test_each_kind_of_result(run, command, picture, start):
    name, data, *options = command.split()
    assert run("plot", "-o", picture, stdin=run(name, SAMPLES / data, *options).out).code == 0
    assert Path(picture).read_bytes().startswith(start)


def test_labels_stay_text(run):
    Path("data.csv").write_text("$a_$,b,label\n0,0,$\\oops$\n1,1,_x\n")
    run("refine", "data.csv", "-o", "h.json", "--trace", "steps.jsonl")
    assert run("plot", "data.csv", "h.json", "--trace", "steps.jsonl", "-o", "a.svg").code == 0
    assert all(text in Path("a.svg").read_text() for text in ("class $\\oops$", "class _x", "$a_$"))


def test_bad_input(run):
    Path("steps.jsonl").write_text('{"iteration": 1}\n')
    assert run("plot", "--trace", "steps.jsonl", "-o", "a.png").refused("line 1")
    assert run("plot", "--trace", "steps.jsonl", "-o", "a.jpg").refused(".png, .svg or .pdf")


def test_a_test_file_is_not_titled_with_the_training_problem(run):
    np.savez("test.npz", X=EIGHT_X, y=EIGHT_Y)
    outcome = run("plot", "test.npz", "-o", "a.svg", stdin=run("refine", SAMPLES / "blobs.csv", "-C", 3).out)
    assert (outcome.code, "not reused" in outcome.err, "C = 3" in Path("a.svg").read_text()) == (0, False, False)
    result = hyperrefine.refine(EIGHT_X, EIGHT_Y, C=3)
    assert plot(EIGHT_X[1:], EIGHT_Y[1:], result).axes[0].get_title() == "hyperplane"


def test_many_rings_take_the_colours_of_their_classes(digits):
    negative, positive, rings = plot(*digits, hyperrefine.refine(*digits)).axes[0].collections
    colours = {tuple(side.get_facecolor()[0, :3]) for side in (negative, positive)}
    assert {tuple(colour[:3]) for colour in rings.get_edgecolor()} == colours
    assert rings.zorder < negative.zorder


def test_a_frame_is_coded_as_its_result_records():
    X = pd.DataFrame({"size": [0, 1, 2, 5, 6, 7], "colour": ["red", "blue", "red", "blue", "red", "blue"]})
    result = hyperrefine.refine(X, y := [0, 0, 0, 1, 1, 1])
    positive = plot(X[["colour", "size"]], y, result).axes[0].collections[1].get_offsets()[:, 0]
    assert positive.tolist() == pytest.approx(hyperrefine.predict(X, result, output="distances")[3:])
