"""Data that is scanned where it is stored. A small --memory makes small files count as large."""

import json
import os
import socket
import subprocess
import sys
import threading
from pathlib import Path

import dask.array as da
import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.lib import format as npy
from scipy import sparse

import hyperrefine
from hyperrefine.cli import outputs
from hyperrefine.engine.clock import Clock
from hyperrefine.formats.dataset import load_dataset
from hyperrefine.formats.reading import Request
from hyperrefine.formats.source import Source
from hyperrefine.rows import cluster
from hyperrefine.rows.stored import Scanning, StoredRows
from tests.conftest import command_line
from tests.generated import planted

X, Y = planted(np.random.default_rng(0), 3000, 8, 0.01)
X = X.astype(np.float32)
SMALL = ("--memory", "300KB")
HARD, SOFT = hyperrefine.refine(X, Y), hyperrefine.refine(X, Y, C=0.1, standardize=True)


def hdf5(path, X, y, **options):
    with h5py.File(path, "w", userblock_size=512) as file:
        file.create_dataset("X", data=X, **options)
        file["y"] = y
        if X.shape[0] != len(y):
            file["X"].attrs["MATLAB_class"] = "single"


WRITERS = {
    "npz": lambda path, X, y: np.savez(path, y=y, X=X.reshape(-1, 2, 4)),
    "fortran.npz": lambda path, X, y: np.savez(path, X=np.asfortranarray(X).astype(">f8"), y=y),
    "h5": hdf5,
    "chunked.h5": lambda path, X, y: hdf5(path, X, y, chunks=(100, 8), compression="gzip"),
    "mat": lambda path, X, y: hdf5(path, X.T, y),
    "chunked.mat": lambda path, X, y: hdf5(path, X.T, y, chunks=True),
    "parquet": lambda path, X, y: pq.write_table(pa.table({"x": list(X), "label": y}), path, row_group_size=700),
}


def write_shards(kind="npz", folder=Path("shards")):
    folder.mkdir()
    for number, rows in zip((8, 9, 10), np.split(np.arange(len(Y)), [100, 1700]), strict=True):
        WRITERS[kind](folder / f"part-{number}.{kind}", X[rows], Y[rows])
    (folder / "_SUCCESS").touch()
    return folder


def is_optimum(result, expected):
    same_rows = result["support"]["rows"] == expected.support.rows.tolist()
    return result["status"] == "optimal" and result["margin"] == pytest.approx(expected.margin, rel=1e-9) and same_rows


@pytest.mark.parametrize("kind", WRITERS)
def test_a_large_file_is_scanned_in_place(run, kind):
    WRITERS[kind](path := f"data.{kind}", X, Y)
    assert isinstance(load_dataset(Source(path), Request(scanning=Scanning(300_000))).rows, StoredRows)
    assert is_optimum(run("refine", path, *SMALL).json, HARD)


@pytest.mark.parametrize("kind", ["npz", "h5", "parquet"])
@pytest.mark.parametrize("memory", [SMALL, ()])
def test_shards_are_one_dataset(run, kind, memory):
    write_shards(kind)
    assert run("feasible", "shards", *memory).code == 0
    assert is_optimum(run("refine", "shards/part-*", *memory).json, HARD)
    soft = run("refine", "shards", "-C", 0.1, "--standardize", *memory)
    assert is_optimum(soft.json, SOFT)
    assert run("verify", *memory, stdin=soft.out).code == 0
    labels = run("predict", "shards", *memory, stdin=soft.out).out.split()
    assert list(map(int, labels)) == hyperrefine.predict(X, SOFT).tolist()


def test_npy_shards_with_their_labels_and_a_third_class(run):
    y = np.where(np.arange(len(Y)) % 50 == 0, 5, Y)
    for number, rows in enumerate(np.split(np.arange(len(Y)), 3)):
        np.save(f"X{number}.npy", X[rows])
        np.save(f"y{number}.npy", y[rows])
    outcome = run("refine", "X*.npy", "--labels", "y*.npy", "--classes", -1, 1, *SMALL)
    assert is_optimum(outcome.json, hyperrefine.refine(X, y, classes=(-1, 1)))
    assert run("verify", *SMALL, stdin=outcome.out).code == 0


def test_a_faulty_shard_gives_no_result(run):
    folder = write_shards()
    run("refine", folder, "-o", "h.json")
    assert run("refine", folder, "-o", folder / "part-9.npz").refused("already uses")
    np.savez(folder / "part-9.npz", X=X[100:1700] * 2, y=Y[100:1700])
    assert "has changed" in run("verify", "h.json").json["faults"][0]
    np.savez(folder / "part-9.npz", X=X[:, :3], y=Y)
    assert run("refine", folder).refused("part-9.npz", "3 features", "part-8.npz has 8")
    (folder / "part-9.npz").unlink()
    assert run("verify", "h.json").refused("lacks", "part-9.npz")
    assert run("refine", folder, "--init", "h.json").refused("lacks", "part-9.npz")


def test_a_file_that_changes_during_a_solve(tmp_path):
    np.savez(path := tmp_path / "data.npz", X=X, y=Y)
    problem = load_dataset(Source(str(path)), Request(scanning=Scanning(300_000))).problem()
    with pytest.raises(hyperrefine.InputError, match="has changed"):
        hyperrefine.refine(problem, callback=lambda _: os.truncate(path, 1000))


def test_a_vast_shape_is_refused_at_once(run):
    with Path("vast.npy").open("wb") as file:
        npy.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": (10**12, 100)})
    assert run("refine", "vast.npy").refused("cut short")
    assert run("refine", "-", stdin=Path("vast.npy").read_bytes()).refused("GiB of memory")
    with h5py.File("vast.h5", "w") as file:
        file.create_dataset("X", (10**6, 10**6), "f8", chunks=(1, 1000))
        file.create_dataset("y", (10**6,), "i1")
    assert run("refine", "vast.h5").refused("ever written")


def test_a_killed_run_resumes_from_its_checkpoint(run, monkeypatch):
    np.savez("data.npz", X=X, y=Y)
    with monkeypatch.context() as patch:
        patch.setattr(outputs, "CHECKPOINT_SECONDS", 0)
        patch.setattr(outputs, "write", lambda *_: sys.exit(137))
        assert run("refine", "data.npz", "-C", 0.1, "--standardize", "-o", "h.json").code == 137
    assert json.loads(Path("h.json.partial").read_text())["status"] is None
    assert run("refine", "data.npz", "--init", "h.json.partial", "-o", "h.json").code == 0
    assert is_optimum(json.loads(Path("h.json").read_text()), SOFT)
    assert not Path("h.json.partial").exists()


def test_dask_arrays():
    features, labels = da.from_array(X, chunks=(700, 3)), da.from_array(Y, chunks=1000)
    assert hyperrefine.refine(features, labels).margin == pytest.approx(HARD.margin, rel=1e-9)
    assert hyperrefine.verify(features, labels, SOFT)


def test_sparse_and_masked_dask_chunks():
    features = da.from_array(X, chunks=(700, 3))
    for kind in (sparse.csr_matrix, sparse.coo_matrix, np.ma.masked_invalid):
        assert hyperrefine.refine(features.map_blocks(kind), Y).margin == pytest.approx(HARD.margin, rel=1e-9)
    with pytest.raises(hyperrefine.InputError, match="masked entries"):
        hyperrefine.refine(da.ma.masked_greater(features, X.max() * 0.9), Y)


@pytest.fixture
def scheduler(tmp_path):
    """The address of a real scheduler on loopback, and its two worker processes."""

    def start(role, *options):
        command = [
            sys.executable,
            "-m",
            "dask",
            role,
            "--scheduler-file",
            card,
            "--host",
            "127.0.0.1",
            "--no-dashboard",
        ]
        return subprocess.Popen([*command, *options], stderr=subprocess.DEVNULL, cwd=tmp_path)

    card = tmp_path / "scheduler.json"
    processes = [start("scheduler", "--port", "0", "--dashboard-address", "127.0.0.1:0")]
    processes += [
        start("worker", "--no-nanny", "--nthreads", "1", "--dashboard-address", "127.0.0.1:0") for _ in range(2)
    ]
    try:
        with cluster.distributed.Client(scheduler_file=card, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_same_margin_and_survives_a_lost_worker(run, scheduler):
    address, workers = scheduler
    folder = write_shards("h5")
    outcome = run("refine", folder, "--scheduler", address)
    assert outcome.code == 0, outcome.err
    assert is_optimum(outcome.json, HARD)
    assert run("verify", stdin=outcome.out).code == 0

    with cluster.connect(address) as connected:
        problem = load_dataset(Source(str(folder)), Request(scanning=Scanning(10**6, connected))).problem()
        result = hyperrefine.refine(problem, C=0.1, standardize=True, callback=lambda _: workers[0].kill())
    assert workers[0].poll() is not None
    assert result.margin == pytest.approx(SOFT.margin, rel=1e-9)


@pytest.fixture
def deserted(run, monkeypatch):
    """Run refine on a cluster whose only worker leaves once there is a hyperplane, and then call `afterwards`."""
    np.savez("data.npz", X=X, y=Y)
    options = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with cluster.distributed.LocalCluster(n_workers=1, threads_per_worker=1, **options) as local:

        def refine(*arguments, afterwards):
            def leave(*_):
                local.sync(local.workers[0].close)
                afterwards()

            monkeypatch.setattr(outputs.Saver, "keep", leave)
            return run("refine", "data.npz", "-C", 0.1, "--scheduler", local.scheduler_address, *arguments)

        refine.address = local.scheduler_address
        yield refine


def test_the_time_limit_ends_the_wait_for_workers(run, deserted, monkeypatch):
    def let_time_pass():
        monkeypatch.setattr(Clock, "elapsed", 1000.0)

    outcome = deserted("--time-limit", 500, afterwards=let_time_pass)
    assert (outcome.code, outcome.json["status"], len(outcome.json["w"])) == (3, None, 8)
    assert "no workers" in outcome.err
    assert run("refine", "data.npz", "--init", "-", stdin=outcome.out).code == 0


def test_one_ctrl_c_ends_the_wait_for_workers(deserted, ctrl_c):
    outcome = deserted(afterwards=threading.Timer(0.3, ctrl_c).start)
    assert (outcome.code, outcome.json["status"], len(outcome.json["w"])) == (130, None, 8)


def test_a_cluster_that_cannot_run_our_code(deserted, monkeypatch):
    monkeypatch.setattr(cluster, "_memory_limits", lambda dask_scheduler: dask_scheduler.of_another_version)
    assert deserted(afterwards=None).refused("same Python, Dask and hyperrefine")


def test_the_callers_own_client(deserted):
    features = da.from_array(X, chunks=(1500, 8))
    with cluster.distributed.Client(deserted.address):
        assert hyperrefine.refine(features, Y).margin == pytest.approx(HARD.margin, rel=1e-9)
        with pytest.raises(ZeroDivisionError):
            hyperrefine.refine(features.map_blocks(lambda _: 1 / 0, meta=X[:0]), Y)


def test_tls_without_certificates_gives_one_message(run):
    np.savez("data.npz", X=X, y=Y)
    with socket.create_server(("127.0.0.1", 0)) as own:
        address = f"tls://127.0.0.1:{own.getsockname()[1]}"
        done = subprocess.run(
            command_line("refine", "data.npz", "--scheduler", address), capture_output=True, text=True
        )
    (message,) = done.stderr.splitlines()
    assert (done.returncode, "TLS" in message) == (2, True)


def test_a_scheduler_that_has_stopped(run, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 0.3)
    np.savez("data.npz", X=X, y=Y)
    with socket.socket() as own:  # holds a port on which nothing listens
        own.bind(("127.0.0.1", 0))
        assert run("refine", "data.npz", "--scheduler", f"tcp://127.0.0.1:{own.getsockname()[1]}").refused(
            "cannot reach"
        )


def test_a_shard_of_one_class_does_not_choose_the_label_column(run):
    Path("data").mkdir()
    Path("data/0.csv").write_text("sex,age,sick\n0,1.5,0\n1,2.5,0\n")
    Path("data/1.csv").write_text("sex,age,sick\n")
    Path("data/2.csv").write_text("sex,age,sick\n0,7.5,1\n1,8.5,1\n")
    assert run("refine", "data").refused("--label")
    outcome = run("refine", "data", "--label", "sick", "-o", "data/h.json")
    assert (outcome.code, "1.csv, which has no rows" in outcome.err) == (0, True)
    assert run("predict", "data", "data/h.json", "-o", "data/labels.csv").refused("among the shards")
    Path("data/3.dat").touch()
    assert run("refine", "data").refused("3.dat")


def test_hdf5_fill_values_are_no_data(run):
    hdf5("source.h5", X, Y)
    with h5py.File("virtual.h5", "w") as file:
        layout = h5py.VirtualLayout(X.shape, X.dtype)
        layout[:] = h5py.VirtualSource("source.h5", "X", X.shape)
        file.create_virtual_dataset("X", layout)
        file["y"] = Y
    assert is_optimum(run("refine", "virtual.h5", *SMALL).json, HARD)
    assert run("refine", "virtual.h5", "-o", "source.h5").refused("already uses")
    Path("source.h5").unlink()
    assert run("refine", "virtual.h5").refused("source.h5", "missing")
