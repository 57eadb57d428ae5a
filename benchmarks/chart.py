"""The headline ratios as a chart: python -m benchmarks.chart redraws it from the figures in docs/benchmarks.md."""

from statistics import geometric_mean

from matplotlib.figure import Figure

from benchmarks import page
from benchmarks.harness import times

CHART = page.PAGE.parent / "images" / "benchmarks.png"
AHEAD, BEHIND = "#0072b2", "#d55e00"
TICKS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100, 300, 1000, 3000)


def draw(headlines, path):
    """A bar from 1× to each group's geometric mean, and a dot for each of its problems, on a logarithmic axis."""
    figure = Figure(figsize=(9, 1.4 + 0.34 * len(headlines)), layout="constrained")
    axes, means = figure.subplots(), [geometric_mean(leads) for leads in headlines.values()]
    for height, (leads, mean) in enumerate(zip(headlines.values(), means, strict=True)):
        axes.barh(height, mean - 1, left=1, height=0.66, color=_colour(mean), alpha=0.3)
        axes.scatter(leads, [height] * len(leads), 20, list(map(_colour, leads)), edgecolors="white", linewidths=0.5)
        beside = {"transform": axes.get_yaxis_transform(), "va": "center", "ha": "right"}
        axes.text(1.1, height, times(mean), color=_colour(mean), weight="bold", **beside)
    every = [lead for leads in headlines.values() for lead in leads]
    axes.set_xscale("log")
    axes.set_xticks(TICKS, [f"{tick:g}×" for tick in TICKS])
    axes.set(xlim=(min(*every, 0.4) / 1.4, max(*every, 2.5) * 1.4), ylim=(len(headlines) - 0.4, -0.6), axisbelow=True)
    axes.set_yticks(range(len(headlines)), list(headlines), parse_math=False)
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.grid(axis="x", color="0.9")
    axes.axvline(1, color="0.2", linewidth=1)
    axes.spines[:].set_visible(False)
    axes.set_xlabel("The peer's time over ours. A dot is one problem, and a bar is their geometric mean.", color="0.35")
    for text, offset, side, colour in (("← slower", -6, "right", BEHIND), ("faster →", 6, "left", AHEAD)):
        above = {"xycoords": axes.get_xaxis_transform(), "textcoords": "offset points"}
        axes.annotate(text, (1, 1), (offset, 4), ha=side, color=colour, **above)
    figure.suptitle("hyperrefine, proof included, against the fastest other solver", weight="bold")
    figure.savefig(path, dpi=130)


def redraw():
    if headlines := page.headlines(page.PAGE.read_text(encoding="utf-8")):
        draw(headlines, CHART)


def _colour(lead):
    return AHEAD if lead >= 1 else BEHIND


if __name__ == "__main__":
    redraw()
