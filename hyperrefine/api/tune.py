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
from hyperrefine.model.result import DEFAULT_TOL, Result, Status
from hyperrefine.numerics.arithmetic import Floats, Indices
from hyperrefine.numerics.threads import in_threads
from hyperrefine.rows.stored import StoredRows

DEFAULT_GRID = (1e-3, 1e-2, 1e-1, 1.0, 1e1, 1e2, 1e3)
DEFAULT_FOLDS = 5
# The folds are only scored, and a closer fit than this seldom moves a held-out row across the hyperplane.
FOLD_TOL = 1e-5


def tune(
    X: Features,
    y: ArrayLike | None = None,
    *,
    classes: Sequence[Label] | None = None,
    grid: Sequence[float] = DEFAULT_GRID,
    folds: int = DEFAULT_FOLDS,
    seed: int = 0,
    class_weight: ClassWeight = None,
    sample_weight: ArrayLike | None = None,
    intercept: bool = True,
    standardize: bool = False,
    tol: float = DEFAULT_TOL,
    callback: Callable[[int, int], object] | None = None,
) -> Result:
    """The soft margin on all rows at the C of best held-out accuracy, the least on a tie.

    The table is in the result's `solver["tuning"]`. `callback` is told how many fits are done, and of how many.
    """
    check_tol(tol)
    folds, seed = check_count("number of folds", folds, 2), check_count("seed", seed, 0)
    values = sorted({Formulation(C).checked().C or 0.0 for C in np.ravel(grid).tolist()})
    if not values or not values[0]:
        raise InputError("the grid must be one or more finite values of C")
    formulation = Formulation(1.0, class_weight, intercept, standardize).checked()
    problem = as_problem(X, y, classes, sample_weight, formulation)
    assignment, stopping, done = stratified(problem, folds, seed), threading.Event(), list[None]()

    def along_grid(fold: int) -> list[tuple[Result, float]]:
        training, held_out = problem.subset(np.flatnonzero(assignment != fold)), np.flatnonzero(assignment == fold)
        rows, result, outcomes = problem.rows.select(held_out), None, []
        for C in values:
            training = training.posed(posed := formulation._replace(C=C))
            result = refine(
                training, init=result, tol=max(tol, FOLD_TOL), callback=lambda _: stopping.is_set(), **posed._asdict()
            )
            assert result.w is not None
            assert problem.costs is not None
            is_right = (rows.dot(result.w) + (result.b or 0.0) > 0) == (problem.y[held_out] > 0)
            outcomes.append((result, float(np.average(is_right, weights=problem.costs[held_out]))))
            done.append(None)
            if stopping.is_set():
                break
            if callback:
                callback(len(done), folds * len(values))
        return outcomes

    with closing(
        in_threads(along_grid, range(folds), 1 if isinstance(problem.rows, StoredRows) else None, stopping)
    ) as runs:
        by_fold = dict(runs)
    table = [_row(C, [by_fold[fold][k] for fold in range(folds)]) for k, C in enumerate(values)]
    best = next(k for k, row in enumerate(table) if row["score"] >= max(row["score"] for row in table) - 1e-12)
    result = refine(problem, init=by_fold[0][best][0], tol=tol, **formulation._replace(C=values[best])._asdict())
    about = {"command": "tune", "tuning": {"folds": folds, "seed": seed, "table": table}}
    open_gaps = [fit.gap or 0.0 for fits in by_fold.values() for fit, _ in fits if fit.status is not Status.OPTIMAL]
    note = f"{len(open_gaps)} of the folds' fits stopped short, with gaps up to {max(open_gaps, default=0):.1e}."
    return replace(result, solver={**result.solver, **about}, notes=(note,) if open_gaps else ())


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


def _row(C: float, outcomes: list[tuple[Result, float]]) -> dict[str, Any]:
    scores: Floats = np.array([score for _, score in outcomes])
    supports = [len(result.support.rows) for result, _ in outcomes if result.support]
    return {
        "C": C,
        "score": float(scores.mean()),
        "deviation": float(scores.std()),
        "support": float(np.mean(supports)),
    }
