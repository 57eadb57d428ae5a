"""The three ways to solve. The command line calls these same functions.

Each takes features X of shape (rows, ...) and one label a row, or a `Problem` in place of both.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from hyperrefine.arithmetic import Floats, Indices
from hyperrefine.baselines import general
from hyperrefine.baselines.direct import finish, solve_whole
from hyperrefine.certificate import DEFAULT_TOL
from hyperrefine.errors import InputError, OptionError
from hyperrefine.formats.result_file import Hyperplane, as_result
from hyperrefine.labels import Label
from hyperrefine.problem import Problem
from hyperrefine.result import Result, Status
from hyperrefine.solver.driver import Method, solve
from hyperrefine.solver.records import Clock
from hyperrefine.solver.settings import Callback, Settings


def feasible(
    X: ArrayLike | Problem,
    y: ArrayLike | None = None,
    *,
    classes: Sequence[Label] | None = None,
    solver: str = "native",
    time_limit: float | None = None,
    callback: Callback | None = None,
) -> Result:
    """Any hyperplane that separates the classes, or a point in both convex hulls as proof that none does."""
    _choose("solver", solver, ("native", "clarabel"))
    about = {"command": "feasible", "name": solver}
    settings = _settings(Status.SEPARATING, DEFAULT_TOL, time_limit, callback, about)
    problem = as_problem(X, y, classes)
    if solver == "native":
        return solve(problem, Result(), settings)
    return finish(problem, solve_whole(problem, solver, settings), settings)


def refine(
    X: ArrayLike | Problem,
    y: ArrayLike | None = None,
    *,
    init: Hyperplane | None = None,
    classes: Sequence[Label] | None = None,
    method: str = "block",
    solver: str = "native",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    callback: Callback | None = None,
) -> Result:
    """The maximum-margin hyperplane, or proof that no hyperplane separates.

    `init` is an earlier result, a mapping with "w" and "b", or a pair (w, b), at any scale. `callback`
    receives a `Progress` at each iteration and may return True to stop there.
    """
    _choose("method", method, ("block", "paper"))
    _choose("solver", solver, ("native", "osqp", "clarabel"))
    if method == "block" and solver != "native":
        cause = f"{solver} can solve the local problems of the paper's method only; add"
        raise OptionError(cause, flag="--method paper", keyword="method='paper'")
    about = {"command": "refine", "method": method, "name": solver}
    settings = _settings(Status.OPTIMAL, tol, time_limit, callback, about)
    problem = as_problem(X, y, classes)
    start = Result() if init is None else fitted(as_result(init), problem)
    if method == "paper":
        return solve(problem, start, settings, _papers_method(problem, solver, settings.clock))
    return solve(problem, start, settings)


def solve_direct(
    X: ArrayLike | Problem,
    y: ArrayLike | None = None,
    *,
    classes: Sequence[Label] | None = None,
    solver: str = "clarabel",
    raw: bool = False,
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    callback: Callback | None = None,
) -> Result:
    """The whole problem handed to a general solver through CVXPY.

    An answer that misses `tol` is finished by `refine`, unless `raw` keeps it as it came.
    """
    _choose("solver", solver, ("clarabel", "osqp"))
    settings = _settings(Status.OPTIMAL, tol, time_limit, callback, {"command": "solve-direct", "name": solver})
    problem = as_problem(X, y, classes)
    result = solve_whole(problem, solver, settings)
    return result if raw else finish(problem, result, settings)


def as_problem(X: ArrayLike | Problem, y: ArrayLike | None, classes: Sequence[Label] | None) -> Problem:
    if isinstance(X, Problem):
        if y is not None or classes is not None:
            raise InputError("a Problem already has its labels and classes")
        return X
    if y is None:
        raise InputError("the labels y are missing")
    return Problem.from_arrays(X, y, classes)


def fitted(result: Result, problem: Problem) -> Result:
    """The result, once its hyperplane is known to be as wide as the data."""
    if result.w is not None and len(result.w) != (width := problem.rows.shape[1]):
        raise InputError(f"the hyperplane has {len(result.w):,} weights but the data has {width:,} features")
    return result


def check_tol(tol: float) -> None:
    if not 0 <= tol < 1:
        raise InputError(f"the tolerance is a relative gap, from 0 up to but not including 1; got {tol}")


def _settings(
    goal: Status, tol: float, time_limit: float | None, callback: Callback | None, about: Mapping[str, Any]
) -> Settings:
    check_tol(tol)
    if time_limit is not None and not time_limit >= 0:
        raise InputError(f"the time limit must be zero or more seconds; got {time_limit}")
    return Settings(goal, float(tol), Clock(time_limit), callback, about)


def _choose(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"the {option} must be one of {', '.join(choices)}; got {value!r}")


def _papers_method(problem: Problem, solver: str, clock: Clock) -> Method:
    from hyperrefine.solver.paper import paper_steps  # brings in SciPy

    def delegate(indices: Indices) -> Floats | None:
        return general.solve(problem, indices, solver, clock).multipliers

    return partial(paper_steps, delegate=None if solver == "native" else delegate)
