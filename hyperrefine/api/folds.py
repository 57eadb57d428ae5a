"""Cross-validation along a grid of C, for two classes or for many.

A model is made of parts: a single problem, or one for each pair of classes. The data is checked once. Each part's
training rows are copied once a fold and serve the whole grid, each fit starts from the one at the C before, and the
parts and folds share the threads.
"""

import threading
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import product
from typing import NamedTuple, Protocol

import numpy as np

from hyperrefine.api.class_data import ClassData
from hyperrefine.api.classes import for_pair, pairs
from hyperrefine.api.predict import class_positions, class_scores_of, hyperplanes
from hyperrefine.api.provenance import labels_of
from hyperrefine.api.solve import refine
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import Label
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Pairs, Result, Status
from hyperrefine.numerics.arithmetic import Floats, Indices, Mask
from hyperrefine.numerics.stopping import stopping_when
from hyperrefine.numerics.threads import in_threads
from hyperrefine.rows import Rows
from hyperrefine.rows.stored import StoredRows


class Task(Protocol):
    """Labelled rows, and the kind of model to fit to them."""

    rows: Rows
    truth: Indices  # each row's class as a position, or −1 for a row that is not used
    weights: Floats | None
    classes: Sequence[Label | None]
    formulation: Formulation
    parts: int

    def training(self, part: int, is_training: Mask) -> Problem:
        """The problem of one part, on the rows where `is_training` holds."""

    def model(self, results: Sequence[Result]) -> Result | Pairs:
        """The model that a result for each part makes."""

    def solve(self, start: Result | Pairs, tol: float) -> Result | Pairs:
        """The model of all the rows, for the formulation of a `start`."""


class OneProblem:
    """Two classes, or any number of them in a joint problem."""

    parts = 1

    def __init__(self, problem: Problem) -> None:
        self._problem, self.formulation = problem, problem.formulation
        self.rows, self.weights, self.truth = problem.rows, problem.weights, np.maximum(problem.y, 0).astype(np.intp)
        self.classes: Sequence[Label | None] = labels_of(problem)

    def training(self, part: int, is_training: Mask) -> Problem:
        return self._problem.subset(np.flatnonzero(is_training)).posed(self.formulation)

    def model(self, results: Sequence[Result]) -> Result:
        return results[0]

    def solve(self, start: Result | Pairs, tol: float) -> Result:
        assert isinstance(start, Result)
        return refine(self._problem, init=start, tol=tol, **start.formulation._asdict())


class ManyProblems:
    """Every pair of classes, or each class against the rest."""

    def __init__(self, data: ClassData, empty: Pairs) -> None:
        self._data, self._empty, self._wanted = data, empty, empty.wanted
        self.rows, self.weights, self.truth = data.rows, data.weights, class_positions(data.labels, empty.classes)
        if data.weights is not None:
            self.truth[data.weights == 0] = -1
        self.classes: Sequence[Label | None] = empty.classes
        self.formulation, self.parts = empty.formulation, len(self._wanted)

    def training(self, part: int, is_training: Mask) -> Problem:
        whole = self._data.problem(self._wanted[part], self._empty)
        problem = whole.subset(np.flatnonzero(is_training[whole.row_numbers(np.arange(len(whole.y)))]))
        return problem.posed(for_pair(self.formulation, self._wanted[part]))

    def model(self, results: Sequence[Result]) -> Pairs:
        return replace(self._empty, pairs=tuple(results), formulation=self.formulation._replace(C=results[0].C))

    def solve(self, start: Result | Pairs, tol: float) -> Pairs:
        assert isinstance(start, Pairs)
        posing = start.formulation.given()
        posing.update(classes=start.classes, one_vs_rest=start.one_vs_rest)
        model = pairs(self.rows, self._data.labels, init=start, sample_weight=self.weights, tol=tol, **posing)
        return replace(model, data=self._empty.data)


class HeldOut(NamedTuple):
    """What the model of all the other folds makes of one fold, at one C."""

    scores: Floats  # a column for each class
    support: int  # the rows that are support vectors of any part
    open_gaps: list[float]  # of the fits that stopped short of their tolerance


class CrossValidation:
    """After Ctrl-C, it still holds what was finished."""

    def __init__(self, task: Task, grid: Sequence[float], folds: int, seed: int) -> None:
        self.task, self.grid = task, grid
        self._assignment = stratified(task.truth, folds, seed)
        self.folds = [np.flatnonzero(self._assignment == fold) for fold in range(folds)]
        self.held_out: list[dict[int, HeldOut]] = [{} for _ in grid]  # for each C, by fold
        self._models: dict[int, tuple[int, Result | Pairs]] = {}  # for each C, the first fold so far, and its model
        self._unfinished: dict[tuple[int, int], dict[int, Result]] = defaultdict(dict)  # by fold and C, then by part
        self._lock, self._stopping, self._done = threading.Lock(), threading.Event(), 0

    def run(self, tol: float, callback: Callable[[int, int], object] | None) -> None:
        """Fit everything to the gap `tol`. `callback` is told how many fits are done, and of how many."""
        walks = list(product(range(len(self.folds)), range(self.task.parts)))

        def walk(fold_and_part: tuple[int, int]) -> None:
            fold, part = fold_and_part
            problem, result = self.task.training(part, self._assignment != fold), None
            rows = self.task.rows.select(self.folds[fold]) if self.task.parts == 1 else None
            for step, C in enumerate(self.grid):
                formulation = problem.formulation._replace(C=C)
                if result is not None and _is_optimal_for_any_greater_cost(result):
                    result = replace(result, formulation=formulation)
                else:
                    with stopping_when(self._stopping.is_set):
                        result = refine(problem, init=result, tol=tol, **formulation._asdict())
                if self._stopping.is_set():
                    return
                done = self._keep(fold, step, part, result, rows)
                if callback:
                    callback(done, len(walks) * len(self.grid))

        most = 1 if isinstance(self.task.rows, StoredRows) else None  # a scan of stored rows has every core to itself
        with closing(in_threads(walk, walks, most, self._stopping)) as finished:
            list(finished)

    def model(self, step: int) -> Result | Pairs:
        """One fold's model at this position in the grid."""
        return self._models[step][1]

    def scores(self, step: int) -> Floats:
        """The held-out class scores of every row at this position in the grid, and zeros for rows that are not used."""
        scores = np.zeros((len(self.task.truth), len(self.task.classes)))
        for fold, held_out in self.held_out[step].items():
            scores[self.folds[fold]] = held_out.scores
        return scores

    def _keep(self, fold: int, step: int, part: int, result: Result, rows: Rows | None) -> int:
        """The fit that completes a model scores it, so that few models are held at a time. Returns the fits done."""
        with self._lock:
            self._unfinished[fold, step][part] = result
            is_whole = len(self._unfinished[fold, step]) == self.task.parts
            results = self._unfinished.pop((fold, step)) if is_whole else {}
            done = self._done = self._done + 1
        if results:
            model = self.task.model([results[part] for part in sorted(results)])
            held_out = _held_out(self.task.rows.select(self.folds[fold]) if rows is None else rows, model)
            with self._lock:
                if step not in self._models or fold < self._models[step][0]:
                    self._models[step] = fold, model
                self.held_out[step][fold] = held_out
        return done


def stratified(truth: Indices, folds: int, seed: int) -> Indices:
    """The fold of each row, or −1 where `truth` is. Each class is shuffled and dealt out in turn."""
    random, assignment, dealt = np.random.default_rng(seed), np.full(len(truth), -1), 0
    for position in range(truth.max() + 1):
        members = np.flatnonzero(truth == position)
        assignment[random.permutation(members)] = (dealt + np.arange(len(members))) % folds
        dealt += len(members)
    return assignment


def class_weights(task: Task) -> Floats:
    """The weight that the formulation gives each class."""
    chosen, used = task.formulation.class_weight, task.truth >= 0
    factors = np.ones(len(task.classes))
    if isinstance(chosen, Mapping):
        factors[class_positions(np.array(list(chosen)), task.classes)] = list(chosen.values())
    elif chosen:
        totals = np.bincount(task.truth[used], None if task.weights is None else task.weights[used], len(factors))
        np.divide(totals.sum() / len(totals), totals, out=factors, where=totals > 0)
    return factors


def _is_optimal_for_any_greater_cost(result: Result) -> bool:
    """Under the hinge, C only bounds the multipliers. If none is at its bound, raising C changes nothing."""
    is_free = result.at_bound is not None and not result.at_bound.any()
    return is_free and result.status is Status.OPTIMAL and result.formulation.loss == "hinge"


def _held_out(rows: Rows, model: Result | Pairs) -> HeldOut:
    results = hyperplanes(model)
    supports = {row for result in results if result.support for row in result.support.rows.tolist()}
    open_gaps = [result.gap or 0.0 for result in results if result.status is not Status.OPTIMAL]
    return HeldOut(class_scores_of(rows, model), len(supports), open_gaps)
