"""Data on disk and on a cluster: python -m benchmarks.scale FOLDER

It writes about 11 GB of data into the folder, and keeps it for the next run.
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

import hyperrefine
from benchmarks import problems
from benchmarks.harness import PROGRAM, describe_machine, heading, peak_memory, report_targets, row, run_watched, timed
from hyperrefine.formats.dataset import load_dataset
from hyperrefine.formats.reading import ReadOptions, Request
from hyperrefine.formats.source import Source
from hyperrefine.rows.stored import Scanning

WIDTH, MARGIN, CHUNK = 100, 0.01, 100_000


def write(folder, name, count, make):
    features, labels = folder / f"{name}.npy", folder / f"{name}-labels.npy"
    if not labels.exists():
        X, y = open_memmap(features, "w+", np.float32, (count, WIDTH)), np.empty(count, np.int8)
        for first in range(0, count, CHUNK):
            X[first : first + CHUNK], y[first : first + CHUNK] = make(CHUNK, WIDTH, seed=first)
        X.flush()
        np.save(labels, y)
    return features, labels


def planted(count, width, seed):
    return problems.planted(count, width, MARGIN, seed)


def scans(features, labels, C):
    """How many scans a solve takes, with the check and the fingerprint, and how long one takes."""
    finished = []
    scanning = Scanning(watch=lambda done, total: finished.append(done == total))
    problem = load_dataset(Source(str(features)), Request(ReadOptions(labels=str(labels)), scanning)).problem()
    hyperrefine.refine(problem, C=C)
    count = sum(finished) + 1
    return count, timed(lambda: problem.rows.dot(np.ones(WIDTH)))[0]


def on_disk(name, files, C=None):
    seconds, memory, output = run_watched([PROGRAM, "refine", files[0], "--labels", files[1], "-q", "-C", C or "inf"])
    result, (count, one) = json.loads(output), scans(*files, C)
    size = files[0].stat().st_size / 1e9
    row(name, f"{size:.1f}", result["status"], f"{seconds:.1f}", count, f"{one:.2f}", f"{memory / 1e6:.0f}")
    return {"seconds": seconds, "memory": memory, "scans": count, "result": result}


@contextmanager
def cluster(folder):
    """A scheduler and two worker processes on loopback."""
    card = folder / "scheduler.json"
    card.unlink(missing_ok=True)
    common = ["--scheduler-file", card, "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    roles = [["scheduler", "--port", "0"], *[["worker", "--no-nanny", "--nthreads", "1"]] * 2]
    processes = [
        subprocess.Popen([sys.executable, "-m", "dask", *r, *common], stderr=subprocess.DEVNULL) for r in roles
    ]
    try:
        time.sleep(5)
        yield json.loads(card.read_text())["address"], processes[1:]
    finally:
        for process in processes:
            process.kill()


def on_cluster(folder, files, margin):
    errors = []
    heading("On two workers", "Status", "Seconds", "Difference in margin")
    with cluster(folder) as (address, workers):
        for name, victim in (("Both live", None), ("One killed at the first iteration", workers[0])):
            start = time.perf_counter()
            command = [PROGRAM, "refine", files[0], "--labels", files[1], "--scheduler", address]
            process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
            if victim and any(line.startswith("iteration") for line in process.stderr):
                victim.kill()
            result = json.loads(process.communicate()[0])
            errors.append(abs(result["margin"] / margin - 1))
            row(name, result["status"], f"{time.perf_counter() - start:.1f}", f"{errors[-1]:.0e}")
    return max(errors)


def in_memory():
    X, y = problems.planted(1_000_000, 50, MARGIN)
    w = np.ones(50)
    product, seconds = timed(lambda: X @ w)[0], timed(lambda: hyperrefine.refine(X, y))[0]
    return seconds / product, peak_memory(lambda: hyperrefine.refine(X, y)) / X.nbytes


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    (folder := parser.parse_args().folder).mkdir(exist_ok=True)
    describe_machine()
    tenth, whole = write(folder, "tenth", 2_000_000, planted), write(folder, "whole", 20_000_000, planted)
    noisy = write(folder, "noisy", 5_000_000, problems.noisy)
    heading("Rows × 100, float32", "GB", "Status", "Seconds", "Scans", "One scan, s", "Memory, MB")
    small, large = on_disk("2,000,000, planted", tenth), on_disk("20,000,000, planted", whole)
    soft = on_disk("5,000,000, noisy, C = 1", noisy, 1)
    error = on_cluster(folder, whole, large["result"]["margin"])
    products, extra = in_memory()
    growth = large["seconds"] / small["seconds"]
    return report_targets(
        [
            ("Status at 8 GB", "optimal", large["result"]["status"], large["result"]["status"] == "optimal"),
            ("Scans at 8 GB", 15, large["scans"], large["scans"] <= 15),
            ("Memory at 8 GB, without file cache", "1 GB", f"{large['memory'] / 1e9:.2f} GB", large["memory"] < 1e9),
            ("Time for ten times the rows", "about 10×", f"{growth:.1f}×", growth < 13),
            ("Memory for the soft margin", "1 GB", f"{soft['memory'] / 1e9:.2f} GB", soft["memory"] < 1e9),
            ("Difference in margin on a cluster", "1e-9", f"{error:.0e}", error <= 1e-9),
            ("1,000,000 × 50 in memory against `X @ w`", "25×", f"{products:.0f}×", products <= 25),
            ("Its memory beyond `X`", "25%", f"{extra:.0%}", extra < 0.25),
        ]
    )


if __name__ == "__main__":
    sys.exit(main())
