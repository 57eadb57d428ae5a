"""Every pair of classes, or each class against the rest, on every core."""

import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.api.solve import make_settings, refine
from hyperrefine.errors import InputError
from hyperrefine.model.features import Features, as_rows, feature_names
from hyperrefine.model.formulation import ClassWeight, Formulation
from hyperrefine.model.labels import Label, Labels, all_classes, find_label, labels_for, require_label
from hyperrefine.model.problem import Problem, as_weights
from hyperrefine.model.result import DEFAULT_TOL, Interrupted, Pairs, Result, Status
from hyperrefine.numerics.threads import in_threads
from hyperrefine.rows.stored import StoredRows

MOST_RESULTS = 10**6

# Told each finished result, how many are finished, and how many there will be. Return True to stop.
PairCallback = Callable[[Result, int, int], bool | None]


def pairs(
    X: Features,
    y: ArrayLike,
    *,
    init: Pairs | None = None,
    classes: Sequence[Label] | None = None,
    one_vs_rest: bool = False,
    C: float | None = None,
    class_weight: ClassWeight = None,
    sample_weight: ArrayLike | None = None,
    intercept: bool = True,
    standardize: bool = False,
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    callback: PairCallback | None = None,
) -> Pairs:
    """`refine` for each pair of classes, or of these `classes`. One that is stopped keeps its finished results.

    Each result of an earlier `init` is the start for its own pair.
    """
    clock = make_settings(Status.OPTIMAL, tol, time_limit, None, {}).clock
    data = ClassData(X, y, sample_weight)
    formulation = data.spelled(Formulation(C, class_weight, intercept, standardize).checked())
    model = Pairs((), data.classes(classes), bool(one_vs_rest), data.record, formulation)
    if len(model.classes) ** (2 - one_vs_rest) > 2 * MOST_RESULTS:
        raise InputError(f"there are {len(model.classes):,} different labels, too many to be classes")
    if init is not None and not isinstance(init, Pairs):
        raise InputError("the start of pairs must be the output of pairs")
    wanted, stopping, found = model.wanted, threading.Event(), dict[int, Result]()
    starts = {result.labels: result for result in (init.pairs if init else ())}

    def solve(labels: Labels) -> Result | None:
        if stopping.is_set() or clock.remaining <= 0:
            return None
        result = refine(
            data.problem(labels, model),
            init=starts.get(labels),
            tol=tol,
            time_limit=max(clock.remaining, 0.0),
            callback=lambda _: stopping.is_set(),
            **for_pair(formulation, labels)._asdict(),
        )
        return None if "stopped" in result.solver else result

    def finished() -> Pairs:
        return replace(model, pairs=tuple(found[position] for position in sorted(found)))

    try:
        # A scan of stored rows has every core to itself.
        with closing(in_threads(solve, wanted, 1 if isinstance(data.rows, StoredRows) else None, stopping)) as results:
            for position, result in results:
                if result is not None:
                    found[position] = result
                    if callback and callback(result, len(found), len(wanted)):
                        break
    except KeyboardInterrupt:
        raise Interrupted(finished()) from None
    return finished()


def for_pair(formulation: Formulation, labels: Labels) -> Formulation:
    """With the weights of these classes alone."""
    if not isinstance(weights := formulation.class_weight, Mapping):
        return formulation
    own = {str(label): weights[str(label)] for label in labels if label is not None and str(label) in weights}
    return formulation._replace(class_weight=own or None)


class ClassData:
    """Rows of any number of classes, checked once."""

    def __init__(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None) -> None:
        self.rows, self._names = as_rows(X), feature_names(X)
        count = self.rows.shape[0]
        self._labels = labels_for(y, count)
        self._weights = None if sample_weight is None else as_weights(sample_weight, count)
        self.record: dict[str, Any] = {"shape": list(self.rows.shape), "feature_names": self._names}
        self.record |= {} if sample_weight is None else {"weighted": True}

    def classes(self, wanted: Sequence[Label] | None) -> tuple[Label, ...]:
        """The wanted classes as the data spells them, or else all that have any weight."""
        if wanted is not None:
            classes = [require_label(self._labels, label) for label in wanted]
        else:
            classes = all_classes(self._labels if self._weights is None else self._labels[self._weights > 0])
        if len(classes) < 2 or len(set(classes)) < len(classes):
            raise InputError(f"it takes two or more different classes, but the classes are {classes}")
        return tuple(classes)

    def spelled(self, formulation: Formulation) -> Formulation:
        """With each class weight under the data's own spelling of its label."""
        if not isinstance(weights := formulation.class_weight, Mapping):
            return formulation
        return formulation._replace(class_weight={str(require_label(self._labels, k)): v for k, v in weights.items()})

    def has(self, label: Label) -> bool:
        return find_label(self._labels, label) is not None

    def problem(self, labels: Labels, model: Pairs) -> Problem:
        """Against the rest, the rest is the model's other classes."""
        weights = self._weights
        if model.one_vs_rest and not (known := np.isin(self._labels, model.classes)).all():
            weights = np.where(known, 1.0 if weights is None else weights, 0.0)
        problem = Problem.from_arrays(self.rows, self._labels, labels, weights)
        return replace(problem, feature_names=self._names, weights=None if self._weights is None else problem.weights)
