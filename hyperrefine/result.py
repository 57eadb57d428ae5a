"""What a solve returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from hyperrefine.arithmetic import Floats, Indices, Mask
from hyperrefine.formulation import Formulation
from hyperrefine.labels import Labels


class Status(StrEnum):
    SEPARATING = "separating"  # `feasible` found a hyperplane that separates every row
    OPTIMAL = "optimal"  # the two bounds meet
    NOT_SEPARABLE = "not_separable"  # the multipliers name a point in both convex hulls
    APPROXIMATE = "approximate"  # a separating or soft-margin hyperplane, with a gap still open
    UNDECIDED = "undecided"  # neither a separator nor a proof of overlap


class Support(NamedTuple):
    rows: Indices  # zero-based, among all the input's rows
    multipliers: Floats


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The fields of the result file; docs/result-format.md describes each.

    A bare hyperplane from elsewhere is a result with `w` and `b` alone.
    """

    status: Status | None = None
    w: Floats | None = None
    b: float | None = None
    margin: float | None = None
    upper_bound: float | None = None
    gap: float | None = None
    floor: float | None = None
    tol: float | None = None
    labels: Labels | None = None
    support: Support | None = None
    iterations: int = 0
    solver: Mapping[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    data: Mapping[str, Any] = field(default_factory=dict)
    formulation: Formulation = field(default_factory=Formulation)
    objective: float | None = None
    dual_objective: float | None = None
    at_bound: Mask | None = None  # for each support row of a soft margin
    scale: Floats | None = None

    @property
    def C(self) -> float | None:
        return self.formulation.C

    def __repr__(self) -> str:
        shown = {
            "status": self.status and self.status.value,
            "C": self.C,
            "objective": self.objective,
            "margin": self.margin,
            "gap": self.gap,
            "features": None if self.w is None else len(self.w),
            "support_rows": self.support and len(self.support.rows),
        }
        return f"Result({', '.join(f'{name}={value!r}' for name, value in shown.items() if value is not None)})"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a solve. It still stops the program, and `result` holds the best found until then."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result
