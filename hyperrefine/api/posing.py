"""From the arguments of a library call to a checked problem."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike

from hyperrefine.api.frames import prepared
from hyperrefine.errors import InputError
from hyperrefine.model.features import Features
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.joint import JointProblem
from hyperrefine.model.labels import Label
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result


def as_problem(
    X: Features,
    y: ArrayLike | None,
    classes: Sequence[Label | None] | None,
    sample_weight: ArrayLike | None,
    formulation: Formulation,
    *,
    missing: str | None = None,
    categorical: Sequence[Any] | None = None,
    model: Result | None = None,
) -> Problem:
    """A frame is coded by `missing` and `categorical`, or as it was for an earlier `model`."""
    formulation = formulation.checked()
    if isinstance(X, Problem):
        if y is not None or classes is not None or sample_weight is not None or missing or categorical:
            raise InputError("a Problem already has its features, labels, classes and sample weights")
        if isinstance(X, JointProblem) != formulation.joint:
            raise InputError("a JointProblem needs joint=True, and a Problem of two classes cannot take it")
        return X.posed(formulation)
    if y is None:
        raise InputError("the labels y are missing")
    data = prepared(X, y, classes, sample_weight, missing=missing, categorical=categorical, model=model)
    kind = JointProblem if formulation.joint else Problem
    problem = kind.from_arrays(data.X, y, classes, data.sample_weight, intercept=formulation.intercept)
    return data.described(problem).posed(formulation)
