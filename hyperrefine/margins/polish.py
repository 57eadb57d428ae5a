"""Multipliers that prove the optimum in the user's units, however large a column is.

Both certificates need Σa·y·x to equal w. Rounding a multiplier to a float moves that sum by ε·a·|x|, which in a column
of timestamps is more than the whole tolerance. So the free multipliers first take up all but the rounding of the
difference. A few rows that had no multiplier then get tiny ones, whose floats are fine enough to take up the rest.
They cost the bound only their own size. Where too few rows are without one, a few multipliers are moved by the
numbers of last-place units whose effects most nearly cancel the rest.
"""

import numpy as np

from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, as_dense, exact_sums, norm
from hyperrefine.rows import COPIED_ENTRIES

# The tiny multipliers start this many times larger than the change that they are expected to make.
RESERVE = 16
# The most last-place units that are tried. More would unbalance the classes beyond what the certificates allow for.
MOST_UNITS = 2**10


def polished(
    problem: Problem, w: Floats, indices: Indices, multipliers: Floats, caps: Floats, allowed: float, drop: bool = False
) -> tuple[Indices, Floats] | None:
    """Multipliers between 0 and their caps whose Σa·y·x is nearer to w, or None if that cannot help.

    Only the columns in which rounding or the present difference exceeds a share of `allowed` are mended. With `drop`,
    the lightest free rows give up their multipliers to take tiny ones, and the others make up for them in every column.
    """
    if len(indices) * problem.rows.row_entries > 8 * COPIED_ENTRIES or not len(indices):
        return None
    scale = np.ones(len(w)) if problem.scale is None else problem.scale
    points, goal = problem.rows.take(indices), w * scale**2
    doubt = np.abs(goal - (multipliers * problem.y[indices]) @ points) + 4 * EPS * (multipliers @ abs(points))
    columns = np.flatnonzero(doubt / scale > allowed / np.sqrt(len(w)))
    if not 0 < len(columns) * max(len(indices), 4 * len(columns)) <= COPIED_ENTRIES:
        return None
    if drop:
        is_crowded = len(problem.y) - len(indices) <= len(columns) + 1 and 4 * len(w) < np.sum(multipliers < caps)
        if not is_crowded or len(w) * len(indices) > COPIED_ENTRIES:
            return None
        columns = np.arange(len(w))
    wanted = 2 * len(columns) + RESERVE
    unused = np.setdiff1d(np.linspace(0, len(problem.y) - 1, 8 * wanted + len(indices)).astype(np.intp), indices)
    unused = unused[:: max(len(unused) // wanted, 1)]
    entries = np.vstack([as_dense(points[:, columns]), as_dense(problem.rows.take(unused)[:, columns])])
    indices, a = np.append(indices, unused), np.append(multipliers, np.zeros(len(unused)))
    caps = np.append(caps, np.full(len(unused), np.inf))
    y, intercept = problem.y[indices], problem.formulation.intercept
    free = np.flatnonzero((a > 0) & (a < caps))
    if drop:
        a[free[np.argsort(a[free])[: len(columns) + 2]]] = 0.0
        free = np.flatnonzero((a > 0) & (a < caps))
    spare = np.flatnonzero(a == 0)

    # Taking the mean about the first row leaves exactly nothing of a constant column.
    centre = (entries[0] + a @ (entries - entries[0]) / a.sum()) * intercept
    sizes = np.append(np.abs(entries - centre).max(axis=0), [1.0] * intercept)
    sizes[sizes == 0] = 1.0
    effects = np.column_stack([entries - centre, *[np.ones(len(y))] * intercept]) * y[:, None] / sizes

    def residual() -> Floats:
        sums = exact_sums(np.column_stack([entries, np.ones(len(y))]), a * y)
        return np.append(goal[columns] - sums[:-1] + centre * sums[-1], [-sums[-1]] * intercept) / sizes

    def change(rows: Indices, room: Floats) -> Floats:
        """The least change of these multipliers, beside their room, that would remove the difference."""
        roots = np.sqrt(room)
        return roots * np.linalg.lstsq((effects[rows] * roots[:, None]).T, residual(), rcond=EPS)[0]

    def mend(rows: Indices) -> None:
        for _ in range(2 * bool(len(rows))):  # the second pass removes the error of the first
            a[rows] = np.clip(a[rows] + change(rows, np.minimum(a, caps - a)[rows]), 0.0, caps[rows])

    mend(free)
    if len(spare) >= len(sizes):
        a[spare] = RESERVE * (np.abs(change(spare, np.ones(len(spare)))).max() + EPS * a[free].max(initial=0.0))
        mend(free)
        mend(spare)
    elif len(free) > 1:
        to_users = sizes[: len(columns)] / scale[columns]
        rounded = _best_rounding(
            a[free], effects[free, : len(columns)] * to_users, residual()[: len(columns)] * to_users
        )
        a[free] = np.minimum(rounded, caps[free])
    order = np.argsort(indices)
    order = order[a[order] > 0]
    return (indices[order], a[order]) if np.isfinite(a).all() else None


def _best_rounding(a: Floats, effects: Floats, residual: Floats) -> Floats:
    """The multipliers, moved by whole last-place units so that Σ change·effect comes near the residual."""
    units = np.spacing(a)
    steps = units[:, None] * effects
    squares = np.einsum("ij,ij->i", steps, steps) + 1e-300
    for _ in range(RESERVE):  # matching pursuit: each time, the one row that removes the most
        counts = np.clip(np.rint(steps @ residual / squares), -MOST_UNITS, MOST_UNITS)
        best = (counts * (2 * steps @ residual - counts * squares)).argmax()
        a[best], residual = a[best] + counts[best] * units[best], residual - counts[best] * steps[best]
    # Two rows together are finer than either. One so fine that it would take too many units is of no use.
    lengths = np.sqrt(squares)
    one, other = np.where(lengths * MOST_UNITS > norm(residual), lengths, np.inf).argsort()[:2]
    counts = np.arange(-MOST_UNITS, MOST_UNITS + 1.0)
    rests = residual - counts[:, None] * steps[one]
    others = np.rint(rests @ steps[other] / squares[other])
    best = np.abs(rests - others[:, None] * steps[other]).max(axis=1).argmin()
    a[[one, other]] += counts[best] * units[one], others[best] * units[other]
    return a
