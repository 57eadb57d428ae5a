import gc
import io
import json
import os
import signal
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from hyperrefine.cli import main
from hyperrefine.numerics import kernels

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests" / "cases"
SAMPLES = ROOT / "sample_data"

# The eight rows that several cases share, and their optimum in exact fractions.
EIGHT_X = np.array([[0, 0], [1, 4], [-2, 3], [-1, -3], [4, 1], [6, 5], [7, -2], [5, -4]], dtype=float)
EIGHT_Y = np.repeat([0, 1], 4)
EIGHT_W, EIGHT_B, EIGHT_MARGIN = [8 / 15, -2 / 15], -1.0, 15 / 68**0.5
# From the paper's Table 1, row test 4-6.
DIGITS_MARGIN = 95.783076269

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def with_kernels(monkeypatch):
    """Which solver a test reaches must not depend on how much the tests before it have solved."""
    monkeypatch.setattr(kernels, "WORTH_LOADING", 0.0)


@pytest.fixture(params=["numpy", "compiled"])
def either_core(request, monkeypatch, with_kernels):
    monkeypatch.setattr(kernels, "WORTH_LOADING", np.inf if request.param == "numpy" else 0.0)


class Outcome(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)

    def refused(self, *words):
        """Whether this was one message that has these words, with exit 2 and no output."""
        (message,) = [line for line in self.err.splitlines() if line.startswith("error: ")]
        return self.code == 2 and not self.out and all(word in message for word in words)


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gc, "freeze", lambda: None)  # or one run's garbage would outlive the libraries that own it

    def command(*arguments, stdin=b""):
        content = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr(sys, "argv", ["hyperrefine", *map(str, arguments)])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
        with pytest.raises(SystemExit) as stop:
            main()
        return Outcome(stop.value.code, *capsys.readouterr())

    return command


def command_line(*arguments):
    """For running a command in a process of its own."""
    return [sys.executable, "-m", "hyperrefine", *map(str, arguments)]


@pytest.fixture
def ctrl_c():
    """A function that sends this process a real SIGINT, from any thread."""
    if sys.platform == "win32":
        pytest.skip("needs POSIX signals")
    before = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it ignored
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, before)


@pytest.fixture(scope="session")
def digits():
    with np.load(SAMPLES / "mnist_test_4_6.npz") as arrays:
        return arrays["X"].reshape(-1, 784), np.where(arrays["y"] == 6, 1, -1)
