"""Run the benchmarks and print their figures as Markdown.

A part is a module of this package with a TITLE, a paragraph on its METHOD, and a `main(arguments)` that prints tables
and returns what `report_targets` does. Each part runs in a process of its own, so that one which fails does not stop
the others, and none inherits another's threads or memory.
"""

import argparse
import importlib
import subprocess
import sys
import time
from pathlib import Path

PARTS = ("shapes", "table1", "verdicts", "many", "estimator", "joint", "diagnose", "report", "workflows", "scale")
# The exit code of a part that ran to its end and missed a target. Python itself exits 1 on an error.
MISSED = 3


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("data", type=Path, help="the folder of datasets that docs/benchmarks.md describes")
    add("--fashion", type=Path, default="/usr/share/datasets/fashion-mnist", help="Fashion-MNIST's gzipped IDX files")
    add("--scratch", type=Path, default="build/benchmarks", help="a folder for the large files that `scale` writes")
    add("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=f"some of: {', '.join(PARTS)}")
    add("--skip", nargs="+", choices=PARTS, default=(), metavar="PART", help="leave these parts out")
    add("--smoke", action="store_true", help="run a few small problems, to check that the parts work")
    add("--here", help=argparse.SUPPRESS)  # the one part to run in this process
    return parser.parse_args()


def run_here(arguments):
    from benchmarks import harness

    harness.prepare(arguments)
    part = importlib.import_module(f"benchmarks.{arguments.here}")
    print(f"## {part.TITLE}\n\n{part.METHOD.strip()}", flush=True)
    return MISSED if part.main(arguments) else 0


def run_all(arguments):
    codes = []
    for name in (name for name in arguments.only if name not in arguments.skip):
        start = time.perf_counter()
        codes.append(subprocess.call([sys.executable, "-m", "benchmarks", *sys.argv[1:], "--here", name]))
        outcome = {0: "met its targets", MISSED: "missed a target"}.get(codes[-1], "FAILED")
        print(f"\n{name} {outcome} in {time.perf_counter() - start:.0f} s\n", file=sys.stderr)
    return int(any(codes))


given = parse_arguments()
sys.exit(run_here(given) if given.here else run_all(given))
