"""Choosing C by cross-validation."""

import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.api.posing import as_problem
from hyperrefine.api.solve import check_count, check_tol, refine
from hyperrefine.errors import InputError, OptionError
from hyperrefine.model.features import Features
from hyperrefine.model.formulation import ClassWeight, Formulation
from hyperrefine.model.labels import Label
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Interrupted, Result, Status
from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.numerics.stopping import stopping_when
from hyperrefine.numerics.threads import in_threads, with_threads
from hyperrefine.rows.stored import StoredRows

DEFAULT_GRID = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)
DEFAULT_FOLDS = 5
# The folds are only scored, and a closer fit than this seldom moves a held-out row across the hyperplane.
FOLD_TOL = 1e-5

# A fit on all but one fold, and its accuracy on that fold
Scored = tuple[Result, float]


@with_threads
def tune(
    X: Features,
    y: ArrayLike | None = None,
    *,
    classes: Sequence[Label] | None = None,
    grid: Sequence[float] = DEFAULT_GRID,
    folds: int = DEFAULT_FOLDS,
    seed: int = 0,
    loss: str = "hinge",
    class_weight: ClassWeight = None,
    sample_weight: ArrayLike | None = None,
    missing: str | None = None,
    categorical: Sequence[Any] | None = None,
    intercept: bool = True,
    standardize: bool = False,
    tol: float = DEFAULT_TOL,
    callback: Callable[[int, int], object] | None = None,
    n_jobs: int | None = None,
) -> Result:
    """The soft margin on all rows at the C of best held-out accuracy, the least on a tie.

    The table is in the result's `solver["tuning"]`. `callback` is told how many fits are done, and of how many.
    `n_jobs` is the most threads to use. Ctrl-C raises `Interrupted` with the table and the best fit so far.
    """
    check_tol(tol)
    folds, seed = check_count("number of folds", folds, 2), check_count("seed", seed, 0)
    values = sorted({Formulation(C).checked().C or 0.0 for C in np.ravel(grid).tolist()})
    if not values or not values[0]:
        raise InputError("the grid must be one or more finite values of C")
    formulation = Formulation(1.0, class_weight, intercept, standardize, loss).checked()
    problem = as_problem(X, y, classes, sample_weight, formulation, missing=missing, categorical=categorical)
    assignment, stopping = stratified(problem, folds, seed), threading.Event()
    by_fold: list[list[Scored]] = [[] for _ in range(folds)]

    def along_grid(fold: int) -> None:
        training, held_out = problem.subset(np.flatnonzero(assignment != fold)), np.flatnonzero(assignment == fold)
        rows, result = problem.rows.select(held_out), None
        for C in values:
            training = training.posed(posed := formulation._replace(C=C))
            with stopping_when(stopping.is_set):
                result = refine(training, init=result, tol=max(tol, FOLD_TOL), **posed._asdict())
            if stopping.is_set():
                return
            assert result.w is not None
            is_right = (rows.dot(result.w) + (result.b or 0.0) > 0) == (problem.y[held_out] > 0)
            by_fold[fold].append((result, float(np.average(is_right, weights=problem.costs_of(held_out)))))
            if callback:
                callback(sum(map(len, by_fold)), folds * len(values))

    def with_table(result: Result, table: list[dict[str, Any]]) -> Result:
        tuning = {"folds": folds, "seed": seed, "table": table}
        return replace(result, solver={**result.solver, "command": "tune", "tuning": tuning})

    try:
        most = 1 if isinstance(problem.rows, StoredRows) else None
        with closing(in_threads(along_grid, range(folds), most, stopping)) as runs:
            list(runs)
    except KeyboardInterrupt:
        table, fit = _best(by_fold) if any(by_fold) else ([], Result(labels=problem.labels))
        raise Interrupted(with_table(replace(fit, support=None).unproved("Ctrl-C"), table)) from None
    table, fit = _best(by_fold)
    try:
        result = with_table(refine(problem, init=fit, tol=tol, **fit.formulation._asdict()), table)
    except KeyboardInterrupt as stop:
        reached = stop.result if isinstance(stop, Interrupted) else replace(fit, support=None).unproved("Ctrl-C")
        raise Interrupted(with_table(reached, table)) from None
    open_gaps = [fit.gap or 0.0 for fits in by_fold for fit, _ in fits if fit.status is not Status.OPTIMAL]
    note = f"{len(open_gaps)} of the folds' fits stopped short, with gaps up to {max(open_gaps, default=0):.1e}."
    return replace(result, notes=(note,) if open_gaps else ())


def stratified(problem: Problem, folds: int, seed: int) -> Indices:
    """The fold of each row. Each class is shuffled and dealt out in turn."""
    random, assignment, dealt = np.random.default_rng(seed), np.empty(len(problem.y), dtype=np.intp), 0
    for side, label in zip((-1, 1), problem.labels, strict=True):
        members = np.flatnonzero(problem.y == side)
        if 0 < len(members) < folds:
            cause = f"the class {label!r} has {len(members)} row{'s' * (len(members) > 1)}, too few for {folds} folds"
            if len(members) < 2:
                raise InputError(cause)
            raise OptionError(f"{cause}; lower", flag="--folds", keyword="folds=")
        assignment[random.permutation(members)] = (dealt + np.arange(len(members))) % folds
        dealt += len(members)
    return assignment


def _best(by_fold: list[list[Scored]]) -> tuple[list[dict[str, Any]], Result]:
    """The table, and a fit at its best C. After Ctrl-C, only the folds that went furthest along the grid count."""
    furthest = [fits for fits in by_fold if len(fits) == max(map(len, by_fold))]
    table = [_row(outcomes) for outcomes in zip(*furthest, strict=True)]
    best = next(k for k, row in enumerate(table) if row["score"] >= max(row["score"] for row in table) - 1e-12)
    return table, furthest[0][best][0]


def _row(outcomes: Sequence[Scored]) -> dict[str, Any]:
    scores: Floats = np.array([score for _, score in outcomes])
    supports = [len(result.support.rows) for result, _ in outcomes if result.support]
    return {
        "C": outcomes[0][0].C,
        "score": float(scores.mean()),
        "deviation": float(scores.std()),
        "support": float(np.mean(supports)),
    }
