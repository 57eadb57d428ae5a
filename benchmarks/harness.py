"""Timing, data and reporting that the benchmarks share."""

import gzip
import multiprocessing
import platform
import statistics
import time
from importlib.metadata import version
from pathlib import Path

import numpy as np

REPEAT_FOR = 1.0  # seconds
MOST_REPEATS = 15


def timed(function):
    """The median time of a call, repeated for about a second, and its answer."""
    times = []
    while len(times) < MOST_REPEATS and sum(times) < REPEAT_FOR:
        start = time.perf_counter()
        answer = function()
        times.append(time.perf_counter() - start)
    return statistics.median(times), answer


def timed_within(function, limit):
    """As `timed`, in a child process that is stopped at the limit. Then the time is infinite."""
    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=lambda: sender.send(timed(function)))
    child.start()
    outcome = receiver.recv() if receiver.poll(limit + 2 * REPEAT_FOR) else (np.inf, None)
    child.kill()
    child.join()
    return outcome


def load_mnist(path, split):
    with np.load(path) as arrays:
        return arrays[f"x_{split}"].reshape(-1, 784), arrays[f"y_{split}"]


def load_fashion(folder):
    def read(name, offset):
        return np.frombuffer(gzip.decompress((Path(folder) / name).read_bytes()), np.uint8, offset=offset)

    return read("train-images-idx3-ubyte.gz", 16).reshape(-1, 784), read("train-labels-idx1-ubyte.gz", 8)


def pair(images, labels, negative, positive):
    """Raw pixels as float64, and labels ±1."""
    chosen = (labels == negative) | (labels == positive)
    return images[chosen].astype(np.float64), np.where(labels[chosen] == positive, 1.0, -1.0)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def describe_machine():
    packages = ("numpy", "scipy", "scikit-learn", "daqp", "piqp", "highspy", "cvxpy", "osqp", "clarabel")
    print(f"{platform.machine()}, {multiprocessing.cpu_count()} cores, Python {platform.python_version()}")
    print(", ".join(f"{name} {version(name)}" for name in packages))


def report_targets(targets):
    """Print (what, target, measured, met) for each, and return the exit code."""
    heading("Target", "Wanted", "Measured", "Met")
    for *cells, met in targets:
        row(*cells, "yes" if met else "NO")
    return 0 if all(met for *_, met in targets) else 1
