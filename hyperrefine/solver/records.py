"""What the parts of the solver hand each other."""

from typing import NamedTuple

from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import EPS, Floats, Indices
from hyperrefine.rows.views import scan

# The error of a scanned score, as a share of the sum of its terms' sizes.
SCORE_ROUNDING = 2 * EPS


class Plane(NamedTuple):
    """The score w·(x − anchor) + b. An anchor near the data keeps a large offset out of the sums."""

    w: Floats
    anchor: Floats
    b: float

    def scan(self, problem: Problem) -> Floats:
        """y times the score, for every row."""
        scores = scan(problem.rows, self.w, self.anchor)
        scores += self.b
        scores *= problem.y
        return scores


class Bound(NamedTuple):
    """Positive multipliers, and the solver's estimate of the upper bound that they give."""

    indices: Indices
    multipliers: Floats
    value: float


class Local(NamedTuple):
    """The optimum of a working set, whose supports score about 1; or, with no plane, proof that it overlaps."""

    plane: Plane | None
    bound: Bound | None
    exact: bool
    noise: float = 0.0  # how far rounding may move a score near 1


class Separator(NamedTuple):
    """A normal vector that separates all rows, scaled so that the nearest row of each class scores 1."""

    w: Floats
    nearest: Indices  # one row of each class
    margin: float


class Step(NamedTuple):
    """The state after one iteration."""

    separator: Separator | None
    bound: Bound | None
    active: int
    alpha: float | None
    settled: bool  # the method holds this to be the answer
