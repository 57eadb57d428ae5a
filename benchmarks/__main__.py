"""Run the benchmarks and print their figures as Markdown.

A part is a module of this package with a TITLE, a paragraph on its METHOD, and a `main(arguments)` that prints tables
and returns what `report_targets` does. Each part runs in a process of its own, so that one which fails does not stop
the others, and none inherits another's threads or memory.
"""

import argparse
import importlib
import subprocess
import sys
from functools import partial
from pathlib import Path

from benchmarks import harness, page

PARTS = ("text", "tables", "soft", "table1", "shapes", "verdicts", "awkward", "many", "estimator", "joint", "diagnose")
PARTS += ("report", "workflows", "startup", "million", "scale")
# The exit code of a part that ran to its end and missed a target. Python itself exits 1 on an error.
MISSED = 3
OUTCOMES = {0: "met its targets", MISSED: "missed a target"}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__.partition("\n")[0])
    add = parser.add_argument
    add("data", type=Path, help="the folder of datasets that docs/benchmarks.md describes")
    add("--fashion", type=Path, default="/usr/share/datasets/fashion-mnist", help="Fashion-MNIST's gzipped IDX files")
    add("--scratch", type=Path, default="build/benchmarks", help="a folder for the large files that `scale` writes")
    add("--only", nargs="+", choices=PARTS, default=PARTS, metavar="PART", help=f"some of: {', '.join(PARTS)}")
    add("--skip", nargs="+", choices=PARTS, default=(), metavar="PART", help="leave these parts out")
    choice = parser.add_mutually_exclusive_group().add_argument
    choice("--write", action="store_true", help="put each part's figures in docs/benchmarks.md, and redraw the chart")
    choice("--smoke", action="store_true", help="run a few small problems, to check that the parts work")
    add("--here", help=argparse.SUPPRESS)  # the one part to run in this process
    return parser.parse_args()


def run_here(arguments):
    harness.prepare(arguments)
    part = importlib.import_module(f"benchmarks.{arguments.here}")
    print(f"## {part.TITLE}\n\n{part.METHOD.strip()}", flush=True)
    return MISSED if part.main(arguments) else 0


def run_apart(name):
    """Run a part in its own process and echo its output. Returns its exit code and that output."""
    command, lines = [sys.executable, "-X", "utf8", "-m", "benchmarks", *sys.argv[1:], "--here", name], []
    with subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    return process.returncode, "".join(lines)


def run_all(arguments):
    print(page.machine(), flush=True)
    outcomes = {}
    for name in (name for name in arguments.only if name not in arguments.skip):
        print(flush=True)
        seconds, (code, text) = harness.stopwatch(partial(run_apart, name))
        outcomes[name] = code, seconds
        if arguments.write and code in OUTCOMES:
            save(name, f"{text}\nThis section is `--only {name}`, which took {seconds:.0f} s.")
    print(file=sys.stderr)
    for name, (code, seconds) in outcomes.items():
        print(f"{name} {OUTCOMES.get(code, 'FAILED, and saved nothing,')} in {seconds:.0f} s", file=sys.stderr)
    return int(any(code for code, _ in outcomes.values()))


def save(name, text):
    from benchmarks import chart

    page.write(name, text)
    page.write("machine", page.machine())
    chart.redraw()


if __name__ == "__main__":
    given = parse_arguments()
    sys.exit(run_here(given) if given.here else run_all(given))
