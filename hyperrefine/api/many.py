"""Many problems in one call: labellings of one dataset, or a dataset for each."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.api.batch import Batch
from hyperrefine.api.parameters import with_shared_parameters
from hyperrefine.api.solve import feasible, make_settings, refine
from hyperrefine.engine.settings import Settings, describe
from hyperrefine.errors import InputError, naming
from hyperrefine.formats.hyperplanes import as_hyperplanes
from hyperrefine.formats.result_file import Hyperplane, as_result
from hyperrefine.margins import margin_of
from hyperrefine.model.features import Features
from hyperrefine.model.formulation import ClassWeight, Formulation
from hyperrefine.model.labels import Label
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Interrupted, Result, Status
from hyperrefine.numerics import kernels
from hyperrefine.numerics.arithmetic import Indices
from hyperrefine.numerics.stopping import stopping_when
from hyperrefine.numerics.threads import in_threads, with_threads

# Told each finished result, how many are finished, and how many there will be. Return True to stop.
ManyCallback = Callable[[Result, int, int], bool | None]
# A small problem takes about this much longer without the kernels.
SECONDS_PER_PROBLEM = 2e-3


@with_shared_parameters
@with_threads
def refine_many(
    X: Features,
    labelings: ArrayLike,
    *,
    init: Hyperplane | Sequence[Hyperplane] | None = None,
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
    callback: ManyCallback | None = None,
    n_jobs: int | None = None,
) -> list[Result]:
    """Run `refine` on k problems, on every core. Returns a list of k results, each with its own proof.

    Parameters
    ----------
    X : array, frame, sparse matrix, or list of them
        One dataset of n rows for all the problems, an array of shape (k, n, d), or a list of k datasets.
    labelings : array of shape (k, n), or list of k labellings
        The labels of each problem.
    sample_weight : array of shape (n,), or one for each problem
        The weight of each row. A row of weight zero is left out.
    time_limit : float
        Stop the whole call after this many seconds. A problem that was not reached is `undecided`.
    callback : function
        Called with each finished result, the number finished and the total. Return True to stop.
    init : hyperplane, or one for each problem
        Where to start, as for `refine`.
    """
    about = {"command": "refine", "method": method, "name": solver}
    settings = make_settings(Status.OPTIMAL, tol, time_limit, None, about)
    formulation = Formulation(C, class_weight, intercept, standardize, loss, joint)
    batch = Batch(X, labelings, classes, sample_weight, formulation, {"missing": missing, "categorical": categorical})
    stack = as_hyperplanes(init, intercept=intercept)
    if stack and joint and stack.is_matrix:
        init, stack = stack.as_joint(), None
    starts = stack.results if stack else [] if init is None else [as_result(init, intercept=intercept)]  # type: ignore[arg-type]
    if init is not None and len(starts) not in (1, batch.count):
        raise InputError(f"there are {batch.count:,} problems but {len(starts):,} starts; give one, or one for each")

    def solve(position: int, problem: Problem) -> Result:
        start = starts[position % len(starts)] if starts else None
        return refine(problem, init=start, method=method, solver=solver, tol=tol, **problem.formulation._asdict())

    return _solve_all(
        batch, solve, settings, callback, may_stack=not starts and (method, solver) == ("block", "native")
    )


@with_shared_parameters
@with_threads
def feasible_many(
    X: Features,
    labelings: ArrayLike,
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
    callback: ManyCallback | None = None,
    n_jobs: int | None = None,
) -> list[Result]:
    """Run `feasible` on k problems, on every core. Returns a list of k results, each with its own proof.

    Parameters
    ----------
    X : array, frame, sparse matrix, or list of them
        One dataset of n rows for all the problems, an array of shape (k, n, d), or a list of k datasets.
    labelings : array of shape (k, n), or list of k labellings
        The labels of each problem.
    sample_weight : array of shape (n,), or one for each problem
        The weight of each row. A row of weight zero is left out.
    time_limit : float
        Stop the whole call after this many seconds. A problem that was not reached is `undecided`.
    callback : function
        Called with each finished result, the number finished and the total. Return True to stop.
    solver : "native" or "clarabel"
        As for `feasible`.
    """
    about = {"command": "feasible", "name": solver}
    settings = make_settings(Status.SEPARATING, DEFAULT_TOL, time_limit, None, about)
    formulation = Formulation(None, None, intercept, standardize, joint=joint)
    batch = Batch(X, labelings, classes, sample_weight, formulation, {"missing": missing, "categorical": categorical})

    def solve(position: int, problem: Problem) -> Result:
        return feasible(problem, intercept=intercept, standardize=standardize, joint=joint, solver=solver)

    return _solve_all(batch, solve, settings, callback, may_stack=solver == "native")


def _solve_all(
    batch: Batch,
    solve: Callable[[int, Problem], Result],
    settings: Settings,
    callback: ManyCallback | None,
    *,
    may_stack: bool,
) -> list[Result]:
    """Small problems are solved in stacks. `solve` takes the others, and any whose answer the stack did not prove."""
    groups, stopping, found = batch.groups(), threading.Event(), dict[int, Result]()
    small = sum(map(len, groups))
    has_kernels = may_stack and kernels.would_repay(SECONDS_PER_PROBLEM * small)
    stacked = settings._replace(about={**settings.about, "stage": "stacked active set"})

    def is_stopped() -> bool:
        return stopping.is_set() or settings.clock.is_up()

    def work(job: Indices | int) -> dict[int, Result]:
        if is_stopped():
            return {}
        results: dict[int, Result | None]
        if isinstance(job, int):
            results = {job: None}
        else:
            stack = batch.stack(job)
            results = dict(
                zip(job.tolist(), margin_of(stack.model.formulation).solve_stack(stack, stacked), strict=True)
            )
        for position, result in results.items():
            if result is None and not is_stopped():
                problem = batch.problem(position)
                with stopping_when(is_stopped), naming("problem", position):
                    results[position] = solve(position, problem)
        return {position: result for position, result in results.items() if result is not None}

    is_alone = np.ones(batch.count, dtype=bool)
    for group in groups if has_kernels else ():
        is_alone[group] = False
    jobs = [*np.flatnonzero(is_alone).tolist(), *(groups if has_kernels else ())]
    # Small ordinary solves are mostly Python, so threads would only wait for each other.
    most = 1 if batch.is_stored or (small == batch.count and not has_kernels) else None
    cause = "the time limit"
    try:
        with closing(in_threads(work, jobs, most, stopping)) as outcomes:
            for _, results in outcomes:
                before = len(found)
                found |= results
                finished = enumerate(results.values(), before + 1)
                if callback and any(callback(result, count, batch.count) for count, result in finished):
                    cause = "the callback"
                    break
    except KeyboardInterrupt:
        raise Interrupted(_filled(batch, found, settings, "Ctrl-C")) from None
    return _filled(batch, found, settings, cause)


def _filled(batch: Batch, found: dict[int, Result], settings: Settings, cause: str) -> list[Result]:
    """Every result in order. That of a problem which was not reached claims nothing."""
    stopped = settings._replace(about={**settings.about, "stopped": cause})

    def unreached(position: int) -> Result:
        return replace(Result(Status.UNDECIDED, **describe(batch.described_by(position), stopped)), scale=None)

    return [found[position] if position in found else unreached(position) for position in range(batch.count)]
