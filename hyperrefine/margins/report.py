"""What `verify` returns."""

import math
from dataclasses import dataclass, field

import numpy as np

from hyperrefine.model.labels import Labels
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Support
from hyperrefine.numerics.arithmetic import Floats, Indices, norm

# A stated figure is false when it differs from the recomputed one by more than this share, and the floor.
FIGURE_TOL = 1e-11


def _no_rows() -> Indices:
    return np.empty(0, np.intp)


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `verify` found. It is true when `holds` is.

    Attributes
    ----------
    holds, expect : bool and str
        Whether the expectation is met with no fault, and what that expectation was.
    separates, optimal, not_separable : bool
        What the certificate proves.
    margin, upper_bound, gap, floor, C, objective, dual_objective : float
        As in a `Result`, but recomputed. The margin is negative if a row is on the wrong side.
    angle_degrees : float
        The angle to the optimal hyperplane, if `verify` solved the problem or was given its optimum.
    bound_from : "result", "optimum" or "solver"
        Where the multipliers of the bound came from.
    exact : bool
        Whether the arithmetic was exact.
    faults : tuple of str
        The false claims that were found.
    offending_rows, support_vectors : arrays
        The rows that are not separated, and those on or within the margin, counting from 0.
    pairs, labels
        For a `Pairs`, a report on each of its results; and in each of those, its two classes.
    separation : str
        For a diagnosis, the verdict that its proof supports.
    """

    holds: bool = False
    expect: str = "optimal"
    separates: bool = False
    optimal: bool = False
    not_separable: bool = False
    margin: float | None = None
    upper_bound: float | None = None
    gap: float | None = None
    floor: float | None = None
    C: float | None = None
    objective: float | None = None
    dual_objective: float | None = None
    angle_degrees: float | None = None
    bound_from: str | None = None
    exact: bool = False
    faults: tuple[str, ...] = ()
    offending_rows: Indices = field(default_factory=_no_rows)
    support_vectors: Indices = field(default_factory=_no_rows)
    pairs: "tuple[Report, ...] | None" = None  # for a model of several classes
    labels: Labels | None = None  # of one of those
    separation: str | None = None  # for a diagnosis

    def __repr__(self) -> str:
        proved = ("separates", "optimal", "not_separable", "separation")
        names = ("holds", "expect", *proved, "objective", "margin", "gap", "faults")
        shown = (f"{name}={value!r}" for name in names if (value := getattr(self, name)) not in (None, ()))
        return f"Report({', '.join(shown)})"

    def __bool__(self) -> bool:
        return self.holds


class Reports(list[Report]):
    """What `verify` returns for a stack of hyperplanes: a report for each. It is true when all of them are."""

    @property
    def holds(self) -> bool:
        return all(self)

    def __bool__(self) -> bool:
        return self.holds


def misplaced_multiplier(problem: Problem, support: Support) -> str | None:
    known = problem.locate(support.rows)[1]
    if not known.all():
        return f"support row {support.rows[known.argmin()]} is not a row of the two classes"
    if (support.multipliers < 0).any():
        return f"the multiplier of row {support.rows[support.multipliers.argmin()]} is negative"
    return None


def false_figure(name: str, stated: float, true: float | None) -> str:
    return f"the stated {name} is {stated!r}, but the data gives {'none' if true is None else repr(true)}"


def angle(problem: Problem, w: Floats | None, other: Floats | None) -> float | None:
    """In degrees, by a formula that keeps its digits for small angles."""
    if w is None or other is None or not (w.any() and other.any()):
        return None
    if problem.scale is not None:
        w, other = w * problem.scale, other * problem.scale
    w, other = w / norm(w), other / norm(other)
    return math.degrees(2 * math.atan2(norm(w - other), norm(w + other)))
