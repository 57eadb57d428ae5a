"""The maximum-margin hyperplane of a labelled dataset, or a proof that none exists."""

from hyperrefine.api import feasible, refine, solve_direct
from hyperrefine.errors import InputError
from hyperrefine.formats.result_file import load, save
from hyperrefine.problem import Problem
from hyperrefine.result import Interrupted, Result, Status
from hyperrefine.solver.settings import Progress
from hyperrefine.verification import Report, verify

__version__ = "0.1.0"

__all__ = [
    "InputError",
    "Interrupted",
    "Problem",
    "Progress",
    "Report",
    "Result",
    "Status",
    "feasible",
    "load",
    "refine",
    "save",
    "solve_direct",
    "verify",
]
