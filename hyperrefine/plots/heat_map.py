"""The margins of a model of several classes."""

from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.patches import Rectangle

from hyperrefine.api.predict import weights_of
from hyperrefine.model.result import Pairs, Result, Status
from hyperrefine.numerics.arithmetic import norm
from hyperrefine.plots.style import INK, POSITIVE, name, plain_ticks

# With more classes than this, the cells are too small for their figures.
MOST_ANNOTATED = 16
MOST_NAMED = 60


def between_classes(joint: Result) -> Pairs:
    """The margin that a joint model keeps between each two of its classes, which is 1/‖w_i − w_j‖."""
    W = weights_of(joint)[0] * (1.0 if joint.scale is None else joint.scale)
    model = Pairs((), joint.classes or tuple(range(len(W))))
    lengths = (norm(one - other) for one, other in combinations(W, 2))
    results = (Result(margin=1 / x if x else None, labels=pair) for pair, x in zip(model.wanted, lengths, strict=True))
    return Pairs(tuple(results), model.classes)


def draw_heat_map(axes: Axes, model: Pairs) -> None:
    count, cells = len(model.classes), model.cells()
    margins = np.full((1 if model.one_vs_rest else count, count), np.nan)
    for (row, column), result in cells.items():
        margins[row, column] = result.margin if result.margin and result.margin > 0 else np.nan
    known = margins[np.isfinite(margins)]
    low, high = (float(known.min()) / 1.05, float(known.max()) * 1.05) if len(known) else (1.0, 10.0)
    image = axes.imshow(margins, cmap="viridis", norm=(scale := LogNorm(low, high)))
    if len(known):
        plain_ticks(axes.figure.colorbar(image, ax=axes, label="margin", shrink=0.8).ax.yaxis, high / low)
    for (row, column), result in cells.items():
        margin, overlaps = margins[row, column], result.status is Status.NOT_SEPARABLE
        if overlaps:
            axes.add_patch(Rectangle((column - 0.5, row - 0.5), 1, 1, facecolor=POSITIVE + "55", lw=0))
        if count <= MOST_ANNOTATED:
            text = "×" if overlaps else "?" if np.isnan(margin) else f"{margin:.3g}"
            colour = "white" if not np.isnan(margin) and scale(margin) < 0.6 else INK
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize="small")

    stride = -(-count // MOST_NAMED)
    ticks, names = range(0, count, stride), [name(label) for label in model.classes[::stride]]
    is_long = max(map(len, names)) > 3
    axes.set_xticks(ticks, names, rotation=45 * is_long, ha="right" if is_long else "center")
    axes.set_yticks(*(([0], ["the rest"]) if model.one_vs_rest else (ticks, names)))
    axes.spines[:].set_visible(False)
    overlapping = sum(result.status is Status.NOT_SEPARABLE for result in model.pairs)
    axes.set_title("Margins between classes" + f"; × marks the {overlapping} that overlap" * bool(overlapping))
