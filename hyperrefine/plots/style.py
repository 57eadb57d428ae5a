"""What the pictures share."""

from matplotlib.axis import Axis
from matplotlib.ticker import FuncFormatter, NullFormatter

from hyperrefine.model.labels import Label, printable

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
NEGATIVE, POSITIVE, ACCENT = "#0072B2", "#D55E00", "#009E73"
INK, FAINT = "#222222", "#888888"
LONGEST_NAME = 28


def name(label: Label | None) -> str:
    text = "the rest" if label is None else printable(str(label))
    return text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "…"


def plain_ticks(axis: Axis, span: float) -> None:
    """For a logarithmic axis whose ends have this ratio. Its own tick labels are formulas, which are turned off."""
    plain = FuncFormatter(lambda value, _: f"{value:g}")
    axis.set_major_formatter(plain)
    axis.set_minor_formatter(plain if span < 8 else NullFormatter())
