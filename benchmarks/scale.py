"""Data on disk and on a Dask cluster."""

import json
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.lib.format import open_memmap

import hyperrefine
from benchmarks import problems
from benchmarks.harness import heading, peak_memory, report_targets, row, run_watched, timed

TITLE = "Large data"
METHOD = """
Each row is a whole `refine` command on 100 float32 columns, with the default `--memory`. The files take 20 GB in the
`--scratch` folder and are kept for the next run. Each is read just before its run, so it is in the file cache if it
fits. *Scans* is the bytes read over the file's size, which includes the fingerprint, the check of the entries and the
certificate. *Memory* leaves out the file cache. Parquet has plain columns, Snappy compression and row groups of
100,000, and its *decoder* is a process that only decodes the file with PyArrow on every core. The cluster is a
scheduler and two single-threaded workers on the same machine.
"""

WIDTH, MARGIN, CHUNK = 100, 0.01, 100_000

# The command line, which on leaving records how many bytes it read from files and received from a cluster.
COUNTED = """
import json, pathlib, sys
from hyperrefine.cli import main

counts, path = {"received": 0}, pathlib.Path(sys.argv.pop(1))
if "--scheduler" in sys.argv:
    from tornado.iostream import IOStream

    def counting(stream, buffer, read=IOStream.read_from_fd):
        count = read(stream, buffer)
        counts["received"] += count or 0
        return count

    IOStream.read_from_fd = counting
try:
    main()
finally:
    path.write_text(json.dumps(counts | {"read": int(pathlib.Path("/proc/self/io").read_text().split()[1])}))
"""
DECODER = """
import os, sys
from concurrent.futures import ThreadPoolExecutor
import pyarrow.parquet as pq

def decode(group):
    with pq.ParquetFile(sys.argv[1], metadata=footer, buffer_size=2**18, pre_buffer=False) as file:
        return sum(map(len, file.iter_batches(20_000, [group], use_threads=False)))

footer = pq.read_metadata(sys.argv[1])
print(sum(ThreadPoolExecutor(os.cpu_count()).map(decode, range(footer.num_row_groups))))
"""


class Run(NamedTuple):
    seconds: float
    megabytes: float
    scans: float
    received: float  # megabytes
    result: dict


def planted(count, width, seed):
    return problems.planted(count, width, MARGIN, seed)


def write_npy(folder, name, count, make):
    """The command's arguments for features and labels in two files."""
    features, labels = folder / f"{name}.npy", folder / f"{name}-labels.npy"
    if not labels.exists():
        X, y = open_memmap(features, "w+", np.float32, (count, WIDTH)), np.empty(count, np.int8)
        for first in range(0, count, CHUNK):
            rows = slice(first, min(first + CHUNK, count))
            X[rows], y[rows] = make(rows.stop - first, WIDTH, seed=first)
        X.flush()
        np.save(labels, y)
    return features, "--labels", labels


def write_parquet(data):
    import pyarrow as pa
    import pyarrow.parquet as pq

    if not (path := data[0].with_suffix(".parquet")).exists():
        X, y, names = np.load(data[0], "r"), np.load(data[2], "r"), [*(f"x{j}" for j in range(WIDTH)), "label"]
        schema = pa.schema(zip(names, [pa.float32()] * WIDTH + [pa.int8()], strict=True))
        with pq.ParquetWriter(unfinished := path.with_suffix(".partial"), schema, use_dictionary=False) as writer:
            for first in range(0, len(y), CHUNK):
                columns = [*np.ascontiguousarray(X[first : first + CHUNK].T), np.array(y[first : first + CHUNK])]
                writer.write_table(pa.table(columns, schema=schema))
        unfinished.rename(path)
    return (path,)


def refine(data, *options):
    buffer, counts = bytearray(2**22), data[0].with_name("counts.json")
    with data[0].open("rb", buffering=0) as file:
        while file.readinto(buffer):
            pass
    seconds, memory, output = run_watched([sys.executable, "-c", COUNTED, counts, "refine", *data, "-q", *options])
    counted = json.loads(counts.read_text())
    scans = counted["read"] / data[0].stat().st_size
    return Run(seconds, memory / 1e6, scans, counted["received"] / 1e6, json.loads(output))


def on_disk(name, data, *options):
    run = refine(data, *options)
    figures = (f"{run.seconds:.1f}", f"{run.scans:.1f}", f"{run.megabytes:.0f}")
    row(name, f"{data[0].stat().st_size / 1e9:.1f}", run.result["status"], *figures)
    return run


@contextmanager
def cluster(folder):
    """The address of a scheduler with two worker processes on loopback."""
    from distributed import Client

    card = folder / "scheduler.json"
    card.unlink(missing_ok=True)
    common = ["--scheduler-file", card, "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    # With this limit the workers read their blocks at each scan, whichever the file, as they would a far larger one.
    worker = ["worker", "--no-nanny", "--nthreads", "1", "--memory-limit", "900MB"]
    commands = [
        [sys.executable, "-m", "dask", *role, *common] for role in (["scheduler", "--port", "0"], worker, worker)
    ]
    processes = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for command in commands]
    try:
        with Client(scheduler_file=card, timeout=60, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=60)
            address = client.scheduler.address
        yield address
    finally:
        for process in processes:
            process.kill()


def on_cluster(name, data, address, *options):
    run = refine(data, "--scheduler", address, *options)
    figures = (f"{run.seconds:.1f}", f"{run.megabytes:.0f}", f"{run.received:.0f}")
    row(name, run.result["status"], run.result["iterations"], *figures)
    return run


def in_memory(count):
    X, y = problems.planted(count, 50, MARGIN)
    w = np.ones(50)
    hyperrefine.refine(X, y)
    product, seconds = timed(lambda: X @ w)[0], timed(lambda: hyperrefine.refine(X, y))[0]
    return seconds / product, peak_memory(lambda: hyperrefine.refine(X, y)) / X.nbytes


def under(what, limit, figure, unit=""):
    return what, f"at most {limit:.4g}{unit}", f"{figure:.3g}{unit}", figure <= limit


def main(arguments):
    folder, shrink = Path(arguments.scratch) / ("smoke" if arguments.smoke else ""), 200 if arguments.smoke else 1
    folder.mkdir(parents=True, exist_ok=True)
    options = ("--memory", "128MB") if arguments.smoke else ()
    few, many, noisy_rows = 2_000_000 // shrink, 20_000_000 // shrink, 5_000_000 // shrink
    tenth, whole = write_npy(folder, "tenth", few, planted), write_npy(folder, "whole", many, planted)
    noisy = write_npy(folder, "noisy", noisy_rows, problems.noisy)
    tables = write_parquet(tenth), write_parquet(whole)
    refine(tenth, *options)  # compiles the kernels, if this is their first use

    heading("On disk", "GB", "Status", "Seconds", "Scans", "Memory, MB")
    soft = on_disk(f"{noisy_rows:,} noisy rows, NPY, C = 1", noisy, "-C", 1, *options)
    parquet = [on_disk(f"{n:,} rows, Parquet", data, *options) for n, data in zip((few, many), tables, strict=True)]
    seconds, decoder, _ = run_watched([sys.executable, "-c", DECODER, *tables[1]])
    row("Its decoder alone", "", "", f"{seconds:.1f}", "1.0", f"{decoder / 1e6:.0f}")
    small, large = on_disk(f"{few:,} rows, NPY", tenth, *options), on_disk(f"{many:,} rows, NPY", whole, *options)

    heading("On two workers", "Status", "Iterations", "Seconds", "Client's memory, MB", "Received by the client, MB")
    with cluster(folder) as address:
        first = on_cluster(f"{few:,} rows, NPY", tenth, address, *options)
        second = on_cluster(f"{many:,} rows, NPY", whole, address, *options)

    runs = [soft, *parquet, small, large, first, second]
    solved = sum(run.result["status"] == "optimal" for run in runs)
    difference = max(abs(run.result["margin"] / large.result["margin"] - 1) for run in (parquet[1], second))
    products, extra = in_memory(1_000_000 // shrink)
    return report_targets(
        [
            ("Runs that are optimal", len(runs), solved, solved == len(runs)),
            under("Time at 8 GB", 12, large.seconds, " s"),
            under("Memory at 8 GB", 200, large.megabytes, " MB"),
            under("That memory over the memory at a tenth of the rows", 1.25, large.megabytes / small.megabytes, "×"),
            under("Memory for Parquet, less its decoder's", 200, parquet[1].megabytes - decoder / 1e6, " MB"),
            under("Scans for the soft margin", 25, soft.scans),
            under("The client's memory for ten times the rows", 1.25, second.megabytes / first.megabytes, "×"),
            under("Bytes that it receives for ten times the rows", 1.25, second.received / first.received, "×"),
            under("Difference in margin from Parquet and on the cluster", 1e-9, difference),
            under("1,000,000 × 50 in memory against `X @ w`", 25, products, "×"),
            under("Its memory beyond `X`", 25, 100 * extra, "%"),
        ]
    )
