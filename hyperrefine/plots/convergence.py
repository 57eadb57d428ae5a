"""The two bounds closing, above the number of rows that each iteration worked on."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.figure import SubFigure
from matplotlib.ticker import MaxNLocator

from hyperrefine.plots.style import ACCENT, FAINT, INK, plain_ticks

HARD = {"upper_bound": "upper bound", "margin": "margin"}
SOFT = {"objective": "objective", "dual_objective": "dual objective"}


def draw_convergence(panel: SubFigure, steps: Sequence[Mapping[str, Any]]) -> None:
    top, bottom = panel.subplots(2, 1, sharex=True, height_ratios=[2.2, 1])

    def series(key: str) -> np.ndarray[Any, Any]:
        return np.array([step.get(key) for step in steps], dtype=float)

    iterations, curves = series("iteration"), SOFT if steps[0].get("objective") is not None else HARD
    style: dict[str, Any] = {"marker": "o" if len(steps) < 40 else None, "markersize": 4}
    for (key, label), colour in zip(curves.items(), (INK, ACCENT), strict=True):
        top.plot(iterations, series(key), color=colour, label=label, **style)
    high, low = map(series, curves)
    top.fill_between(iterations, low, high, color=ACCENT, alpha=0.12, lw=0)
    values = np.concatenate([high, low])
    if len(shown := values[values > 0]) and (span := shown.max() / shown.min()) > 30:
        top.set_yscale("log", nonpositive="mask")
        plain_ticks(top.yaxis, span)
    top.set_title("The optimum lies between the two bounds")
    top.legend(frameon=False)
    bottom.plot(iterations, series("active"), color=FAINT, **style)
    bottom.set(xlabel="iteration", ylabel="active rows", ylim=(0, None))
    bottom.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    bottom.yaxis.set_major_locator(MaxNLocator(4, integer=True))
