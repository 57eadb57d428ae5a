"""When the kernels are loaded, compiled and announced. Each test runs processes of its own."""

import os
import shutil
import subprocess
import sys

import pytest

from hyperrefine.numerics import kernels
from tests.conftest import ROOT, SAMPLES

# It runs the smallest kernel, and prints the answer and how often Numba had to compile it.
PROGRAM = """
import contextlib, sys, numpy as np
from hyperrefine.engine.sweeps import row_squares
from hyperrefine.numerics import kernels
with kernels.unannounced() if "quiet" in sys.argv else contextlib.nullcontext():
    kernel = kernels.compiled(row_squares)
    answers = [kernel(np.arange(2, dtype=kind), np.full(1, 3.0))[0] for kind in (np.uint64, np.int64)]
print(*answers, len(kernel.stats.cache_misses))
"""


def run_kernel(folder, *arguments, terminal=True, **variables):
    """The program's output, and what it said on standard error."""
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    environment |= {"PYTHONPATH": str(folder)} | {name: str(value) for name, value in variables.items()}
    reader, writer = pytest.importorskip("pty").openpty() if terminal else os.pipe()
    command = [sys.executable, "-c", PROGRAM, *arguments]
    output = subprocess.check_output(command, stderr=writer, cwd=folder, env=environment, text=True)
    os.write(writer, b"end")
    said = b""
    while not said.endswith(b"end"):
        said += os.read(reader, 4096)
    os.close(reader)
    os.close(writer)
    return output.split(), said.decode().splitlines()[:-1]


def test_a_read_only_install_compiles_once_and_says_so_on_a_terminal(tmp_path):
    # A file where a cache folder should be cannot be written into, even by root.
    shutil.copytree(ROOT / "hyperrefine", tmp_path / "hyperrefine", ignore=shutil.ignore_patterns("__pycache__"))
    (tmp_path / "hyperrefine" / "engine" / "__pycache__").touch()
    (blocked := tmp_path / "blocked").touch()
    home, nowhere = ({"HOME": place, "XDG_CACHE_HOME": place} for place in (tmp_path / "home", blocked))
    assert run_kernel(tmp_path, **home) == (["9.0", "9.0", "2"], [kernels.COMPILING])
    assert run_kernel(tmp_path, **home) == (["9.0", "9.0", "0"], [])
    assert run_kernel(tmp_path, **nowhere) == (["9.0", "9.0", "2"], [kernels.NOT_KEPT])


@pytest.mark.parametrize(("arguments", "terminal"), [((), False), (("quiet",), True)])
def test_a_log_and_a_quiet_command_get_no_notice(tmp_path, arguments, terminal):
    assert run_kernel(ROOT, *arguments, terminal=terminal, NUMBA_CACHE_DIR=tmp_path) == (["9.0", "9.0", "2"], [])


COMMANDS = """
import contextlib, shlex, sys
from hyperrefine.cli import main
from hyperrefine.numerics import kernels
for line in sys.stdin:
    sys.argv, kernels._tally = ["hyperrefine", *shlex.split(line), "-q"], 0.0
    try:
        main()
    except SystemExit as stop:
        assert stop.code in (0, 1), line
    assert "numba" not in sys.modules, line
"""


def test_no_command_on_a_small_dense_file_loads_numba(tmp_path):
    shutil.copytree(SAMPLES, tmp_path, dirs_exist_ok=True)
    lines = [
        "feasible mnist_test_4_6.npz",
        "refine mnist_test_4_6.npz -o best.json",
        "verify best.json",
        "predict mnist_test_4_6.npz best.json",
        "refine mnist_test_4_6.npz --method paper",
        "refine iris_overlap.csv",
        "refine iris_overlap.csv -C 1",
        "diagnose iris_overlap.csv",
        "pairs wine.h5",
        "refine wine.h5 --joint",
        "tune wine.h5 --folds 10",
    ]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    done = subprocess.run(
        [sys.executable, "-c", COMMANDS],
        input="\n".join(lines),
        cwd=tmp_path,
        env=environment,
        text=True,
        capture_output=True,
    )
    assert done.returncode == 0, done.stderr
