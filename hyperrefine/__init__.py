"""The maximum-margin hyperplane of a labelled dataset, or a proof that none exists."""

import importlib
from typing import TYPE_CHECKING

__version__ = "0.3.1"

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

# A name is imported when it is first used, so that a short program or command pays only for what it runs.
if TYPE_CHECKING:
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
else:
    _MODULES = {
        "pairs": "api.classes",
        "diagnose": "api.diagnose",
        "feasible_many": "api.many",
        "refine_many": "api.many",
        "predict": "api.predict",
        "report": "api.reporting",
        "ModelReport": "api.reporting.findings",
        "feasible": "api.solve",
        "refine": "api.solve",
        "solve_direct": "api.solve",
        "tune": "api.tune",
        "Report": "api.verify",
        "Reports": "api.verify",
        "verify": "api.verify",
        "Progress": "engine.settings",
        "InputError": "errors",
        "load": "formats.result_file",
        "save": "formats.result_file",
        "Diagnosis": "model.diagnosis",
        "Separation": "model.diagnosis",
        "Problem": "model.problem",
        "Interrupted": "model.result",
        "Pairs": "model.result",
        "Result": "model.result",
        "Status": "model.result",
    }

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}", name=name)
        globals()[name] = value = getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
        return value

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
