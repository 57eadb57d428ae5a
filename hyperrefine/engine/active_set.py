"""The active-set solver: a dual method after Goldfarb and Idnani, with bounds on the multipliers.

It keeps a basis of rows that all score exactly 1. It frees the multipliers of the most violated rows, moves to the
optimum of the larger basis, and drops each row whose multiplier meets a bound on the way. The dual objective rises
with every exchange, so no basis returns and the method ends. If the classes overlap, the multipliers of a hard margin
grow without limit, in the direction of a witness.

The solver works in balanced units. No column is larger than a limit, and the intercept is a column too. Shrinking a
column raises its penalty, so the excess is made a proximal term, whose centre follows the plane until both agree.
"""

import math

import numpy as np

from hyperrefine.engine import pivoting
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.constraints import LARGEST_GRAM, Constraints
from hyperrefine.engine.working_set import EXACT, STIFFNESS, Dual, Outcome, WorkingSet
from hyperrefine.numerics import kernels
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices, norm
from hyperrefine.rows import COPIED_ENTRIES, blocks

# The limit is this many times the length of a row. Each move of the centre then gains about twice as many digits.
HEADROOM = 30.0
# Plain NumPy takes about this many seconds for each row of the basis in one exchange.
SECONDS_PER_ROW = 1e-5
# Sparse rows beyond this many would take the basis several seconds to admit.
LARGEST_SPARSE_BASIS = 2500

_NOTHING = np.empty((0, 0))


def prefers_gram(rows: Constraints, members: int = 0) -> bool:
    """With few columns beside the number of members, the rows themselves are as quick, and keep more digits."""
    return rows.size > max(HEADROOM, members / 8)


def is_affordable(rows: Constraints, count: int) -> bool:
    """Whether so many of these rows fit in memory as a dense array, beside their factors."""
    return min(count, rows.size) <= LARGEST_GRAM and count * rows.size <= 16 * COPIED_ENTRIES


class ActiveSetSolver:
    def __init__(self, clock: Clock, *, by_gram: bool, radius: float) -> None:
        """`radius` is the length of a row in the columns that matter to the penalty."""
        self._clock, self._by_gram, self._radius = clock, by_gram, radius
        self._plane: Floats | None = None
        self._largest_sum = self._limit = 0.0
        self._R = self._Q = _NOTHING
        self._is_solved = False
        self._basis, self._size = np.arange(0), 0  # positions among the members
        self._rows = self._columns = np.arange(0)  # the basis's own indices, and the columns that the kernel sees
        self._units = self._proximal = self._centre = self._v = np.zeros(0)  # one entry for each column

    @classmethod
    def exact(cls, clock: Clock, rows: Constraints, plane: Floats | None) -> "ActiveSetSolver":
        """One that forms no Gram matrix. It shrinks only columns that dwarf those in which a given plane is large."""
        sizes = rows.sizes[: rows.width]
        if plane is None or not (length := norm(w := plane[: rows.width])) > 0:
            return cls(clock, by_gram=False, radius=float(sizes.max()) or 1.0)
        return cls(clock, by_gram=False, radius=HEADROOM**2 * float(np.abs(w / length) @ sizes) or 1.0)

    def improve(self, members: WorkingSet, accuracy: float) -> Outcome:
        self._clock.check()
        if min(len(members), members.whole.size) > LARGEST_GRAM or self._clock.is_overworked:
            return Outcome.STUCK
        wanted = self._resume(members)
        G, Z = self._matrices(members)
        a, caps, r = members.multipliers, members.costs * members.dual.cap, members.shortfalls.copy()
        columns, extra = self._columns, Z.shape[1] - len(self._columns)
        v, centre, proximal = (np.append(x[columns], np.zeros(extra)) for x in (self._v, self._centre, self._proximal))
        if members.dual.curvature:
            r -= members.dual.curvature * members.scaled
            v[len(columns) :] = np.sqrt(members.dual.curvature / members.costs[:extra]) * a[:extra]
        first_centre, moved = centre.copy(), np.zeros(len(a))
        entries = len(self._basis) * (len(a) if self._by_gram else Z.shape[1]) + Z.size  # read in one exchange
        largest_sum = self._largest_sum if members.dual == Dual() else math.inf
        for part in blocks(len(wanted) + 1, 4 * entries, kernels.BUDGET):
            self._clock.check()
            is_compiled = kernels.repay(SECONDS_PER_ROW * len(wanted[part]) * (self._size + len(wanted[part])) / 4)
            budget = max(kernels.BUDGET // (entries + 2**12), 1) if is_compiled else 16 + 2**11 // (self._size + 16)
            budget = min(budget, 4 * len(a) + 16)  # rounding can make the basis cycle, which the caller will notice
            budget *= part.stop > len(wanted)  # no exchange is made until all the wanted rows are in
            factor = (self._Q, self._R, self._basis, self._size, wanted[part])
            status, self._size, left = (kernels.compiled(pivoting.pivot) if is_compiled else pivoting.pivot)(
                G, Z, *factor, a, moved, caps, r, v, centre, proximal, accuracy / 2, largest_sum, budget
            )
        kernels.repay(SECONDS_PER_ROW * (budget - left) * self._size)
        self._clock.work += 3e-10 * (budget - left + len(wanted) / 6) * self._size**2 + 5e-9 * G.size
        if status == pivoting.STUCK or not np.isfinite(v).all():
            self._plane = None
            return Outcome.STUCK

        change = members.constraints.combine(moved)
        members.scaled = np.where(a < caps, a / members.costs, members.dual.cap)
        members.combination = members.combination + change
        self._centre[columns] = centre[: len(columns)]
        if self._by_gram:
            self._v += self._units * change
            self._v[columns] += (centre - first_centre)[: len(columns)]
        else:
            self._v = v[: len(columns)]
        members.set_plane(self._v * self._units)
        rows, was_solved = members.indices[self._basis[: self._size]], self._is_solved
        self._is_solved = status == pivoting.SOLVED and accuracy <= EXACT and not self._by_gram
        # Being asked for the same answer twice also shows that the proximal term is holding the plane back.
        is_repeated = was_solved and self._is_solved and np.array_equal(rows, self._rows)
        self._plane, self._rows = members.plane, rows
        if status == pivoting.HELD_BACK or (is_repeated and self._proximal[: members.whole.width].any()):
            self._plane, self._limit = None, HEADROOM * self._limit
        if members.noise > 1 / HEADROOM:  # the scores have lost all meaning
            return Outcome.STUCK
        if (total := float(a.sum())) > largest_sum:
            self._largest_sum = total / pivoting.DEPENDENT
            is_lost = self._by_gram or math.sqrt(total) * self._radius * EPS > HEADROOM**3
            return Outcome.STUCK if is_lost else Outcome.IMPROVED
        # A Gram matrix loses digits, which another call wins back from the rows' own shortfalls.
        is_right = not self._by_gram or members.violations().max() <= accuracy + members.noise
        return Outcome.SOLVED if status == pivoting.SOLVED and is_right else Outcome.IMPROVED

    def _resume(self, members: WorkingSet) -> Indices:
        """Find the last basis among the members, or else start afresh. Returns the rows that the basis should gain."""
        if members.plane is self._plane and not members.dual.curvature:
            order = members.indices.argsort()
            positions = order[np.minimum(members.indices.searchsorted(self._rows, sorter=order), len(order) - 1)]
            if (members.indices[positions] == self._rows).all():
                self._make_room(members)
                self._basis[: self._size] = positions
                return positions[:0]
        self._balance(members)
        # Beyond this sum the rows may well overlap, or else their margin is too thin for a Gram matrix.
        radius = members.whole.radius
        self._largest_sum = self._largest_sum or 1 / pivoting.DEPENDENT / radius / radius
        self._size, self._R, self._Q = 0, _NOTHING, _NOTHING
        self._make_room(members)
        free = members.free()
        free = free[np.argsort(-np.minimum(members.scaled, members.dual.cap - members.scaled)[free], kind="stable")]
        if (not self._by_gram and len(free) <= members.whole.size) or members.dual.cap == math.inf:
            # Large multipliers that nearly cancel would leave their rounding in the plane, so they are found again.
            members.scaled = np.where(members.scaled < members.dual.cap, 0.0, members.scaled)
        members.combination = members.pull + members.constraints.combine(members.multipliers)
        self._centre = self._proximal * members.plane / self._units
        self._v = self._centre + self._units * members.combination
        members.set_plane(self._v * self._units)
        return free

    def _balance(self, members: WorkingSet) -> None:
        """Choose the factor that each column is multiplied by, and the share of its penalty that is proximal."""
        whole, (cap, _) = members.whole, members.dual
        cost = float(members.costs.mean())
        # A small cost would let a proximal term move too slowly while no row is free. A large one would let the rows at
        # their cap throw the plane far from a good start.
        slowest = HEADROOM / math.sqrt(cap * cost)
        fastest = math.sqrt(STIFFNESS / cost) if (members.scaled == cap).any() else math.inf
        limit = self._limit = self._limit or max(min(HEADROOM * self._radius, fastest), slowest)
        self._units = np.minimum(limit / whole.sizes, 1.0)
        intercept = min(limit, HEADROOM * norm((whole.sizes * self._units)[: whole.width]) or limit)
        self._units[whole.width :] = max(intercept, slowest)
        self._proximal = 1 - self._units**2
        self._proximal[whole.width :] = 1.0
        self._columns = self._proximal.nonzero()[0] if self._by_gram else np.arange(whole.size)

    def _matrices(self, members: WorkingSet) -> tuple[Floats, Floats]:
        """G and Z for the kernel. The curvature of a squared hinge is one more column for each row."""
        diagonal = members.dual.curvature / members.costs
        Z = members.constraints.dense(self._columns if self._by_gram else None)
        Z *= self._units[self._columns]
        if not self._by_gram:
            return _NOTHING, np.hstack([Z, np.diag(np.sqrt(diagonal))]) if members.dual.curvature else Z
        G = np.dot(Z, Z.T)
        G += members.gram(self._proximal[: members.whole.width] == 0)
        G.flat[:: len(G) + 1] += diagonal
        return G, Z

    def _make_room(self, members: WorkingSet) -> None:
        width = members.whole.size + len(members) * bool(members.dual.curvature)
        room, size = min(len(members), width + 1) + 1, self._size
        if room > len(self._R):
            room = min(max(room, 2 * len(self._R)), width + 2)
            R, Q = np.empty((room, room)), _NOTHING if self._by_gram else np.empty((room, width))
            R[:size, :size] = self._R[:size, :size]
            if size:
                Q[:size] = self._Q[:size]
            self._R, self._Q, self._basis = R, Q, np.zeros(room, dtype=np.intp)
