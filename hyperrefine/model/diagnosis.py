"""What `diagnose` returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import Labels
from hyperrefine.model.result import Result, Status, Support
from hyperrefine.numerics.arithmetic import Floats, Indices

Column = str | int  # a feature's name, or its position from 0 if the features have no names


class Separation(StrEnum):
    """The verdict of a diagnosis. Each member equals its name in lower case, such as "quasi_complete"."""

    COMPLETE = "complete"  # a hyperplane has every row strictly on its own side
    QUASI_COMPLETE = "quasi_complete"  # at best some rows are on their own side and the rest are on the hyperplane
    OVERLAP = "overlap"  # neither, so a logistic regression has a finite estimate
    UNDECIDED = "undecided"  # none of the three was proved


class Alone(NamedTuple):
    """A column that separates by itself."""

    column: Column
    separation: Separation
    rows: int  # how many it predicts perfectly
    rule: str  # how it does so, in words


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis:
    """What `diagnose` found, with its proof. Print it to get the finding in words.

    Attributes
    ----------
    separation : Separation
        The verdict.
    explanation : tuple of str
        The finding in sentences.
    columns : tuple
        The features to blame, by name or by position from 0.
    minimal : bool
        Whether it is proved that none of those columns can be dropped.
    alone : tuple of Alone
        Every feature that separates by itself.
    rows : array
        The rows that can be predicted perfectly, counting from 0.
    w, b : array and float
        A hyperplane that predicts those rows and passes through all the others. None for an overlap.
    support : Support
        The multipliers which prove that the other rows cannot be separated.
    stopped : str
        What ended the work early, if anything did.
    labels, intercept, data
        The two classes, whether b is free, and a mapping that describes the data.
    """

    separation: Separation = Separation.UNDECIDED
    explanation: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    minimal: bool = False
    alone: tuple[Alone, ...] = ()
    rows: Indices = field(default_factory=lambda: np.empty(0, np.intp))
    w: Floats | None = None
    b: float | None = None
    support: Support | None = None
    labels: Labels | None = None
    intercept: bool = True
    stopped: str | None = None
    data: Mapping[str, Any] = field(default_factory=dict)

    @property
    def origin(self) -> Result:
        """A result that claims nothing, but records the same data and problem."""
        formulation = Formulation(intercept=self.intercept)
        return Result(Status.UNDECIDED, labels=self.labels, data=self.data, formulation=formulation)

    def __str__(self) -> str:
        return "\n".join(self.explanation) or repr(self)

    def __repr__(self) -> str:
        return f"Diagnosis(separation={str(self.separation)!r}, columns={self.columns!r}, rows={len(self.rows)})"
