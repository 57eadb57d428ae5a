"""From the arguments of a library call to a checked problem."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from hyperrefine.errors import InputError
from hyperrefine.model.features import Features
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import Label
from hyperrefine.model.problem import Problem


def as_problem(
    X: Features,
    y: ArrayLike | None,
    classes: Sequence[Label | None] | None,
    sample_weight: ArrayLike | None,
    formulation: Formulation,
) -> Problem:
    formulation = formulation.checked()
    if isinstance(X, Problem):
        if y is not None or classes is not None or sample_weight is not None:
            raise InputError("a Problem already has its labels, classes and sample weights")
        return X.posed(formulation)
    if y is None:
        raise InputError("the labels y are missing")
    return Problem.from_arrays(X, y, classes, sample_weight, intercept=formulation.intercept).posed(formulation)
