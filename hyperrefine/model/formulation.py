"""Which problem to solve on a dataset."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

from hyperrefine.errors import InputError, OptionError

ClassWeight = str | Mapping[Any, float] | None

# Within this and its reciprocal, a soft margin's squares stay in float64's range.
LARGEST_COST = 1e50
LOSS_NAMES = ("hinge", "squared_hinge")


class Formulation(NamedTuple):
    """Each field is the option of the same name. The defaults are the plain hard margin."""

    C: float | None = None
    class_weight: ClassWeight = None
    intercept: bool = True
    standardize: bool = False
    loss: str = "hinge"
    joint: bool = False

    def checked(self) -> "Formulation":
        """With plain values, labels as text, and None for an infinite C."""
        C = None if self.C is None or math.inf == self.C else _positive("C", self.C)
        weights = {} if isinstance(self.class_weight, str) and self.class_weight == "none" else self.class_weight
        if isinstance(weights, Mapping):
            weights = {str(key): _positive(f"the weight of class {key!r}", value) for key, value in weights.items()}
        elif weights is not None and not (isinstance(weights, str) and weights == "balanced"):
            raise InputError(f"the class weight must be 'balanced' or a weight for each label; got {weights!r}")
        if weights and C is None:
            cause = "class weights have no effect on the hard margin; choose a soft one with"
            raise OptionError(cause, flag="-C", keyword="C=")
        if not isinstance(self.loss, str) or (loss := self.loss.replace("-", "_")) not in LOSS_NAMES:
            raise InputError(f"the loss must be one of {', '.join(LOSS_NAMES)}; got {self.loss!r}")
        if loss != "hinge" and C is None:
            raise OptionError(
                "a loss has no effect on the hard margin; choose a soft one with", flag="-C", keyword="C="
            )
        return Formulation(C, weights or None, bool(self.intercept), bool(self.standardize), loss, bool(self.joint))

    def changed(
        self,
        C: float | None,
        class_weight: ClassWeight,
        intercept: bool | None,
        standardize: bool | None,
        loss: str | None = None,
        joint: bool | None = None,
    ) -> "Formulation":
        """With each argument that is not None in place of the field. An infinite C resets the weights and the loss."""
        if class_weight is None and math.inf != C:
            class_weight = self.class_weight
        return Formulation(
            self.C if C is None else C,
            class_weight,
            self.intercept if intercept is None else intercept,
            self.standardize if standardize is None else standardize,
            loss or ("hinge" if math.inf == C else self.loss),
            self.joint if joint is None else joint,
        ).checked()

    def given(self) -> dict[str, Any]:
        """The fields that differ from the defaults."""
        return {name: value for name, value in self._asdict().items() if value != self._field_defaults[name]}


def _positive(name: str, value: object) -> float:
    if not isinstance(value, Real) or not 1 / LARGEST_COST <= float(value) <= LARGEST_COST:
        raise InputError(f"{name} must be a positive number from {1 / LARGEST_COST:g} to {LARGEST_COST:g}; got {value}")
    return float(value)
