"""The maximum-margin hyperplane of a labelled dataset, or a proof that none exists."""

from hyperrefine.api.classes import pairs
from hyperrefine.api.diagnose import diagnose
from hyperrefine.api.many import feasible_many, refine_many
from hyperrefine.api.predict import predict
from hyperrefine.api.reporting import report
from hyperrefine.api.reporting.findings import ModelReport
from hyperrefine.api.solve import feasible, refine, solve_direct
from hyperrefine.api.tune import tune
from hyperrefine.api.verify import Report, Reports, verify
from hyperrefine.engine.settings import Progress
from hyperrefine.errors import InputError
from hyperrefine.formats.result_file import load, save
from hyperrefine.model.diagnosis import Diagnosis, Separation
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Interrupted, Pairs, Result, Status

__version__ = "0.3.0"

__all__ = [
    "Diagnosis",
    "InputError",
    "Interrupted",
    "ModelReport",
    "Pairs",
    "Problem",
    "Progress",
    "Report",
    "Reports",
    "Result",
    "Separation",
    "Status",
    "diagnose",
    "feasible",
    "feasible_many",
    "load",
    "pairs",
    "predict",
    "refine",
    "refine_many",
    "report",
    "save",
    "solve_direct",
    "tune",
    "verify",
]
