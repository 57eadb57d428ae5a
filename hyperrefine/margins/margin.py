"""What the rest of the package needs from a margin."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hyperrefine.engine.constraints import Units
from hyperrefine.engine.settings import Settings
from hyperrefine.margins.report import Report, angle
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Support
from hyperrefine.model.stack import Stack
from hyperrefine.numerics.arithmetic import Floats, Indices

# Multipliers for the rows at these indices from a general solver, or None where it fails.
Delegate = Callable[[Indices], Floats | None]


class Proposal(NamedTuple):
    """An answer from a general solver. None of it is checked yet."""

    w: Floats | None = None
    b: float | None = None
    multipliers: Floats | None = None  # one for each row
    iterations: int = 0


class Margin(ABC):
    figures: tuple[str, ...]  # the fields of a result that the certificate fills in
    bounds: tuple[str, str]  # the two figures that meet at the optimum
    progress: tuple[str, ...]  # the fields of a `Progress` that a table shows after those
    # For a margin that separates: the share of all labellings that it would, given the rows and the dimensions
    separable_share: Callable[[int, int], float] | None = None

    @abstractmethod
    def solve(self, problem: Problem, init: Result, settings: Settings) -> Result:
        """Walk this margin's stages from a start, which may be empty."""

    @abstractmethod
    def solve_as_paper(self, problem: Problem, init: Result, settings: Settings, delegate: Delegate | None) -> Result:
        """The same by the paper's Algorithm 1, whose local problems a `delegate` may solve."""

    @abstractmethod
    def certified(self, problem: Problem, proposal: Proposal, settings: Settings) -> Result:
        """Another solver's answer as it came, with the certificate's status and figures."""

    @abstractmethod
    def tidied(self, problem: Problem, result: Result, settings: Settings) -> Result:
        """Another solver's certified answer in the form that a native one has."""

    @abstractmethod
    def judge(self, problem: Problem, claimed: Result, support: Support | None, tol: float, *, exact: bool) -> Report:
        """Check every claim of a result. `support` is the result's own, or else the solver's."""

    @abstractmethod
    def shortfall_terms(self, cvxpy: Any, problem: Problem, indices: Indices) -> tuple[Any, Any]:
        """For CVXPY: the shortfall that these rows are allowed, and what that adds to ½‖w‖²."""

    @abstractmethod
    def slab(self, scores: Floats) -> float:
        """The score at the edge of the margin, given y times the score of every row."""

    def solve_stack(self, stack: Stack, settings: Settings) -> list[Result | None]:
        """Solve small problems together, with the kernels. A problem whose answer is not proved gets None."""
        return [None] * len(stack.y)

    def judge_against(self, problem: Problem, best: Result, tol: float, *, exact: bool) -> Callable[[Result], Report]:
        """`judge` for any number of results that have no multipliers, by those of the `best` result."""
        return lambda claimed: self.judge(problem, claimed, best.support, tol, exact=exact)

    def angle(self, problem: Problem, w: Floats | None, optimum: Floats | None) -> float | None:
        """In degrees, from a claimed w to the optimal one."""
        return angle(problem, w, optimum)

    def check_expectation(self, expect: str) -> None:  # noqa: B027
        """Refuse an expectation of `verify` that this margin can never meet."""

    def check_pegasos(self) -> None:  # noqa: B027
        """Refuse Pegasos unless this is the margin that it solves."""


class BinaryMargin(Margin):
    """The hard or the soft margin of two classes. The joint margin is one of these on a view of the rows."""

    units: Callable[[Problem], Units]  # how the solvers are to see a problem

    @np.errstate(all="ignore")
    def solve(self, problem: Problem, init: Result, settings: Settings) -> Result:
        return self.solve_in(problem, self.units(problem), init, settings)

    @abstractmethod
    def solve_in(self, problem: Problem, units: Units, init: Result, settings: Settings) -> Result:
        """`solve` in these units."""
