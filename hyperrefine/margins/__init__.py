"""The hard, soft and joint margins, each with its stages and its certificate. Only this layer tells them apart."""

from functools import cache
from typing import TYPE_CHECKING

from hyperrefine.model.formulation import Formulation

if TYPE_CHECKING:
    from hyperrefine.margins.margin import BinaryMargin, Margin


def margin_of(formulation: Formulation) -> "Margin":
    """The margin that a formulation asks for."""
    margin = _margin(None if formulation.C is None else formulation.loss)
    if not formulation.joint:
        return margin
    from hyperrefine.margins.joint.margin import JointMargin

    return JointMargin(margin)


@cache
def _margin(loss: str | None) -> "BinaryMargin":
    """A margin is imported only when it is chosen, so importing a certificate imports no solver."""
    if loss is None:
        from hyperrefine.margins.hard.margin import HardMargin

        return HardMargin()
    from hyperrefine.margins.soft.margin import SoftMargin

    return SoftMargin(loss)
