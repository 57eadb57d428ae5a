"""The plain problem that the solvers see, and the way back to the user's.

Standardizing is a change of the columns' units. A hard margin without an intercept is the margin between the
rows y·x and the origin, doubled. Columns that no sparse row stores have w = 0 and are left out. Wide rows can be
`narrow`ed to their span.
"""

from dataclasses import replace

import numpy as np

from hyperrefine.model.formulation import Formulation
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Support
from hyperrefine.numerics.arithmetic import Floats, Indices, as_dense
from hyperrefine.rows import Rows, ends
from hyperrefine.rows.sparse import SparseRows
from hyperrefine.rows.views import mirrored, rescaled
from hyperrefine.solver.records import Bound
from hyperrefine.solver.span import Span

# A column is centred when its mean is this many times its spread.
FAR = 100.0
# Sparse columns are renumbered when under this share of them is in use.
USED_SHARE = 0.7


class Reduction:
    def __init__(self, original: Problem, *, narrow: bool = False) -> None:
        self.original = self.problem = original
        self._columns: Indices | slice = slice(None)
        self._scale: Floats | float = 1.0
        self._centre: Floats | None = None
        rows, intercept, is_soft = original.rows, original.formulation.intercept, original.costs is not None
        self.is_mirrored = not intercept and not is_soft
        if (
            isinstance(rows, SparseRows)
            and 0 < len(used := rows.column_entries.nonzero()[0]) < USED_SHARE * rows.shape[1]
        ):
            self._columns, rows = used, SparseRows(rows.matrix[:, used])
        if is_soft or original.scale is not None:
            centre = _offsets(rows) if intercept else np.zeros(rows.shape[1])
            if centre.any() or original.scale is not None:
                self._scale = np.ones(len(centre)) if original.scale is None else original.scale[self._columns]
                self._centre, rows = centre, rescaled(rows, centre, self._scale)
        if rows is not original.rows:
            self.problem = replace(original, rows=rows, scale=None)
        if self.is_mirrored:
            sides = np.ones(len(original.y) + 1, original.y.dtype)
            sides[-1] = -1
            selection = None if original.selection is None else np.append(original.selection, original.input_shape[0])
            rows = mirrored(rows, original.y)
            self.problem = replace(self.problem, rows=rows, y=sides, selection=selection, formulation=Formulation())
        self.span = Span.of(rows, intercept=self.problem.formulation.intercept) if narrow else None
        if self.span:
            self.problem = replace(self.problem, rows=self.span.rows)

    def start(self, init: Result) -> Result:
        """An earlier hyperplane and its multipliers as they are in the plain problem."""
        if self.problem is self.original:
            return init
        w, b, support = init.w, init.b or 0.0, init.support
        if w is not None:
            w = w[self._columns]
            w, b = w * self._scale, b if self._centre is None else b + float(w @ self._centre)
            w = w if self.span is None else self.span.narrowed(w)
        if self.is_mirrored and w is not None:
            least = float(self.problem.rows.dot(w)[:-1].min())
            b = -abs(least) / 2
        if self.is_mirrored and support:
            known = support.rows < self.original.input_shape[0]
            rows, multipliers = support.rows[known], support.multipliers[known]
            support = Support(np.append(rows, self.original.input_shape[0]), np.append(multipliers, multipliers.sum()))
        return replace(init, w=w, b=b, support=support)

    def weights(self, w: Floats) -> Floats:
        """The user's w for the plain problem's."""
        if self.problem is self.original:
            return w
        w = w if self.span is None else self.span.widened(w)
        full = np.zeros(self.original.rows.shape[1])
        full[self._columns] = w / self._scale / (1 + self.is_mirrored)
        return full

    def intercept(self, w: Floats, b: float) -> float:
        """The user's b for the plain problem's w and b."""
        if self.span:
            b += self.span.level(w)
        if self._centre is None:
            return b
        return b - float((w if self.span is None else self.span.widened(w)) / self._scale @ self._centre)

    def multipliers(self, bound: Bound) -> tuple[Indices, Floats]:
        """In the order of the user's rows."""
        order = bound.indices.argsort()[: -1 if self.is_mirrored else None]
        return bound.indices[order], bound.multipliers[order]


def _offsets(rows: Rows) -> Floats:
    """Each column's mean where it dwarfs the column's spread, and else zero, judged on a few rows."""
    columns = np.flatnonzero(rows.is_full) if isinstance(rows, SparseRows) else np.arange(rows.shape[1])
    points = as_dense(rows.take(ends(rows.shape[0]))[:, columns])
    low, spread = points.min(axis=0), np.ptp(points, axis=0)
    is_far = np.abs(low) > FAR * np.where(spread > 0, spread, spread.max(initial=0.0))
    offsets = np.zeros(rows.shape[1])
    offsets[columns] = is_far * (low + spread / 2)
    return offsets
