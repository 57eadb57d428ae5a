"""What a solve is asked for, and what it reports as it goes."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from hyperrefine.arithmetic import Floats
from hyperrefine.certificate import DEFAULT_TOL
from hyperrefine.result import Status
from hyperrefine.solver.records import Clock


class Progress(NamedTuple):
    """One iteration. The figures are the solver's own; only a result's are certified."""

    iteration: int
    margin: float | None  # None until the data is separated
    upper_bound: float | None
    gap: float | None
    active: int  # rows in the local problem
    alpha: float | None  # None where there was no hyperplane to rotate
    seconds: float
    w: Floats | None
    b: float | None


# Return True to stop the solve, which then gives its best result so far.
Callback = Callable[[Progress], bool | None]


class Settings(NamedTuple):
    goal: Status  # SEPARATING or OPTIMAL
    tol: float
    clock: Clock
    callback: Callback | None
    about: Mapping[str, Any]  # the "solver" field of the result
    notes: tuple[str, ...] = ()

    @property
    def slack(self) -> float:
        """How far below 1 a row may score without counting as a violator."""
        return max(min(self.tol, DEFAULT_TOL) / 10, 1e-15)
