"""Pictures of results, drawn with Matplotlib and no display."""

import io
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from hyperrefine.api.alignment import fitted
from hyperrefine.api.posing import as_problem
from hyperrefine.errors import InputError, needing
from hyperrefine.formats.files import write_atomically
from hyperrefine.formats.result_file import Hyperplane, as_model
from hyperrefine.model.features import Features
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import as_labels, recognise
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Pairs, Result

with needing("plot"):
    import matplotlib
    from matplotlib.figure import Figure

from hyperrefine.plots.convergence import draw_convergence
from hyperrefine.plots.geometry import draw_geometry
from hyperrefine.plots.heat_map import between_classes, draw_heat_map

FORMATS = ("png", "svg", "pdf")
# Users' labels stay text: a dollar sign starts no formula.
STYLE: Any = {"text.parse_math": False, "text.usetex": False, "axes.spines.top": False, "axes.spines.right": False}


@matplotlib.rc_context(STYLE)
def plot(
    X: Features = None,
    y: ArrayLike | None = None,
    result: Hyperplane | Pairs | None = None,
    *,
    trace: Sequence[Any] = (),
) -> Figure:
    """Draw a result, the course of a run, or both side by side. Returns a Matplotlib figure.

    Parameters
    ----------
    X, y : arrays
        The features and the labels. A frame is coded as the result records. A trace or a heat map needs neither.
    result : Result, Pairs or bare hyperplane
        What to draw. A model of many classes gives a heat map of its margins.
    trace : list
        The `Progress` of each iteration, or the lines of a trace file.
    """
    steps = [step if isinstance(step, Mapping) else step._asdict() for step in trace]
    model = None if result is None else as_model(result)
    if isinstance(model, Result) and model.formulation.joint:
        model = between_classes(model)
    if isinstance(model, Pairs):
        side = min(3 + 0.5 * len(model.classes), 12)
        figure = Figure((side + 1.2, 2.6 if model.one_vs_rest else side), layout="constrained")
        draw_heat_map(figure.subplots(), model)
        return figure
    if model is None and not steps:
        raise InputError("there is nothing to draw; give a result, a trace, or both")
    figure = Figure((6.4 * ((model is not None) + bool(steps)), 5.4), layout="constrained")
    panels = figure.subfigures(1, (model is not None) + bool(steps), squeeze=False)[0]
    if model is not None:
        if not isinstance(X, Problem):
            if X is None or y is None:
                raise InputError("drawing a result takes its features and labels")
            classes, plain = recognise(as_labels(y), model.labels), Formulation(intercept=model.formulation.intercept)
            X = as_problem(X, y, classes, None, plain, model=model)
        if model.data.get("shape", list(X.input_shape)) != list(X.input_shape):
            model = for_other_data(fitted(model, X))
        draw_geometry(panels[0].subplots(), X, fitted(model, X), steps)
    if steps:
        draw_convergence(panels[-1], steps)
    return figure


def for_other_data(result: Result) -> Result:
    """What can be drawn of a result on rows that it was not made from: its hyperplane, in its own units."""
    if result.w is None:
        raise InputError("the result has no hyperplane, and its proof of overlap is for other data")
    return Result(w=result.w, b=result.b, formulation=result.formulation, scale=result.scale)


def check_format(path: Path) -> str:
    if (kind := path.suffix.lower().lstrip(".")) not in FORMATS:
        raise InputError(f"cannot write {path}: a picture's name must end in .png, .svg or .pdf")
    return kind


def save_figure(figure: Figure, path: str | PathLike[str]) -> None:
    """Write a `figure` to `path` atomically, in the format that the name ends in: .png, .svg or .pdf."""
    write_atomically(Path(path), _rendered(figure, check_format(Path(path))))


def as_png(figure: Figure) -> bytes:
    """Return a `figure` as the contents of a PNG file, which `ModelReport.to_html` takes."""
    return _rendered(figure, "png")


@matplotlib.rc_context(STYLE)
def _rendered(figure: Figure, kind: str) -> bytes:
    figure.savefig(picture := io.BytesIO(), format=kind, dpi=130)
    return picture.getvalue()
