"""The rows most likely to be mislabelled: those that a model which never saw them gives most firmly to another class.

A hard margin, or a soft one with a large C, bends to fit a wrong label, and in many dimensions it fits them all. So
training rows are judged by cross-validation, with a soft margin so wide that a few wrong labels barely move it.
Where the rows are few, their neighbours are asked too, and the judge that ranks the held-out rows best is kept.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from hyperrefine.api.class_data import ClassData
from hyperrefine.api.folds import CrossValidation, ManyProblems, OneProblem, Task
from hyperrefine.api.frames import prepared
from hyperrefine.api.reporting import neighbours
from hyperrefine.api.reporting.findings import Suspect
from hyperrefine.api.reporting.sample import Sample
from hyperrefine.api.scores import SCORES
from hyperrefine.model.formulation import LARGEST_COST, Formulation
from hyperrefine.model.labels import Label
from hyperrefine.model.problem import Problem
from hyperrefine.numerics.arithmetic import Floats, norm

FOLDS = 5
# With over so many rows, and so many to a feature, half of them train a judge as well as four fifths, and far sooner.
MANY_ROWS, MANY_PER_FEATURE = 5000, 10
# The values of C to try, each divided by the rows' total variance so that the units of the features do not matter
COSTS = (0.1, 1.0)
# Only the order of the rows is wanted, which a rough fit settles.
TOL = 1e-3


def cross_validated(
    sample: Sample, intercept: bool, seed: int, callback: Callable[[int, int], object] | None
) -> Floats | None:
    """Held-out class scores, from whichever judge has the best AUC, or None if there are too few rows.

    A class of one row cannot be both learnt and held out. Its row and its column are NaN.
    """
    if len(classes := np.flatnonzero(sample.counts > 1)) < 2:
        return None
    is_used = np.isin(sample.truth, classes)
    rows = sample.rows if is_used.all() else sample.rows.select(np.flatnonzero(is_used))
    truth = classes.searchsorted(sample.truth[is_used])
    folds = 2 if len(truth) > max(MANY_ROWS, MANY_PER_FEATURE * rows.shape[1]) else min(FOLDS, len(truth))

    def candidates() -> Iterator[Floats]:
        deviations = sample.deviations()
        # Scaling sparse columns would make the rarest features the largest.
        for standardize in (False,) if rows.is_sparse else (False, True):
            spread = np.sqrt(np.count_nonzero(deviations)) if standardize else norm(deviations)
            if not LARGEST_COST**-0.4 < spread < LARGEST_COST**0.4:  # no C in the allowed range suits these units
                continue
            formulation = Formulation(1.0, "balanced", intercept, standardize, "squared_hinge")
            task: Task
            if len(classes) == 2:
                task = OneProblem(Problem.from_arrays(rows, truth).posed(formulation))
            else:
                data = ClassData(prepared(rows), truth)
                task = ManyProblems(data, data.empty_model(None, True, formulation))
            validation = CrossValidation(task, [C / spread**2 for C in COSTS], folds, seed)
            validation.run(TOL, callback)
            yield from map(validation.scores, range(len(COSTS)))
            if neighbours.is_affordable(rows):
                units = np.where(standardize & (deviations > 0), deviations, 1.0)
                yield neighbours.left_out_scores(rows, truth, spread * units)

    best = max(candidates(), key=lambda held: SCORES["auc"](truth, held, None), default=None)
    if best is None:
        return None
    scores = np.full((len(is_used), len(sample.counts)), np.nan)
    scores[np.ix_(is_used, classes)] = best
    return scores


def suspects_among(
    sample: Sample, scores: Floats, classes: list[Label], identifiers: Callable[[], Sequence[str]] | None, most: int
) -> tuple[list[Suspect], int]:
    """The rows whose label scores furthest below another class, and how many rows score below another at all."""
    predicted, each = np.nan_to_num(scores, nan=-np.inf).argmax(axis=1), np.arange(len(scores))
    shortfalls = scores[each, predicted] - scores[each, sample.truth]
    if len(classes) == 2:  # the two columns are −s and s
        shortfalls /= 2
    doubted = np.flatnonzero(shortfalls > 0)
    chosen = doubted[np.argsort(-shortfalls[doubted], kind="stable")[:most]]
    names = identifiers() if identifiers and len(chosen) else None
    return [
        Suspect(
            row, names[row] if names else None, classes[sample.truth[k]], classes[predicted[k]], float(shortfalls[k])
        )
        for k, row in zip(chosen, sample.numbers[chosen].tolist(), strict=True)
    ], len(doubted)
