"""What a small job may import. Most of the time of a command on a small file is spent in imports."""

import pydoc
import subprocess
import sys

import pytest

import hyperrefine
from hyperrefine.cli.commands import app, app_for
from tests.conftest import SAMPLES

SLOW = {"scipy", "numba", "sklearn", "pandas", "pyarrow", "cvxpy", "h5py", "rich", "pydantic", "numpy.ma"}
OTHER_JOBS = {
    *(f"hyperrefine.api.{job}" for job in ("classes", "diagnose", "many", "predict", "reporting", "tune", "verify")),
    *(f"hyperrefine.margins.{margin}" for margin in ("joint", "separation", "soft")),
    *("hyperrefine.baselines", "hyperrefine.estimator", "hyperrefine.plots", "numpy.random"),
}


def imported_by(script, *arguments):
    listing = "import atexit, sys; atexit.register(lambda: print('\\n', *sys.modules))\n"
    command = [sys.executable, "-c", listing + script, *map(str, arguments)]
    return set(subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()[-1].split())


def imported_by_command(*arguments):
    return imported_by("from hyperrefine.cli import main; main()", *arguments)


def test_the_package_imports_nothing_until_a_name_is_used():
    loaded = imported_by("import hyperrefine; assert set(hyperrefine.__all__) <= set(dir(hyperrefine))")
    assert {name for name in loaded if name.startswith(("hyperrefine", "numpy"))} == {"hyperrefine"}


def test_help_shows_every_public_name():
    manual = pydoc.render_doc(hyperrefine, renderer=pydoc.plaintext)
    for name in hyperrefine.__all__:
        assert f"{getattr(hyperrefine, name).__name__}(" in manual
    with pytest.raises(AttributeError, match="refin"):
        _ = hyperrefine.refin


def test_a_command_imports_only_its_own_work(tmp_path):
    data, result = SAMPLES / "blobs.csv", tmp_path / "result.json"
    loaded = imported_by_command("refine", data, "-o", result)
    assert "hyperrefine.margins.hard.stages" in loaded
    assert not loaded & (SLOW | OTHER_JOBS)
    for arguments in (("predict", data, result), ("report", data, result), ("tune", data), ("diagnose", data)):
        assert not imported_by_command(*arguments) & SLOW, arguments[0]


def test_only_the_command_that_is_named_is_built():
    assert [command.callback.__name__ for command in app_for(["solve-direct"]).registered_commands] == ["solve_direct"]
    for arguments in ([], ["--help", "refine"], ["refin"]):
        assert app_for(arguments).registered_commands == app.registered_commands


def test_ctrl_c_during_the_imports_shows_no_traceback():
    script = (
        "import signal, sys\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "sys.addaudithook(lambda event, about: event == 'import' and about[0] == 'numpy' and signal.raise_signal(2))\n"
        "from hyperrefine.cli import main; main()"
    )
    stopped = subprocess.run([sys.executable, "-c", script, "--version"], capture_output=True, text=True, check=False)
    assert (stopped.returncode, stopped.stdout, stopped.stderr) == (130, "", "")
