"""Compressed files, files that are read in place, and the names of shards."""

import bz2
import gzip
import hashlib
import lzma
import os
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperrefine import InputError
from hyperrefine.formats import in_place
from hyperrefine.formats.in_place import Contiguous, Stamp
from hyperrefine.formats.source import Source
from tests.conftest import CASES, EIGHT_W, EIGHT_X, EIGHT_Y

PACKERS = pytest.mark.parametrize("packer", [gzip, bz2, lzma], ids=lambda module: module.__name__)


@PACKERS
def test_a_compressed_file(run, packer):
    plain = (CASES / "one-based.svm").read_bytes()
    packed = packer.compress(plain[:20]) + packer.compress(plain[20:])  # as parallel compressors write it
    assert run("refine", "-", stdin=packed).json["w"] == run("refine", "-", stdin=plain).json["w"]
    assert run("refine", "-", stdin=packed[:-5]).refused("cut short")
    assert run("refine", "-", stdin=packed[:30] + bytes([packed[30] ^ 1]) + packed[31:]).refused("damaged")


@PACKERS
def test_a_file_that_unpacks_out_of_proportion(run, packer):
    Path("vast").write_bytes(packer.compress(bytes(2**20)) * 1000)
    assert run("refine", "vast", "--memory", "8MB").refused("100 times", "--memory")
    tracemalloc.start()
    with pytest.raises(InputError, match="100 times"), Source("vast").reading(2**26):
        pass
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**25


@PACKERS
def test_repetitive_contents_within_the_budget_are_read_whole(tmp_path, packer):
    contents = bytes(3 * 2**20) + np.random.default_rng(0).bytes(2**16)
    (tmp_path / "packed").write_bytes(packer.compress(contents))
    with Source(str(tmp_path / "packed")).reading() as (file, _):
        assert file.read() == contents


def test_a_compressed_npz_out_of_proportion(run):
    np.savez_compressed("data.npz", X=np.zeros((2, 10**5)), y=[0, 1])
    assert run("refine", "data.npz", "--memory", "1MB").refused("100 times")


@pytest.mark.parametrize("data", ["data.npz", "data*"])
def test_a_damaged_npz_that_is_read_in_place(run, data):
    X, memory = np.tile(EIGHT_X, (2000, 1)), ("--memory", "300KB")
    np.savez("data.npz", y=np.tile(EIGHT_Y, 2000), X=X)
    assert run("refine", data, *memory, "-o", "h.json").code == 0
    content = bytearray(Path("data.npz").read_bytes())
    content[-5000] ^= 1
    Path("data.npz").write_bytes(content)
    for command in (["refine", data], ["verify", data, "h.json"], ["predict", data, "h.json"], ["pairs", data]):
        assert run(*command, *memory).refused("data.npz", "CRC")


def test_the_fingerprint_is_the_sha256_of_the_file(tmp_path):
    np.savez(path := tmp_path / "data.npz", X=np.arange(2.0**19), y=EIGHT_Y)
    source = Source(str(path))
    source.start_hashing()
    assert source.fingerprint == source.known_fingerprint == "sha256:" + hashlib.sha256(path.read_bytes()).hexdigest()


def stored(path, array, order, block_bytes):
    path.write_bytes(b"head" + array.tobytes(order))
    return Contiguous(Stamp.of(str(path)), 4, array.shape, array.dtype, order).in_place(block_bytes).blocks


@given(
    shape=st.lists(st.integers(1, 12), min_size=2, max_size=3),
    dtype=st.sampled_from(["u1", "<f4", ">f8"]),
    order=st.sampled_from("CF"),
    sizes=st.tuples(*[st.integers(1, 600)] * 3),
    data=st.data(),
)
def test_blocks_give_the_stored_rows(tmp_path_factory, shape, dtype, order, sizes, data):
    array = np.arange(np.prod(shape)).reshape(shape).astype(dtype)
    rows = array.reshape(len(array), -1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(in_place, "CHUNK_BYTES", sizes[0])
        patch.setattr(in_place, "SKIPPED_BYTES", sizes[1])
        for block in stored(tmp_path_factory.getbasetemp() / "array", array, order, sizes[2]):
            own, rows = rows[: block.count], rows[block.count :]
            indices = np.sort(data.draw(st.lists(st.integers(0, block.count - 1), min_size=1)))
            assert np.array_equal(np.concatenate(list(block.chunks())), own)
            assert np.array_equal(block.take(indices), own[indices])
    assert not len(rows)


def test_a_file_cut_short_in_the_middle_of_a_block(tmp_path):
    (block,) = stored(tmp_path / "array", np.ones((2**17, 4)), "C", 2**30)
    chunks = block.chunks()
    first = next(chunks)
    os.truncate(tmp_path / "array", 100)
    assert first.all()
    with pytest.raises(InputError, match="has changed"):
        list(chunks)


def write_shards(*names):
    """Those with "train" in their names hold the eight rows, and the others hold them mirrored."""
    for name in names:
        (path := Path("data", f"{name}.npz")).parent.mkdir(exist_ok=True, parents=True)
        np.savez(path, X=EIGHT_X if "train" in name else -EIGHT_X, y=EIGHT_Y)
    return "data/**/*.npz"


@pytest.mark.parametrize(
    "names",
    [
        ["train-00000-of-00002-8f3a", "train-00001-of-00002-09c1", "test-00000-of-00001-77aa"],
        ["train", "test"],
        ["digits_train_0", "digits_train_1", "digits_validation_0"],
        ["train/0000", "test/0000"],
        ["train/data-00000-of-00001", "test/data-00000-of-00001"],
        ["train_sft-00000-of-00001", "unsupervised-00000-of-00001"],
    ],
)
def test_splits_are_joined_only_on_request(run, names):
    shards = write_shards(*names)
    assert run("refine", shards).refused("--split", "train")
    outcome = run("refine", shards, "--split", "train")
    assert outcome.json["w"] == pytest.approx(EIGHT_W)
    assert run("verify", stdin=outcome.out).code == 0
    assert run("refine", shards, "--split", "all").json["data"]["shape"] == [8 * len(names), 2]
    assert run("refine", shards, "--split", "dev").refused("no split dev")


def test_a_result_is_not_taken_for_that_of_another_split(run):
    shards = write_shards("train", "test")
    outcome = run("verify", shards, "--split", "test", stdin=run("refine", shards, "--split", "train").out)
    assert "other data" in outcome.err


@pytest.mark.parametrize(
    ("names", "word"),
    [
        (["train-00000-of-00003-8f3a", "train-00002-of-00003-1234"], "only 2"),
        (["en/train-0-of-2", "en/train-1-of-2", "fr/train-1-of-2"], "only 1"),
        (["train-00000-of-00002-8f3a", "train-00000-of-00002-77aa"], "two versions"),
        (["train-00000-of-00001", "train-00000-of-00002", "train-00001-of-00002"], "two versions"),
    ],
)
def test_a_missing_or_stale_shard(run, names, word):
    assert run("refine", write_shards(*names)).refused(word)


def test_words_that_are_no_splits(run):
    assert run("refine", write_shards("latest-values", "contest-device")).json["data"]["shape"] == [16, 2]
