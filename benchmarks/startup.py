"""What a whole process costs."""

import os
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import dump_svmlight_file, load_breast_cancer

import hyperrefine
from benchmarks import datasets, race
from benchmarks.harness import (
    PROGRAM,
    at_most,
    heading,
    headline,
    lead_of,
    milliseconds,
    report_targets,
    row,
    stopwatch,
    times,
)

TITLE = "Start-up, compilation and whole commands"
METHOD = """
These are times of whole processes. Commands that are compared take turns, so that they meet the same noise. The
compilation time is how much longer a process takes with an empty cache than with a full one to solve dense, float32 and
sparse problems of both margins. Debian's `svm-train` and `liblinear-train` read the same data as svmlight text.
"""


def at_once(*commands, cache=None):
    """The seconds until all of these commands have ended, with Numba's cache in this folder if one is given."""
    environment = os.environ | ({"NUMBA_CACHE_DIR": str(cache)} if cache else {})

    def run():
        started = [subprocess.Popen(list(map(str, c)), stdout=subprocess.DEVNULL, env=environment) for c in commands]
        return [process.wait() for process in started]

    seconds, codes = stopwatch(run)
    if any(codes):
        raise subprocess.CalledProcessError(max(codes, key=abs), commands)
    return seconds


def in_turns(rounds, *jobs):
    """The median of the seconds that each job returns."""
    return [statistics.median(own) for own in zip(*([job() for job in jobs] for _ in range(rounds)), strict=True)]


def refine(*words):
    return [PROGRAM, "refine", "-q", *words]


def small_files(mnist, folder, rounds):
    table, cache = folder / "table.csv", folder / "unused cache"
    np.savetxt(table, np.column_stack(load_breast_cancer(return_X_y=True)), "%g", ",")
    commands = {
        "MNIST test 2-6": refine(mnist, "--split", "test", "--classes", 2, 6),
        "breast cancer as CSV, C = 1": refine(table, "-C", 1),
    }
    jobs = [partial(at_once, c, cache=cache) for c in ([sys.executable, "-c", "import numpy"], *commands.values())]
    numpy, *ours = in_turns(rounds, *jobs)
    for name, seconds in zip(commands, ours, strict=True):
        yield at_most(f"The command on {name}, over `import numpy`", 3, seconds, numpy)
    compiled = len(list(cache.rglob("*.nbi")))
    yield "Kernels that those commands compile", 0, compiled, compiled == 0


def compilation(folder):
    command = [sys.executable, "-c", "from benchmarks.fresh import load_kernels; load_kernels()"]
    empty, full = (at_once(command, cache=folder / "cache") for _ in range(2))
    yield "The one-time compilation", "20 s", f"{empty - full:.1f} s", empty - full < 20


def two_at_once(mnist, rounds):
    command = refine(mnist, "--split", "train", "--classes", 3, 5, "-C", 1e-5)
    one, two = in_turns(rounds, partial(at_once, command), partial(at_once, command, command))
    yield at_most("Two commands at once on MNIST train 3-5, C = 1e-5, over one alone", 2.2, two, one)


def against_program(name, X, y, C, program, command, rounds):
    at_once(command)  # in case it needs a kernel that is not yet in the cache
    (ours,) = in_turns(rounds, partial(at_once, command))
    peer = race.fastest(X, y, C, hyperrefine.refine(X, y, C=C).w, [program], 15.0)
    row(name, milliseconds(ours), peer, times(peer.seconds / ours))
    return peer.seconds / ours


def programs(data, folder, split, rounds):
    heading("Whole command", "`hyperrefine refine`, ms", "Peer, ms", "Lead")
    X, y = datasets.pair(*datasets.mnist(data, split), 4, 6)
    np.savez(path := folder / "pair.npz", X=X.astype(np.uint8), y=y)
    dense = against_program(f"MNIST {split} 4-6, from NPZ", X, y, None, "svm-train", refine(path), rounds)
    X, y = datasets.reuters(data, "acq")
    dump_svmlight_file(X, y, str(path := folder / "acq.svm"), zero_based=False)
    command = refine(path, "-C", 1, "--tol", 1e-5)
    text = against_program("Reuters, acq, from svmlight, to 1e-5", X, y, 1, "liblinear-train", command, rounds)
    headline("Whole command, MNIST and Reuters", dense, text)
    yield lead_of("The whole command against `svm-train`", 10, dense)


def main(arguments):
    mnist, (many, few) = arguments.data / "mnist.npz", (1, 1) if arguments.smoke else (11, 3)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        targets = [
            *small_files(mnist, folder, many),
            *(() if arguments.smoke else compilation(folder)),
            *two_at_once(mnist, few),
            *programs(arguments.data, folder, "test" if arguments.smoke else "train", few),
        ]
    return report_targets(targets)
