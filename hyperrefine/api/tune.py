"""Choosing C by cross-validation."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.api.calibration import Calibration
from hyperrefine.api.class_data import ClassData
from hyperrefine.api.defaults import DEFAULT_FOLDS, DEFAULT_GRID
from hyperrefine.api.folds import CrossValidation, ManyProblems, OneProblem, Task, class_weights
from hyperrefine.api.frames import prepared
from hyperrefine.api.parameters import with_shared_parameters
from hyperrefine.api.posing import as_problem
from hyperrefine.api.scores import SCORES
from hyperrefine.api.solve import check_count, check_tol
from hyperrefine.errors import InputError, OptionError
from hyperrefine.model.features import Features
from hyperrefine.model.formulation import ClassWeight, Formulation
from hyperrefine.model.labels import Label, all_classes, as_labels
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Interrupted, Pairs, Result
from hyperrefine.numerics.threads import with_threads

# The folds are only scored, and a closer fit than this seldom moves a held-out row across the hyperplane.
FOLD_TOL = 1e-5
# Where the optimum has w = 0, as for a rare class, the folds' scores still differ by up to about this share. A slope
# that was fitted to those differences would turn the final model's score into any probability at all.
FOLD_NOISE = 10 * FOLD_TOL
# Mean scores that differ by less than this differ only by rounding.
TIE = 1e-12

Table = list[dict[str, Any]]


@with_shared_parameters
@with_threads
def tune(
    X: Features,
    y: ArrayLike | None = None,
    *,
    classes: Sequence[Label] | None = None,
    one_vs_rest: bool = False,
    joint: bool = False,
    grid: Sequence[float] = DEFAULT_GRID,
    folds: int = DEFAULT_FOLDS,
    seed: int = 0,
    score: str = "accuracy",
    probabilities: bool = False,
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
) -> Any:
    """Choose C by stratified cross-validation, and fit the soft margin of all the rows at that C.

    Returns a `Result` for two classes or with `joint`, and otherwise a `Pairs`. Its `solver["tuning"]` has the table
    of scores. Ctrl-C raises `Interrupted` with the table and the best fit so far.

    Parameters
    ----------
    classes : sequence of labels
        Use only the rows of these classes. Of two, the second is positive.
    grid : sequence of floats
        The values of C to try. On a tie the least wins.
    folds : int
        The number of folds.
    seed : int
        The seed of the shuffle into folds.
    score : "accuracy", "balanced_accuracy", "f1", "auc" or "average_precision"
        What to maximise on the held-out rows.
    probabilities : bool
        Fit Platt's scaling to the held-out scores, and keep it in the model for `predict`.
    callback : function
        Called from the worker threads with the number of finished fits and the total.
    """
    check_tol(tol)
    folds, seed = check_count("number of folds", folds, 2), check_count("seed", seed, 0)
    values = sorted({Formulation(C).checked().C or 0.0 for C in np.ravel(grid).tolist()})
    if not values or not values[0]:
        raise InputError("the grid must be one or more finite values of C")
    if not isinstance(score, str) or (score := score.lower().replace("-", "_")) not in SCORES:
        raise InputError(f"the score must be one of {', '.join(SCORES)}; got {score!r}")
    if joint and one_vs_rest:
        raise InputError("a model is either joint or one-vs-rest; choose one")
    formulation = Formulation(1.0, class_weight, intercept, standardize, loss, joint)
    task: Task
    if y is None or isinstance(X, Problem) or joint or is_two_classes(y, classes, one_vs_rest):
        if one_vs_rest:
            raise InputError("one_vs_rest= needs the features and the labels, not a Problem")
        task = OneProblem(
            as_problem(X, y, classes, sample_weight, formulation, missing=missing, categorical=categorical)
        )
    else:
        data = ClassData(prepared(X, y, classes, sample_weight, missing=missing, categorical=categorical), y)
        task = ManyProblems(data, data.empty_model(classes, one_vs_rest, formulation))
    _check_classes(task, folds, score)
    validation = CrossValidation(task, values, folds, seed)

    def recorded(model: Result | Pairs, table: Table, **more: Any) -> Result | Pairs:
        tuning = {"folds": folds, "seed": seed, "score": score, "table": table}
        return replace(model, solver={**model.solver, "command": "tune", "tuning": tuning, **more})

    try:
        validation.run(max(tol, FOLD_TOL), callback)
    except KeyboardInterrupt:
        table = _table(validation, score)
        raise Interrupted(recorded(_unproved(validation.model(_best(table))) if table else Result(), table)) from None
    best = _best(table := _table(validation, score))
    try:
        model = task.solve(validation.model(best), tol)
    except KeyboardInterrupt as stop:
        reached = stop.result if isinstance(stop, Interrupted) else _unproved(validation.model(best))
        raise Interrupted(recorded(reached, table)) from None
    more = {"calibration": _calibration(validation, best).as_record()} if probabilities else {}
    return replace(recorded(model, table, **more), notes=_notes(validation, table, best))


def is_two_classes(y: ArrayLike, classes: Sequence[Label] | None, one_vs_rest: bool) -> bool:
    """Whether these arguments of `tune` ask for a single hyperplane."""
    if one_vs_rest or isinstance(classes, str):
        return not one_vs_rest
    return len(all_classes(as_labels(y)) if classes is None else classes) <= 2


def _check_classes(task: Task, folds: int, score: str) -> None:
    counts = np.bincount(task.truth[task.truth >= 0], minlength=len(task.classes))
    for label, count in zip(task.classes, counts.tolist(), strict=True):
        if 0 < count < folds:
            cause = f"the class {label!r} has {count} row{'s' * (count > 1)}, too few for {folds} folds"
            if count < 2:
                raise InputError(cause)
            raise OptionError(f"{cause}; lower", flag="--folds", keyword="folds=")
    if score != "accuracy" and np.count_nonzero(counts) < 2:
        raise InputError(f"the score {score} needs rows of two classes")


def _table(validation: CrossValidation, score: str) -> Table:
    """A row for each C. After Ctrl-C, only the folds that went furthest along the grid count."""
    task, table = validation.task, []
    reached = [by_fold for by_fold in validation.held_out if by_fold]
    weights = np.ones(len(task.truth)) if task.weights is None else task.weights
    if score == "accuracy":  # the other scores deal with unequal classes in their own ways
        weights = weights * class_weights(task)[task.truth]
    for C, by_fold in zip(validation.grid, reached, strict=False):
        counted = [(validation.folds[fold], by_fold[fold]) for fold in sorted(reached[-1]) if fold in by_fold]
        scores = np.array([SCORES[score](task.truth[rows], held.scores, weights[rows]) for rows, held in counted])
        support = float(np.mean([held.support for _, held in counted]))
        table.append({"C": C, "score": float(scores.mean()), "deviation": float(scores.std()), "support": support})
    return table


def _best(table: Table) -> int:
    highest = max(row["score"] for row in table)
    return next(step for step, row in enumerate(table) if row["score"] >= highest - TIE)


def _calibration(validation: CrossValidation, step: int) -> Calibration:
    task, used = validation.task, validation.task.truth >= 0
    weights = None if task.weights is None else task.weights[used]
    return Calibration.fitted(task.truth[used], validation.scores(step)[used], weights, FOLD_NOISE)


def _unproved(model: Result | Pairs) -> Result | Pairs:
    """A fold's hyperplanes as a start. Its multipliers are for the fold's rows alone."""
    if isinstance(model, Pairs):
        return replace(model, pairs=tuple(replace(result, support=None).unproved("Ctrl-C") for result in model.pairs))
    return replace(model, support=None).unproved("Ctrl-C")


def _notes(validation: CrossValidation, table: Table, best: int) -> tuple[str, ...]:
    notes = []
    if gaps := [gap for by_fold in validation.held_out for held in by_fold.values() for gap in held.open_gaps]:
        notes.append(f"{len(gaps)} of the folds' fits stopped short, with gaps up to {max(gaps):.1e}.")
    predicted = validation.scores(best)[(truth := validation.task.truth) >= 0].argmax(axis=1)
    if not np.ptp(predicted) and np.ptp(truth[truth >= 0]):
        notes.append(
            f"At the best C, every held-out row is given to the class {validation.task.classes[predicted[0]]!r}. "
            "Balanced class weights, or the balanced accuracy as the score, may find the other rows."
        )
    if len(table) > 1 and best in (0, len(table) - 1):
        end, further = ("least", "smaller") if best == 0 else ("greatest", "larger")
        notes.append(
            f"The best C, {table[best]['C']:g}, is at the edge of the grid: it is the {end} that was tried, "
            f"and a {further} one may do as well or better."
        )
    return tuple(notes)
