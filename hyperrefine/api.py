"""The three ways to solve. The command line calls these same functions.

Each takes features X of shape (rows, ...) and one label a row, or a `Problem` in place of both.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.arithmetic import Floats, Indices
from hyperrefine.baselines import general
from hyperrefine.certificate import DEFAULT_TOL, Certificate, lower_bound, upper_bound, weighs_both_classes
from hyperrefine.errors import InputError, OptionError
from hyperrefine.formats.result_file import Hyperplane, as_result
from hyperrefine.labels import Label
from hyperrefine.problem import Problem
from hyperrefine.result import Interrupted, Result, Status, Support
from hyperrefine.solver.block import BlockMethod
from hyperrefine.solver.driver import Callback, Settings, certified, conclude, run
from hyperrefine.solver.records import Clock, Step
from hyperrefine.solver.start import Start, prepare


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
        return _solve(problem, Result(), settings)
    return _finish(problem, _solve_whole(problem, solver, settings), settings)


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
    return _solve(problem, Result() if init is None else fitted(as_result(init), problem), settings)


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
    result = _solve_whole(problem, solver, settings)
    return result if raw else _finish(problem, result, settings)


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


# The solver tests for overflow where it matters, and the certificate has the last word.
@np.errstate(all="ignore")
def _solve(problem: Problem, init: Result, settings: Settings) -> Result:
    start = prepare(problem, init)
    notes = start.notes
    if init.status is Status.NOT_SEPARABLE:
        rechecked = conclude(problem, None, start.bound, settings, 0)
        if rechecked.status is Status.NOT_SEPARABLE:
            return rechecked
        notes = ("The start's proof of overlap does not hold on this data.",)
    settings = settings._replace(notes=settings.notes or notes)
    return run(problem, start, _steps(problem, start, settings), settings)


def _steps(problem: Problem, start: Start, settings: Settings) -> Iterable[Step]:
    if settings.about.get("method") != "paper":
        return BlockMethod(problem, start, settings.clock, settings.slack)
    from hyperrefine.solver.paper import paper_steps  # brings in SciPy

    solver = settings.about["name"]

    def delegate(indices: Indices) -> Floats | None:
        return general.solve(problem, indices, solver, settings.clock).multipliers

    return paper_steps(problem, start, settings.clock, settings.slack, None if solver == "native" else delegate)


@np.errstate(all="ignore")
def _solve_whole(problem: Problem, solver: str, settings: Settings) -> Result:
    """A general solver's answer as it came, with the certificate's status in place of its own."""
    everything, any_separator = np.arange(len(problem.y)), settings.goal is Status.SEPARATING
    try:
        answer = general.solve(problem, everything, solver, settings.clock, any_separator=any_separator)
    except KeyboardInterrupt:
        stopped = settings._replace(about={**settings.about, "stopped": "Ctrl-C"})
        raise Interrupted(conclude(problem, None, None, stopped, 0)) from None
    lower = upper = support = None
    if answer.w is not None and answer.b is not None:
        lower = lower_bound(problem, answer.w, answer.b)
    if answer.multipliers is not None and weighs_both_classes(answer.multipliers, problem.y):
        indices = np.flatnonzero(answer.multipliers)
        support = Support(problem.row_numbers(indices), answer.multipliers[indices])
        upper = upper_bound(problem, indices, support.multipliers)
    settings = settings._replace(about={**settings.about, "verdict": answer.verdict, "finished": False})
    return certified(problem, Certificate(lower, upper), (answer.w, answer.b), support, settings, answer.iterations)


@np.errstate(all="ignore")
def _finish(problem: Problem, raw: Result, settings: Settings) -> Result:
    """Centre and scale a general solver's answer. If it falls short, take it the rest of the way and say so."""
    if raw.status in (settings.goal, Status.NOT_SEPARABLE):
        start = prepare(problem, raw)
        separator = start.current and start.current.separator
        tidied = conclude(problem, separator, start.bound, settings._replace(about=raw.solver), raw.iterations)
        if tidied.status is raw.status:
            return tidied
    about = {
        **raw.solver,
        "finished": True,
        "raw": {"status": raw.status, "margin": raw.margin, "gap": raw.gap},
    }
    shortfall = "came without a proof" if raw.gap is None else f"had a gap of {raw.gap:.1e}"
    note = f"The answer from {about['name']} ({about['verdict']}) {shortfall}, so the native solver took over."
    return _solve(problem, raw, settings._replace(about=about, notes=(note,)))
