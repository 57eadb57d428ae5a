"""The three ways to solve. The command line calls these same functions.

Each takes features X of shape (rows, ...) and one label a row, or a `Problem` in place of both. X may be a
pandas or Polars frame, whose text columns and `categorical` columns are coded as categories. `missing` is "refuse",
"drop" or "mean", and says what to do with the gaps in a frame or an array.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike

from hyperrefine.api.alignment import fitted
from hyperrefine.api.parameters import with_shared_parameters
from hyperrefine.api.posing import as_problem
from hyperrefine.engine.clock import Clock
from hyperrefine.engine.settings import Callback, Settings
from hyperrefine.errors import InputError, OptionError
from hyperrefine.formats.result_file import Hyperplane, as_result
from hyperrefine.margins import margin_of
from hyperrefine.model.features import Features
from hyperrefine.model.formulation import ClassWeight, Formulation
from hyperrefine.model.labels import Label
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Result, Status
from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.numerics.threads import with_threads

DEFAULT_EPOCHS = 25


@with_shared_parameters
@with_threads
def feasible(
    X: Features,
    y: ArrayLike | None = None,
    *,
    classes: Sequence[Label] | None = None,
    sample_weight: ArrayLike | None = None,
    missing: str | None = None,
    categorical: Sequence[Any] | None = None,
    intercept: bool = True,
    standardize: bool = False,
    joint: bool = False,
    solver: str = "native",
    time_limit: float | None = None,
    callback: Callback | None = None,
    n_jobs: int | None = None,
) -> Result:
    """Find any hyperplane that separates the classes, or prove that none does.

    Returns a `Result` whose status is `separating`, or `not_separable` with a point in both convex hulls as proof.
    It is `undecided` if neither was proved. Only a separating result is true.

    Parameters
    ----------
    solver : "native" or "clarabel"
        "clarabel" hands the problem to Clarabel through CVXPY, for comparison.
    """
    _choose("solver", solver, ("native", "clarabel"))
    if joint and solver != "native":
        raise OptionError("only the native solver takes", flag="--joint", keyword="joint=True")
    about = {"command": "feasible", "name": solver}
    settings = make_settings(Status.SEPARATING, DEFAULT_TOL, time_limit, callback, about)
    formulation = Formulation(None, None, intercept, standardize, joint=joint)
    problem = as_problem(X, y, classes, sample_weight, formulation, missing=missing, categorical=categorical)
    if solver == "native":
        return margin_of(problem.formulation).solve(problem, Result(), settings)
    from hyperrefine.baselines.direct import finish, solve_whole

    return finish(problem, solve_whole(problem, solver, settings), settings)


@with_shared_parameters
@with_threads
def refine(
    X: Features,
    y: ArrayLike | None = None,
    *,
    init: Hyperplane | None = None,
    classes: Sequence[Label] | None = None,
    C: float | None = None,
    loss: str = "hinge",
    class_weight: ClassWeight = None,
    sample_weight: ArrayLike | None = None,
    missing: str | None = None,
    categorical: Sequence[Any] | None = None,
    intercept: bool = True,
    standardize: bool = False,
    joint: bool = False,
    method: str = "block",
    solver: str = "native",
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    callback: Callback | None = None,
    n_jobs: int | None = None,
) -> Result:
    """Fit the maximum-margin hyperplane, with a proof that it is optimal. With `C`, fit the soft margin.

    Returns a `Result`. Its status is `optimal`, or `not_separable` if a hard margin meets classes that overlap. A
    solve that ends early is `approximate` or `undecided`. Bad input raises `InputError`, and Ctrl-C raises
    `Interrupted`, which holds the best result so far.
    """
    _choose("method", method, ("block", "paper"))
    _choose("solver", solver, ("native", "osqp", "clarabel"))
    if method == "block" and solver != "native":
        cause = f"{solver} can solve the local problems of the paper's method only; add"
        raise OptionError(cause, flag="--method paper", keyword="method='paper'")
    about = {"command": "refine", "method": method, "name": solver}
    settings = make_settings(Status.OPTIMAL, tol, time_limit, callback, about)
    formulation = Formulation(C, class_weight, intercept, standardize, loss, joint)
    problem = as_problem(X, y, classes, sample_weight, formulation, missing=missing, categorical=categorical)
    start = Result() if init is None else fitted(as_result(init, intercept=intercept), problem)
    margin = margin_of(problem.formulation)
    if method == "block":
        return margin.solve(problem, start, settings)
    delegate = None if solver == "native" else partial(_general_multipliers, problem, solver, settings.clock)
    return margin.solve_as_paper(problem, start, settings, delegate)


@with_shared_parameters
@with_threads
def solve_direct(
    X: Features,
    y: ArrayLike | None = None,
    *,
    classes: Sequence[Label] | None = None,
    C: float | None = None,
    loss: str = "hinge",
    class_weight: ClassWeight = None,
    sample_weight: ArrayLike | None = None,
    missing: str | None = None,
    categorical: Sequence[Any] | None = None,
    intercept: bool = True,
    standardize: bool = False,
    solver: str = "clarabel",
    raw: bool = False,
    epochs: int | None = None,
    seed: int | None = None,
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    callback: Callback | None = None,
    n_jobs: int | None = None,
) -> Result:
    """Hand the whole problem to another solver, for comparison with `refine`. Returns a `Result`.

    Parameters
    ----------
    solver : "clarabel", "osqp" or "pegasos"
        A general solver that CVXPY calls, or stochastic subgradient descent, which needs `C`.
    raw : bool
        Keep a general solver's answer as it came. By default the native solver finishes one that misses `tol`.
    epochs : int
        The number of passes that Pegasos makes over the data. The default is 25.
    seed : int
        The seed of Pegasos's draws. The default is 0.
    """
    from hyperrefine.baselines.direct import finish, solve_whole
    from hyperrefine.baselines.pegasos import pegasos

    _choose("solver", solver, ("clarabel", "osqp", "pegasos"))
    about: dict[str, Any] = {"command": "solve-direct", "name": solver}
    if solver == "pegasos":
        about["epochs"] = check_count("epochs", DEFAULT_EPOCHS if epochs is None else epochs, 1)
        about["seed"] = check_count("seed", seed or 0, 0)
    elif epochs is not None or seed is not None:
        raise OptionError("epochs and a seed apply only to", flag="--solver pegasos", keyword="solver='pegasos'")
    settings = make_settings(Status.OPTIMAL, tol, time_limit, callback, about)
    formulation = Formulation(C, class_weight, intercept, standardize, loss)
    problem = as_problem(X, y, classes, sample_weight, formulation, missing=missing, categorical=categorical)
    if solver != "pegasos":
        result = solve_whole(problem, solver, settings)
        return result if raw else finish(problem, result, settings)
    margin_of(problem.formulation).check_pegasos()
    return pegasos(problem, settings, about["epochs"], about["seed"])


def check_tol(tol: float) -> None:
    if not (isinstance(tol, Real) and 0 <= tol < 1):
        raise InputError(f"the tolerance is a relative gap, from 0 up to but not including 1; got {tol}")


def check_count(name: str, value: Any, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise InputError(f"the {name} must be a whole number, {least} or more; got {value}")
    return int(value)


def make_settings(
    goal: Status, tol: float, time_limit: float | None, callback: Callback | None, about: Mapping[str, Any]
) -> Settings:
    check_tol(tol)
    if time_limit is not None and not time_limit >= 0:
        raise InputError(f"the time limit must be zero or more seconds; got {time_limit}")
    return Settings(goal, float(tol), Clock(time_limit), callback, about)


def _choose(option: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"the {option} must be one of {', '.join(choices)}; got {value!r}")


def _general_multipliers(problem: Problem, solver: str, clock: Clock, indices: Indices) -> Floats | None:
    from hyperrefine.baselines import general

    return general.solve(problem, indices, solver, clock).multipliers
