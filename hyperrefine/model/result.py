"""What a solve returns."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from itertools import combinations
from typing import Any, NamedTuple

from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import Label, Labels, listing
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask

# The relative gap that counts as optimal, unless the user gives another.
DEFAULT_TOL = 1e-9


class Status(StrEnum):
    """What the certificate proved about a result. Each member equals its name in lower case, such as "optimal"."""

    SEPARATING = "separating"  # `feasible` found a hyperplane that separates every row
    OPTIMAL = "optimal"  # the two bounds meet
    NOT_SEPARABLE = "not_separable"  # the multipliers name a point in both convex hulls
    APPROXIMATE = "approximate"  # a separating or soft-margin hyperplane, with a gap still open
    UNDECIDED = "undecided"  # neither a separator nor a proof of overlap


class Support(NamedTuple):
    rows: Indices  # zero-based, among all the input's rows
    multipliers: Floats


class JointSupport(Support):
    """A multiplier of the joint margin belongs to a row and a rival class, so a row may be listed more than once."""

    rivals: Indices  # positions among the result's classes

    def __new__(cls, rows: Indices, multipliers: Floats, rivals: Indices) -> "JointSupport":
        support = super().__new__(cls, rows, multipliers)
        support.rivals = rivals
        return support

    def __getnewargs__(self) -> tuple[Any, ...]:
        return *self, self.rivals


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A hyperplane or a proof of overlap. It is true when its status is `separating` or `optimal`.

    A figure that does not apply is None. A bare hyperplane from elsewhere is a result with `w` and `b` alone.

    Attributes
    ----------
    status : Status
        What the certificate proved.
    w, b : array and float
        The hyperplane, in the input's units. w·x + b > 0 is the positive class. A joint result has a row of w and an
        entry of b for each class.
    margin, upper_bound : float
        The distance to the nearest row, and the margin that no hyperplane can beat. A soft margin is 1/‖w‖.
    objective, dual_objective : float
        A soft margin's objective, and the bound that no hyperplane can get below.
    gap, floor, tol : float
        The relative gap between the two bounds, the gap that rounding can account for, and the gap that was asked for.
    labels, classes : tuples
        The negative and the positive label; or for a joint result, all the classes in order.
    support : Support
        The `rows` that carry the proof, counting from 0, and their `multipliers`.
    at_bound : array of bool
        For each support row of a soft margin, whether its multiplier is at its bound.
    iterations, solver, notes
        The number of local solves, a mapping that says how the answer was found, and any remarks on it.
    formulation, data
        The options of the problem, and a mapping that describes the data and its coding.
    scale : array
        What standardizing divided each feature by.
    """

    status: Status | None = None
    w: Floats | None = None
    b: Any = None  # a float, or an array in a joint result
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
    classes: tuple[Label, ...] | None = None

    @property
    def C(self) -> float | None:
        return self.formulation.C

    def unproved(self, stopped: str) -> "Result":
        """The hyperplane and the multipliers, as a start for a later solve, with no status and no figures."""
        status = Status.UNDECIDED if self.w is None else None
        names = ("w", "b", "labels", "classes", "support", "data", "formulation", "scale")
        kept = {name: getattr(self, name) for name in names}
        return Result(status, solver={"stopped": stopped}, **kept)

    def __bool__(self) -> bool:
        return self.status in (Status.SEPARATING, Status.OPTIMAL)

    def __repr__(self) -> str:
        shown = {
            "status": self.status and self.status.value,
            "C": self.C,
            "objective": self.objective,
            "margin": self.margin,
            "gap": self.gap,
            "classes": self.classes and len(self.classes),
            "features": None if self.w is None else self.w.shape[-1],
            "support_rows": self.support and len(self.support.rows),
        }
        return f"Result({', '.join(f'{name}={value!r}' for name, value in shown.items() if value is not None)})"


@dataclass(frozen=True, eq=False, repr=False)
class Pairs:
    """A model of several classes: a result for each pair of them, or for each against the rest.

    `model["cat", "dog"]` looks up a result. The model is true when it is complete and each of its results is true.

    Attributes
    ----------
    pairs : tuple of Result
        The first class with each later one, then the second, and so on.
    classes : tuple
        The labels in order. Of each pair, the earlier is negative.
    one_vs_rest : bool
        Whether each class is against the rest.
    data, formulation, solver, notes
        As in a `Result`. `solver` holds what `tune` found.
    """

    pairs: tuple[Result, ...]
    classes: tuple[Label, ...]
    one_vs_rest: bool = False
    data: Mapping[str, Any] = field(default_factory=dict)
    formulation: Formulation = field(default_factory=Formulation)
    solver: Mapping[str, Any] = field(default_factory=dict)  # what `tune` found
    notes: tuple[str, ...] = ()

    @property
    def wanted(self) -> list[Labels]:
        """The classes of every result that the model should have, in order."""
        if self.one_vs_rest:
            return [Labels(None, label) for label in self.classes]
        return [Labels(*pair) for pair in combinations(self.classes, 2)]

    @property
    def finished(self) -> list[Result]:
        """All the results but those that a stopped run only carried over from its start."""
        return [result for result in self.pairs if "stopped" not in result.solver]

    @property
    def complete(self) -> bool:
        return [result.labels for result in self.finished] == self.wanted

    def __bool__(self) -> bool:
        return self.complete and all(self.pairs)

    def __getitem__(self, classes: Label | tuple[Label, Label]) -> Result:
        """`model["cat", "dog"]` is that pair's result, in either order. Against the rest, it is `model["cat"]`."""
        key = frozenset(classes if isinstance(classes, tuple) else (None, classes))
        if key not in self._by_classes:
            form = "one of the classes" if self.one_vs_rest else "two of the classes"
            raise KeyError(
                f"the model has no result for {classes!r}; give {form} {listing(list(map(repr, self.classes)))}"
            )
        return self._by_classes[key]

    __iter__ = None  # or Python would iterate by looking up the classes 0, 1, 2 and so on

    @cached_property
    def _by_classes(self) -> dict[frozenset[Label | None], Result]:
        return {frozenset(result.labels): result for result in self.pairs if result.labels}

    def cells(self) -> dict[tuple[int, int], Result]:
        """Each result by the positions of its classes, both ways round. Against the rest there is one row."""
        position: dict[Label | None, int] = {None: 0} | {label: k for k, label in enumerate(self.classes)}
        known = [
            (result.labels, result) for result in self.pairs if result.labels and set(result.labels) <= set(position)
        ]
        cells = {(position[negative], position[positive]): result for (negative, positive), result in known}
        if self.one_vs_rest:
            return {cell: result for cell, result in cells.items() if not cell[0]}
        return cells | {(column, row): result for (row, column), result in cells.items()}

    def __repr__(self) -> str:
        counts = Counter(str(result.status) for result in self.finished)
        statuses = "".join(f", {status}={count}" for status, count in counts.items())
        return f"Pairs(classes={len(self.classes)}, results={len(self.finished)} of {len(self.wanted)}{statuses})"


class Interrupted(KeyboardInterrupt):
    """Ctrl-C during a solve. It still stops the program, and `result` holds the best found until then."""

    def __init__(self, result: Any) -> None:
        super().__init__()
        self.result = result  # a Result, or from `pairs` a Pairs

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.result,), vars(self)
