from pathlib import Path

import h5py
import numpy as np
import pytest

from tests.conftest import EIGHT_W, EIGHT_X, EIGHT_Y

X, Y = EIGHT_X, EIGHT_Y


def save_npz(arrays):
    np.savez("data.npz", **arrays)
    return "data.npz"


def save_hdf5(arrays):
    with h5py.File("data.h5", "w") as file:
        file.update(arrays)
    return "data.h5"


@pytest.fixture(params=[save_npz, save_hdf5])
def save(request):
    return request.param


@pytest.mark.parametrize(
    ("arrays", "options"),
    [
        ({"X": X, "y": Y}, ""),
        ({"data": X, "target": Y, "feature_names": np.array([b"a", b"b"])}, ""),
        ({"features": X.reshape(8, 1, 2), "labels": Y[:, None]}, ""),
        ({"arr_0": X, "arr_1": Y}, ""),
        ({"x_train": X, "y_train": Y, "x_test": -X, "y_test": Y}, "--split train"),
        ({"train_images": -X, "train_labels": Y, "val_images": X, "val_labels": Y}, "--split val"),
        ({"train/X": -X, "train/y": Y, "test/X": X, "test/y": Y}, "--split test"),
        ({"a": -X, "b": X, "c": Y, "d": 1 - Y}, "--x-key b --y-key c"),
    ],
)
def test_the_usual_names(run, save, arrays, options):
    assert run("refine", save(arrays), *options.split()).json["w"] == pytest.approx(EIGHT_W)


@pytest.mark.parametrize(
    ("arrays", "options", "words"),
    [
        ({"x_train": X, "y_train": Y, "x_test": X, "y_test": Y}, "", ["--split", "test, train"]),
        ({"a": X, "b": X, "c": Y}, "", ["--x-key", "a (8, 2)", "c (8,)"]),
        ({"x_train": X, "y_train": Y, "x_test": X}, "--x-key x_test", ["--y-key"]),
        ({"X": X, "y": Y}, "--split dev", ["no split dev"]),
        ({"X": X, "y": Y}, "--y-key z", ["no array z"]),
        ({"X": X, "y": Y}, "--label y", ["--label y does not apply"]),
        ({"X": X, "y": Y[:5]}, "", ["8 rows", "5 labels"]),
    ],
)
def test_it_never_guesses(run, save, arrays, options, words):
    assert run("refine", save(arrays), *options.split()).refused(*words)


def test_hdf5_links_are_followed_and_a_broken_one_is_not_passed_over(run):
    with h5py.File("features.h5", "w") as file:
        file["values"] = X
    save_hdf5({"X": h5py.ExternalLink("features.h5", "values"), "y": Y, "umap": -X, "root": h5py.SoftLink("/")})
    assert run("refine", "data.h5").json["w"] == pytest.approx(EIGHT_W)
    Path("features.h5").unlink()
    assert run("refine", "data.h5").refused("data.h5")


def test_a_file_cut_short(run, save):
    path = Path(save({"X": X, "y": Y}))
    path.write_bytes(path.read_bytes()[:300])
    assert run("refine", path).refused(path.name)


def test_from_standard_input(run, save):
    assert run("refine", "-", stdin=Path(save({"X": X, "y": Y})).read_bytes()).json["w"] == pytest.approx(EIGHT_W)


def test_npy_with_its_labels(run):
    np.save("X.npy", X)
    np.save("y.npy", Y)
    assert run("refine", "X.npy").refused("--labels")
    result = run("refine", "X.npy", "--labels", "y.npy")
    assert result.json["w"] == pytest.approx(EIGHT_W)
    assert run("verify", stdin=result.out).code == 0
    piped = run("refine", "X.npy", "--labels", "-", stdin=Path("y.npy").read_bytes())
    assert run("verify", stdin=piped.out).refused("through a pipe")
    assert run("refine", "X.npy", "--labels", "-").refused("empty")
    np.save("y.npy", Y.astype(float))
    assert "changed" in run("verify", stdin=result.out).json["faults"][0]
