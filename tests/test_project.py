"""The layout and the manual."""

import ast
import enum
import inspect
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import typer

import hyperrefine
from hyperrefine import estimator, plots
from hyperrefine.cli.commands import app
from tests.conftest import ROOT, SAMPLES
from tests.pages import PAGES, anchors, links, run_examples

# Each imports only from those after it.
LAYERS = ["__main__", "cli", "__init__", "estimator", "plots", "api", "formats", "baselines", "margins", "engine"]
LAYERS += ["model", "rows", "numerics", "errors"]


def test_imports_run_one_way():
    for path in (ROOT / "hyperrefine").rglob("*.py"):
        layer = path.relative_to(ROOT).parts[1].removesuffix(".py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            for name in [node.module] if isinstance(node, ast.ImportFrom) else names:
                package, imported, *_ = [*name.split("."), "__init__"]
                assert package not in ("typer", "rich") or layer == "cli", path
                assert package != "hyperrefine" or LAYERS.index(imported) >= LAYERS.index(layer), (path, name)


def test_the_main_job_loads_no_slow_library():
    command = [sys.executable, "-X", "importtime", "-m", "hyperrefine", "refine", SAMPLES / "mnist_test_4_6.npz"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    loaded = set(re.findall(r"\| +(\w+)$", log, re.MULTILINE))
    assert "numpy" in loaded
    assert not loaded & {"scipy", "cvxpy", "h5py", "rich", "pydantic"}


def test_every_command_and_option_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    for name, command in typer.main.get_command(app).commands.items():
        assert f"## `{name}`" in manual
        for flag in (flag for parameter in command.params for flag in parameter.opts if flag.startswith("--")):
            assert f"`{flag}" in manual, flag


PUBLIC = [getattr(module, name) for module in (hyperrefine, estimator) for name in module.__all__]
PUBLIC += [plots.plot, plots.save_figure, plots.as_png, hyperrefine.Problem.from_arrays]
PUBLIC += [hyperrefine.ModelReport.to_html, estimator.LinearSVC.fit]
# A user passes no arguments of ours to these. A Problem is made by from_arrays.
NOT_CONSTRUCTED = (hyperrefine.InputError, hyperrefine.Reports, hyperrefine.Problem, enum.Enum)


@pytest.mark.parametrize("public", PUBLIC, ids=lambda public: public.__qualname__)
def test_every_docstring_gives_its_parameters(public):
    assert public.__doc__
    if not (inspect.isclass(public) and issubclass(public, NOT_CONSTRUCTED)):
        text = inspect.getdoc(public)
        headings = re.findall(r"^([\w, ]+)(?: : .*)?\n    ", text, re.MULTILINE)
        described = {*re.findall(r"\w+", " ".join(headings)), *re.findall(r"`(\w+)`", text)}
        described |= {*re.findall(r"\b[Xy]\b", text), "self"}
        assert set(inspect.signature(public).parameters) - described == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(run, page, tmp_path):
    shutil.copytree(SAMPLES, tmp_path / "sample_data")

    def run_line(line):
        piped = said = ""
        for command in line.split("|"):
            outcome = run(*shlex.split(command)[1:], stdin=piped)
            piped, said = outcome.out, said + outcome.err
        return outcome.code, said + piped

    run_examples(page, run_line)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md", SAMPLES / "README.md"], ids=lambda page: page.name)
def test_every_link_resolves(page):
    broken = []
    for link in links(page):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert not broken


def test_the_readme_links_every_page():
    linked = {ROOT / link.partition("#")[0] for link in links(ROOT / "README.md")}
    assert set(PAGES) - linked == {ROOT / "README.md"}
