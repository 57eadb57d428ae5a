"""What a solve is asked for, and what it reports as it goes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hyperrefine.engine.clock import Clock
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Status
from hyperrefine.numerics.arithmetic import Floats


class Progress(NamedTuple):
    """One iteration of a solve. The figures are the solver's own; only a result's are certified.

    Attributes
    ----------
    iteration, seconds
        The number of the iteration, and the time since the solve began.
    w, b
        The best hyperplane so far, if there is one.
    margin, upper_bound, objective, dual_objective, gap
        The bounds so far, as in a `Result`.
    active : int
        The number of rows in the local problem.
    alpha : float
        How far the hyperplane was rotated toward the local optimum, from 0 to 1.
    """

    iteration: int
    margin: float | None  # None until the data is separated
    upper_bound: float | None
    gap: float | None
    active: int  # rows in the local problem
    alpha: float | None  # None where there was no hyperplane to rotate
    seconds: float
    w: Floats | None
    b: Any  # a float, an array for the joint margin, or None
    objective: float | None = None  # these two for a soft margin, which has no upper bound and no alpha
    dual_objective: float | None = None


# Return True to stop the solve, which then gives its best result so far.
Callback = Callable[[Progress], bool | None]


class Settings(NamedTuple):
    goal: Status  # SEPARATING or OPTIMAL
    tol: float
    clock: Clock
    callback: Callback | None
    about: Mapping[str, Any]  # the "solver" field of the result
    notes: tuple[str, ...] = ()

    @property
    def early_tol(self) -> float:
        """A gap of 1e-9 still allows an angle of 4e-5, so by default a solve runs on to the exact support vectors."""
        return self.tol if self.tol > DEFAULT_TOL else 0.0

    def is_near_enough(self, gap: float | None) -> bool:
        return gap is not None and gap < self.early_tol


def describe(problem: Problem, settings: Settings) -> dict[str, Any]:
    """The fields of a result that say what was solved, and how."""
    data: dict[str, Any] = {"shape": list(problem.input_shape), **problem.record}
    if problem.feature_names:
        data["feature_names"] = problem.feature_names
    if problem.weights is not None:
        data["weighted"] = True
    posed = {**problem.naming, "formulation": problem.formulation, "scale": problem.scale, "data": data}
    return posed | {"tol": settings.tol, "solver": {**settings.about}, "notes": settings.notes}
