"""The maximum-margin hyperplane of a labelled dataset, or a proof that none exists."""

from hyperrefine.api import feasible, refine, solve_direct
from hyperrefine.errors import InputError
from hyperrefine.formats.result_file import load, save
from hyperrefine.multiclass import pairs
from hyperrefine.prediction import predict
from hyperrefine.problem import Problem
from hyperrefine.result import Interrupted, Pairs, Result, Status
from hyperrefine.solver.settings import Progress
from hyperrefine.tuning import tune
from hyperrefine.verification import Report, verify

__version__ = "0.2.0"

__all__ = [
    "InputError",
    "Interrupted",
    "Pairs",
    "Problem",
    "Progress",
    "Report",
    "Result",
    "Status",
    "feasible",
    "load",
    "pairs",
    "predict",
    "refine",
    "save",
    "solve_direct",
    "tune",
    "verify",
]
