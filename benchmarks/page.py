"""The generated sections of docs/benchmarks.md. Each lies between two comments that name it, and the rest is kept."""

import os
import platform
import re
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from hyperrefine.numerics.threads import cores

PAGE = Path(__file__).parents[1] / "docs" / "benchmarks.md"
PACKAGES = ("numpy", "scipy", "numba", "scikit-learn", "scikit-learn-intelex", "liblinear-multicore", "rehline")
PACKAGES += ("daqp", "piqp", "highspy", "cvxpy", "osqp", "clarabel")


def with_section(page, name, text):
    """The page with this text in place of what the section held."""
    opening, closing = f"<!-- begin {name} -->", f"<!-- end {name} -->"
    before, _, rest = page.partition(opening)
    _, found, after = rest.partition(closing)
    if not found:
        raise ValueError(f"{PAGE.name} needs the lines {opening} and {closing}, to show where that section goes")
    return f"{before}{opening}\n\n{text.strip()}\n\n{closing}{after}"


def write(name, text):
    PAGE.write_text(with_section(PAGE.read_text(encoding="utf-8"), name, text), encoding="utf-8")


def headlines(page):
    """The ratios that the parts have offered to the chart, by label, in the page's order."""
    found = re.findall(r"^<!-- headline: (.*): (.+) -->$", page, re.MULTILINE)
    return {label: [float(lead) for lead in leads.split()] for label, leads in found}


def machine():
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    hardware = f"{cores()} cores ({', '.join([*names[:1], platform.machine()])}) and {memory:.0f} GB of memory"
    software = ", ".join(f"{name} {_version(name)}" for name in PACKAGES)
    return f"The figures are from a machine with {hardware}, with Python {platform.python_version()}, {software}."


def _version(package):
    try:
        return version(package)
    except PackageNotFoundError:
        return "(not installed)"
