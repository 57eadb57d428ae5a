from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hyperrefine
from tests.conftest import SAMPLES

TRAINING = "a,b,kind\n0,0,cat\n0,2,cat\n4,0,dog\n4,2,dog\n"  # w = (0.5, 0), b = −1


@pytest.fixture
def predict(run):
    Path("train.csv").write_text(TRAINING)
    run("refine", "train.csv", "--label", "kind", "-o", "h.json")

    def predict(table, *options):
        Path("new.csv").write_text(table)
        return run("predict", "new.csv", "h.json", *options)

    return predict


@pytest.mark.parametrize(
    "table",
    [
        "a,b\n1,9\n5,0\n",
        "b,a\n9,1\n0,5\n",
        "id,note,B,A\n7,x y,9,1\n8,z,0,5\n",
        "1,9\n5,0\n",
        "a;b;kind\n1;9;\n5;0;?\n",
    ],
)
def test_rows_without_labels(predict, table):
    outcome = predict(table)
    assert (outcome.code, outcome.out) == (0, "cat\ndog\n")
    assert "accuracy" not in outcome.err


@pytest.mark.parametrize(
    "table", ["kind,b,a\ncat,9,1\ncat,0,5\n", "1,9,cat\n5,0,cat\n", "a,b,label\n1,9,cat\n5,0,cat\n"]
)
def test_accuracy_where_there_are_labels(predict, table):
    outcome = predict(table)
    assert outcome.out == "cat\ndog\n"
    assert "accuracy 0.5000 (1 of 2 rows)" in outcome.err


def test_scores_and_distances(predict):
    assert float(predict("a,b\n5,0\n", "--scores").out) == pytest.approx(1.5)
    assert float(predict("a,b\n5,0\n", "--distances").out) == pytest.approx(3)


def test_the_wrong_columns_are_refused(predict):
    assert predict("a,c\n1,9\n").refused("lacks", "b", "--columns")
    assert predict("a,c\n1,9\n", "--columns", "a,c").out == "cat\n"
    assert predict("1,2,3,4\n5,6,7,8\n").refused("2 weights", "4 features")
    assert predict("a,b\n1,\n2,3\n").refused("line 2")


def test_arrays_without_labels(run, predict):
    np.save("new.npy", [[1, 9], [5, 0]])
    np.savez("new.npz", X=[[1, 9], [5, 0]], ids=[4, 5])
    assert run("predict", "new.npy", "h.json").out == run("predict", "new.npz", "h.json").out == "cat\ndog\n"


def test_only_the_commands_own_classes_leave_rows_out(run):
    run("refine", SAMPLES / "wine.h5", "--classes", 1, 2, "-o", "h.json")
    chosen, everything = (run("predict", SAMPLES / "wine.h5", "h.json", *more) for more in (["--classes", 1, 2], []))
    assert len(chosen.out.split()) < len(everything.out.split()) == 178
    assert "accuracy 1.0000" in chosen.err
    assert "that the result does not know" in everything.err


def test_a_frames_columns_are_matched_by_name():
    frame = pd.DataFrame({"a": [0, 0, 4, 4], "b": [0, 2, 0, 2]})
    result = hyperrefine.refine(frame, pd.Series([False, False, True, True]))
    assert hyperrefine.predict(frame[["b", "a"]].assign(note="x"), result).tolist() == [False, False, True, True]
    assert hyperrefine.verify(frame[["b", "a"]], [False, False, True, True], result)
    with pytest.raises(hyperrefine.InputError, match="lacks"):
        hyperrefine.predict(frame.rename(columns={"a": "c"}), result)


def test_a_second_file_is_read_as_the_models_own_was(run):
    for name, shift in (("train", 0), ("new", 0.5)):
        np.savez(f"{name}.npz", emb=[[shift], [4]], data=[[4], [shift]], y=[0, 1])
        Path(f"{name}.csv").write_text(f"0,9,{shift},7\n1,9,4,8\n")
    model = run("refine", "train.npz", "--x-key", "emb").out
    assert run("predict", "new.npz", stdin=model).out == "0\n1\n"
    model = run("refine", "train.csv", "--label", 1, "--columns", "3,2").out
    assert run("predict", "new.csv", stdin=model).out == "0\n1\n"
    Path("new.csv").write_text("0.5,9,7\n4.5,9,8\n")
    assert run("predict", "new.csv", stdin=model).refused("--label")


def test_the_labels_of_training_are_not_needed(run):
    np.save("X.npy", [[0], [4]])
    np.save("y.npy", [0, 1])
    model = run("refine", "X.npy", "--labels", "y.npy").out
    Path("y.npy").unlink()
    assert run("predict", "X.npy", stdin=model).out == "0\n1\n"
