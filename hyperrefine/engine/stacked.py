"""The active-set solver on a stack of small problems.

On a small problem, nearly all the time of an ordinary solve goes to the Python around the kernel. Here each problem
costs a few bare calls of the kernel, and NumPy does all else for the whole stack at once. Problems that share their
rows also share their Gram matrix, up to its signs. Nothing here copes with extreme units: a problem that has them
fails its certificate, and is then solved in the ordinary way.
"""

import math

import numpy as np

from hyperrefine.engine import pivoting
from hyperrefine.engine.active_set import HEADROOM
from hyperrefine.engine.working_set import EXACT, Dual
from hyperrefine.model.stack import Stack, some
from hyperrefine.numerics import kernels
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask, stacked_dot

# Beyond these sizes of one problem, the ordinary solver's working set gains more than its Python costs.
MOST_ROWS, MOST_ENTRIES = 512, 2**18
# A stack's largest array has about this many entries, and a stack has at most so many problems.
STACK_ENTRIES, TALLEST_STACK = 2**20, 256
# The kernel gives up after this many changes of the basis for each row.
CHANGES_PER_ROW = 20
# A solve, or a witness, is corrected at most this many times from residuals that are computed from the rows.
CORRECTIONS = 2
# In a witness, a multiplier under this share of the largest is the rounding of a zero.
NEGLIGIBLE = 1e-12

_NOTHING, _NO_ROWS = np.empty((0, 0)), np.arange(0)


def stack_height(count: int, width: int) -> int:
    """How many problems of this shape to solve together, or 0 if they are too large to gain from it."""
    if count > MOST_ROWS or count * width > MOST_ENTRIES:
        return 0
    return min(STACK_ENTRIES // (count * max(count, width)), TALLEST_STACK)


class StackSolver:
    """Every array has the problems along its first axis. It works on centred rows, with the intercept as a column."""

    def __init__(self, stack: Stack, dual: Dual, costs: Floats | None = None) -> None:
        """`costs` has one for each row of each problem. The hard margin has none."""
        (height, count), formulation = stack.y.shape, stack.model.formulation
        self._points, self._y, self._width = stack.points, stack.y, stack.points.shape[2]
        self._scale = np.ones((1, self._width))
        if formulation.standardize:
            self._scale = np.array([stack.problem(position).scale for position in range(len(stack.points))])
        self._centre = stack.points.mean(axis=1) * formulation.intercept
        self._rows = np.empty((len(stack.points), count, self._width + 1))  # Z without its signs
        features = np.subtract(stack.points, self._centre[:, None], out=self._rows[:, :, :-1])
        if formulation.standardize:
            features /= self._scale[:, None]
        self.radius = np.sqrt(np.einsum("kij,kij->k", features, features) / count)
        # The intercept's column is as large as `ActiveSetSolver` makes it, for the same reasons.
        slowest = 0.0 if costs is None else 1 / math.sqrt(dual.cap * float(costs.mean()))
        self._unit = HEADROOM * np.maximum(self.radius, slowest) * formulation.intercept
        self._rows[:, :, -1] = self._unit[:, None]
        thinnest = pivoting.DEPENDENT * HEADROOM * self.radius * (costs is None)
        self._largest_sum = np.broadcast_to(thinnest**-2, height)

        self._caps = np.full((height, count), dual.cap) if costs is None else costs * dual.cap
        self._diagonal = np.zeros((1, count)) if costs is None else dual.curvature / costs
        self._by_gram = count < 4 * self._width or bool(dual.curvature)
        self._make_matrices(count + 1 if dual.curvature else min(count, self._width + 1 + formulation.intercept) + 1)
        self.multipliers, self.changes = np.zeros((height, count)), np.zeros(height, dtype=np.intp)
        self._plane = np.zeros((height, self._width + 1))
        self._pivot = kernels.compiled(pivoting.pivot)

    def _make_matrices(self, room: int) -> None:
        (height, count), y, size = self._y.shape, self._y, self._width + 1
        self._R, self._basis = np.empty((height, room, room)), np.zeros((height, room), dtype=np.intp)
        self._sizes = [0] * height
        if self._by_gram:
            G = self._rows @ self._rows.mT * y[:, None, :]
            G *= y[:, :, None]
            G.reshape(height, -1)[:, :: count + 1] += self._diagonal
            self._G, self._Q = list(G), [_NOTHING] * height
        else:
            self._G, self._Q = [_NOTHING] * height, list(np.empty((height, room, size)))
        self._Z = self._rows[:, :, -1 if self._by_gram else 0 :] * y[:, :, None]
        self._proximal = np.zeros(self._Z.shape[2])
        self._proximal[-1] = 1.0

    def solve(self) -> Mask:
        """Solve every problem. Returns those whose multipliers grew without limit, as they do where classes overlap."""
        a, budget = self.multipliers, CHANGES_PER_ROW * self._y.shape[1]
        r, (v, centre) = np.ones(a.shape), np.zeros((2, len(a), len(self._proximal)))
        limits, unfinished = self._largest_sum.tolist(), np.ones(len(a), dtype=bool)
        for _ in range(1 + CORRECTIONS):
            moved = np.zeros(a.shape)
            for k in unfinished.nonzero()[0].tolist():
                state = (a[k], moved[k], self._caps[k], r[k], v[k], centre[k])
                status, left = self._call(k, *state, EXACT / 2, limits[k], budget)
                self.changes[k] += budget - left
                unfinished[k] = status == pivoting.SOLVED
            if not self._by_gram:
                self._plane = v
                break
            # A Gram matrix loses digits, which another call wins back from the rows' own shortfalls.
            self._plane += stacked_dot(self._rows.mT, moved * self._y)
            self._plane[:, -1] = v[:, 0]
            r = 1 - self._y * stacked_dot(self._rows, self._plane) - self._diagonal * a
            unfinished &= np.maximum(r * (a < self._caps), -r * (a > 0)).max(axis=1) > EXACT
            if not unfinished.any():
                break
        return a.sum(axis=1) > self._largest_sum

    def hyperplanes(self) -> tuple[Floats, Floats]:
        """Each problem's w and b in the user's units. Adding zero turns −0.0 into 0.0."""
        w = self._plane[:, :-1] / self._scale + 0.0
        return w, self._plane[:, -1] * self._unit - (w * self._centre).sum(axis=1) + 0.0

    def make_witnesses(self, positions: Indices) -> None:
        """Turn the unbounded multipliers of these problems into ones with Zᵀa = 0, as nearly as rounding allows.

        The last row to enter the basis depends on the others. Its multiplier is held, and the kernel's factor gives
        the change of theirs that cancels Zᵀa. The kernel sees no other row, because their caps are zero.
        """
        y, points, rows = self._y[positions], some(self._points, positions), some(self._rows, positions)
        a = self.multipliers[positions]
        a /= a.max(axis=1, keepdims=True)
        for k in positions.tolist():
            self._sizes[k] -= 1
        last = np.arange(len(a)), self._basis[positions, np.array(self._sizes)[positions]]
        caps, held = np.where(a > 0, np.inf, 0.0), np.zeros(a.shape)
        held[last], a[last], caps[last] = a[last], 0.0, 0.0
        moved = np.zeros(a.shape[1])
        for _ in range(CORRECTIONS):
            # The user's own rows give the residual, since centring has rounded the others.
            total = (signed := (a + held) * y).sum(axis=1, keepdims=True)
            residual = stacked_dot(points.mT, signed) - total * some(self._centre, positions)
            residual = np.hstack(
                [residual / some(self._scale, positions), total * some(self._unit, positions)[:, None]]
            )
            r, (v, centre) = -y * stacked_dot(rows, residual), np.zeros((2, len(a), len(self._proximal)))
            for i, k in enumerate(positions.tolist()):
                self._call(k, a[i], moved, caps[i], r[i], v[i], centre[i], 0.0, math.inf, 1)
            caps[a == 0] = 0.0
        self.multipliers[positions] = np.where(a > NEGLIGIBLE, a, 0.0) + held

    def _call(
        self,
        k: int,
        a: Floats,
        moved: Floats,
        caps: Floats,
        r: Floats,
        v: Floats,
        centre: Floats,
        accuracy: float,
        largest_sum: float,
        budget: int,
    ) -> tuple[int, int]:
        """Run the kernel on one problem, from its basis so far. Returns the status and the budget that is left."""
        factor = (self._Q[k], self._R[k], self._basis[k], self._sizes[k], _NO_ROWS)
        status, self._sizes[k], left = self._pivot(
            self._G[k], self._Z[k], *factor, a, moved, caps, r, v, centre, self._proximal, accuracy, largest_sum, budget
        )
        return status, left
