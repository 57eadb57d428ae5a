"""The rows with their hyperplane, or with the point that both hulls share."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.patches import Polygon

from hyperrefine.margins import margin_of
from hyperrefine.margins.hard.certificate import give_a_bound
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Status
from hyperrefine.numerics.arithmetic import Floats, Indices, norm
from hyperrefine.plots.style import ACCENT, FAINT, INK, NEGATIVE, POSITIVE, name
from hyperrefine.rows import Rows

# Beyond this many rows, an even sample is drawn beside the rows nearest the hyperplane.
MOST_POINTS = 20_000
MOST_RINGS = 2000
MOST_DARK_RINGS = 30
MOST_LINES = 12
PANEL = np.array([1.45, 1.0])


class _Scene(NamedTuple):
    indices: Indices
    points: Floats  # (drawn rows, 2)
    axes: tuple[str, str]
    plane: tuple[Floats, float] | None  # in the picture's coordinates
    is_flat: bool  # the axes are the two features themselves


def draw_geometry(axes: Axes, problem: Problem, result: Result, steps: Sequence[Mapping[str, Any]]) -> None:
    supports, multipliers = _supports(problem, result)
    has_plane = result.w is not None and result.w.any()
    scene = _scene(problem, result, supports[:MOST_RINGS], result.w if has_plane else None)
    y, size = problem.y[scene.indices], float(np.clip(3000 / len(scene.indices), 3, 26))
    for side, label, colour, marker in zip((-1, 1), problem.labels, (NEGATIVE, POSITIVE), "os", strict=True):
        if (y == side).any():
            style: dict[str, Any] = {"c": colour, "marker": marker, "alpha": 0.75, "lw": 0, "rasterized": len(y) > 3000}
            axes.scatter(
                scene.points[y == side, 0], scene.points[y == side, 1], s=size, label=f"class {name(label)}", **style
            )
    axes.set(xlabel=scene.axes[0], ylabel=scene.axes[1])
    if scene.is_flat and 0.2 < np.ptp(scene.points[:, 0]) / (np.ptp(scene.points[:, 1]) or 1.0) < 5:
        # Limits in the proportions of the panel give both axes one scale, and leave room for the title.
        middle, half = (scene.points.max(axis=0) + scene.points.min(axis=0)) / 2, np.ptp(scene.points, axis=0) / 2
        half = 1.1 * max(half / PANEL) * PANEL
        axes.set(xlim=middle[0] + half[0] * np.array([-1, 1]), ylim=middle[1] + half[1] * np.array([-1, 1]), aspect=1)
    axes.margins(0.08)
    axes.autoscale_view()
    axes.set_autoscale_on(False)

    marked = scene.points[scene.indices.searchsorted(supports[:MOST_RINGS])]
    if scene.plane:
        _draw_slab(axes, scene, result, y)
        if scene.is_flat:
            _draw_iterates(axes, scene, steps, result.scale)
        if len(marked):
            _draw_rings(axes, marked, problem.y[supports[:MOST_RINGS]], size, f"support vectors ({len(supports):,})")
    elif result.status is Status.NOT_SEPARABLE and len(supports) and give_a_bound(problem, supports, multipliers):
        _draw_witness(axes, problem, marked, supports[:MOST_RINGS], multipliers[:MOST_RINGS])
    axes.set_title(_title(result) + f"; {len(y):,} of {len(problem.y):,} rows drawn" * (len(y) < len(problem.y)))
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.13), ncols=3, frameon=False, fontsize="small")


def _draw_rings(axes: Axes, points: Floats, y: Floats, size: float, label: str) -> None:
    """Many dark rings would hide the classes, so those are thin, in their class's colour and behind the rows."""
    style: dict[str, Any] = {"edgecolors": INK, "lw": 1.0}
    if len(points) > MOST_DARK_RINGS:
        style = {"edgecolors": np.where(y > 0, POSITIVE, NEGATIVE).tolist(), "lw": 0.5, "alpha": 0.55, "zorder": 0.9}
    axes.scatter(points[:, 0], points[:, 1], s=4 * size, facecolors="none", label=label, **style)


def _supports(problem: Problem, result: Result) -> tuple[Indices, Floats]:
    """The heaviest first."""
    if result.support is None:
        return np.empty(0, np.intp), np.empty(0)
    indices, known = problem.locate(result.support.rows)
    order = np.argsort(-result.support.multipliers[known], kind="stable")
    return indices[known][order], result.support.multipliers[known][order]


def _scene(problem: Problem, result: Result, supports: Indices, w: Floats | None) -> _Scene:
    (n, d), b = problem.rows.shape, result.b or 0.0
    scale = result.scale if result.scale is not None and len(result.scale) == d else np.ones(d)
    unit = "" if result.scale is None else ", in standard deviations"
    indices = np.arange(0, n, -(-n // MOST_POINTS))
    if w is not None and len(indices) < n:
        nearness = problem.y * (problem.rows.dot(w) + b)
        indices = np.union1d(indices, np.argpartition(np.abs(nearness), MOST_RINGS)[:MOST_RINGS])
    indices = np.union1d(indices, supports)
    if d == 2:
        names = problem.feature_names or ["feature 0", "feature 1"]
        plane = None if w is None else (w * scale, b)
        return _Scene(
            indices, problem.points(indices) / scale, (name(names[0]) + unit, name(names[1]) + unit), plane, True
        )

    rows = problem.rows.select(indices)
    if w is None:  # across the classes' means, where there is no hyperplane to look along
        y = problem.y[indices]
        across = rows.weighted_sum(y / np.where(y > 0, (y > 0).sum(), (y < 0).sum())) / scale
        normal = across / norm(across) if across.any() else np.eye(1, d)[0]
        first, title, plane = rows.dot(normal / scale), "from one class's mean toward the other's", None
    else:
        length = norm(w * scale)
        normal, plane = w * scale / length, (np.array([length, 0.0]), 0.0)
        first, title = (rows.dot(w) + b) / length, "signed distance from the hyperplane"
    second = _main_remaining(rows, scale, normal) if d > 1 else indices.astype(np.float64)
    return _Scene(
        indices,
        np.column_stack([first, second]),
        (title + unit, "main remaining direction" if d > 1 else "row"),
        plane,
        False,
    )


def _main_remaining(rows: Rows, scale: Floats, normal: Floats) -> Floats:
    """Each row's place along the direction of most variance at right angles to the normal, by power iteration."""
    along = np.random.default_rng(0).standard_normal(rows.shape[0])
    for _ in range(25):
        direction = rows.weighted_sum((along - along.mean()) / (np.ptp(along) or 1.0)) / scale
        direction -= normal * float(normal @ direction)
        along = rows.dot(direction / (norm(direction) or 1.0) / scale)
    return along


def _line(scene: _Scene, w: Floats, b: float) -> Floats:
    """Two ends of w·p + b = 0 that lie well outside the picture."""
    middle, extent = scene.points.mean(axis=0), np.ptp(scene.points, axis=0)
    extent = np.where(extent > 0, extent, extent.max() or 1.0)
    length = norm(w * extent)
    normal = w * extent / length  # in a picture whose sides are 1
    foot, along = -normal * (middle @ w + b) / length, np.array([-normal[1], normal[0]])
    return middle + extent * np.array([foot - 10 * along, foot + 10 * along])


def _draw_slab(axes: Axes, scene: _Scene, result: Result, y: Floats) -> None:
    assert scene.plane is not None
    w, b = scene.plane
    # A hard margin reaches to the nearest row, whatever scale the hyperplane has.
    half = margin_of(result.formulation).slab(y * (scene.points @ w + b))
    axes.plot(*_line(scene, w, b).T, color=INK, lw=1.6, label="hyperplane")
    if half > 0:
        edges = np.vstack([_line(scene, w, b - half), _line(scene, w, b + half)[::-1]])
        axes.add_patch(Polygon(edges, facecolor=ACCENT + "22", edgecolor=ACCENT, ls="--", label="margin", zorder=0))


def _draw_iterates(axes: Axes, scene: _Scene, steps: Sequence[Mapping[str, Any]], scale: Floats | None) -> None:
    iterates = [*filter(None, (step.get("start") for step in steps[:1])), *steps]
    planes = [(np.asarray(step["w"], float), step["b"]) for step in iterates if step.get("w") is not None]
    planes = [(w if scale is None else w * scale, b) for w, b in planes[:-1] if w.shape == (2,) and w.any()]
    chosen = np.unique(np.linspace(0, len(planes) - 1, min(len(planes), MOST_LINES)).astype(int))
    for rank, position in enumerate(chosen):
        colour = colormaps["Purples"](0.4 + 0.5 * rank / len(chosen))
        label = "earlier iterates, light to dark" if rank == len(chosen) - 1 else None
        axes.plot(*_line(scene, *planes[position]).T, color=colour, lw=1.0, label=label, zorder=0.5)


def _draw_witness(axes: Axes, problem: Problem, points: Floats, indices: Indices, weights: Floats) -> None:
    y = problem.y[indices]
    side = y == y[0]
    shared = weights[side] @ points[side] / weights[side].sum() if problem.formulation.intercept else np.zeros(2)
    for point, sign, share in zip(points[:200], y, weights / weights.max(), strict=False):
        colour = POSITIVE if sign > 0 else NEGATIVE
        axes.plot(*np.array([point, shared]).T, color=colour, lw=0.3 + 1.7 * share, alpha=0.7)
    sizes = 25 + 110 * weights / weights.max()
    axes.scatter(
        points[:, 0],
        points[:, 1],
        s=sizes,
        facecolors="none",
        edgecolors=INK,
        lw=0.7,
        label=f"witness rows ({len(y):,})",
    )
    label = "point in both hulls" if problem.formulation.intercept else "origin"
    axes.scatter(shared[0], shared[1], s=220, marker="*", c=ACCENT, edgecolors=FAINT, lw=0.5, zorder=5, label=label)


def _title(result: Result) -> str:
    """A hyperplane with no status solves no problem on these rows, so none is named."""
    if result.status is None:
        return "hyperplane"
    figures = [f"{key} {value:.6g}" for key, value in (("C =", result.C), ("margin", result.margin)) if value]
    return ": ".join(filter(None, [str(result.status).replace("_", " "), ", ".join(figures)]))
