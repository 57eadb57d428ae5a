"""Timing, data and reporting that the benchmarks share."""

import argparse
import contextlib
import gzip
import multiprocessing
import os
import platform
import signal
import statistics
import subprocess
import sysconfig
import tempfile
import time
import tracemalloc
from importlib.metadata import version
from pathlib import Path

import numpy as np

from hyperrefine.numerics import kernels

REPEAT_FOR = 1.0  # seconds
MOST_REPEATS = 15
PROGRAM = Path(sysconfig.get_path("scripts")) / "hyperrefine"


def prepare(arguments):
    """Put this process in the steady state, in which the kernels are loaded for any work that can use them."""
    global MOST_REPEATS
    kernels.WORTH_LOADING = 0.0
    if arguments.smoke:
        MOST_REPEATS = 1


def timed(function):
    """The median time of a call, repeated for about a second, and its answer."""
    times = []
    while len(times) < MOST_REPEATS and sum(times) < REPEAT_FOR:
        start = time.perf_counter()
        answer = function()
        times.append(time.perf_counter() - start)
    return statistics.median(times), answer


def timed_within(function, limit):
    """As `timed`, in a child process that is stopped at the limit. Then the time is infinite.

    An answer that is itself a function is called afterwards, untimed.
    """

    def work():
        os.setsid()
        seconds, answer = timed(function)
        sender.send((seconds, answer() if callable(answer) else answer))

    receiver, sender = multiprocessing.Pipe(duplex=False)
    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    outcome = (
        receiver.recv()
        if receiver.poll(limit + min(MOST_REPEATS * limit, REPEAT_FOR + limit, 2) + 0.3)
        else (np.inf, None)
    )
    with contextlib.suppress(ProcessLookupError):
        os.killpg(child.pid, signal.SIGKILL)
    child.join()
    return outcome


def peak_memory(function):
    """The most bytes that a call holds at once in Python and NumPy."""
    tracemalloc.start()
    function()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def run_watched(command):
    """A process's seconds, the peak of its memory that is not file cache, and its output."""
    start, peak = time.perf_counter(), 0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(list(map(str, command)), stdout=output)
        while process.poll() is None:
            lines = Path(f"/proc/{process.pid}/status").read_text().splitlines()
            peak = max([peak, *(1024 * int(line.split()[1]) for line in lines if line.startswith("RssAnon"))])
            time.sleep(0.01)
        output.seek(0)
        return time.perf_counter() - start, peak, output.read()


def parse_arguments(description):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("mnist", help="MNIST in the Keras layout")
    parser.add_argument("fashion", help="the folder of Fashion-MNIST's gzipped IDX files")
    parser.add_argument("--embeddings", help="the file that benchmarks.embed writes")
    parser.add_argument("--quick", action="store_true", help="leave CVXPY, and so the paper's method, out of Table 1")
    parser.add_argument("--only", default="", help="only the shapes or workflows with this in their name")
    return parser.parse_args()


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
    missed = 0
    for *cells, met in targets:
        row(*cells, "yes" if met else "NO")
        missed |= not met
    return missed


def at_least(what, wanted, slow, fast):
    """A target for `report_targets`: the ratio of two times is at least `wanted`."""
    return what, f"at least {wanted}×", f"{slow / fast:.1f}× ({slow:.3g} s, {fast:.3g} s)", slow >= wanted * fast


def at_most(what, wanted, slow, fast, unit=" s"):
    """A target for `report_targets`: the ratio of two figures is at most `wanted`."""
    return what, f"at most {wanted}×", f"{slow / fast:.2f}× ({slow:.3g}{unit}, {fast:.3g}{unit})", slow <= wanted * fast


def headline(label, *leads):
    """Offer the chart these ratios of a peer's time to ours, one for each problem. Call it between tables."""
    print(f"\n<!-- headline: {label}: {' '.join(f'{lead:.3g}' for lead in leads)} -->", flush=True)
