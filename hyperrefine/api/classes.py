"""Every pair of classes, or each class against the rest, on every core."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.api.alignment import with_columns
from hyperrefine.api.claims import still_holds
from hyperrefine.api.frames import Prepared, prepared
from hyperrefine.api.solve import make_settings, refine
from hyperrefine.errors import InputError, NoWorkersError
from hyperrefine.formats.result_file import as_result
from hyperrefine.model.features import Features, as_rows
from hyperrefine.model.formulation import ClassWeight, Formulation
from hyperrefine.model.labels import Label, Labels, all_classes, find_label, labels_for, require_label
from hyperrefine.model.problem import Problem, as_weights
from hyperrefine.model.result import DEFAULT_TOL, Interrupted, Pairs, Result, Status
from hyperrefine.numerics.stopping import stopping_when
from hyperrefine.numerics.threads import in_threads, with_threads
from hyperrefine.rows.stored import StoredRows

MOST_RESULTS = 10**6

# Told each finished result, how many are finished, and how many there will be. Return True to stop.
PairCallback = Callable[[Result, int, int], bool | None]


@with_threads
def pairs(
    X: Features,
    y: ArrayLike,
    *,
    init: Pairs | None = None,
    classes: Sequence[Label] | None = None,
    one_vs_rest: bool = False,
    C: float | None = None,
    loss: str = "hinge",
    class_weight: ClassWeight = None,
    sample_weight: ArrayLike | None = None,
    missing: str | None = None,
    categorical: Sequence[Any] | None = None,
    intercept: bool = True,
    standardize: bool = False,
    tol: float = DEFAULT_TOL,
    time_limit: float | None = None,
    callback: PairCallback | None = None,
    n_jobs: int | None = None,
) -> Pairs:
    """`refine` for each pair of classes, or of these `classes`, on at most `n_jobs` threads.

    Each result of an earlier `init` is the start for its own pair, and the pairs that it lacks are solved first.
    A run that is stopped keeps its finished results, and carries over those of `init` that it did not reach.
    `missing` and `categorical` are as for `refine`. All the results share one coding.
    """
    clock = make_settings(Status.OPTIMAL, tol, time_limit, None, {}).clock
    data = ClassData(prepared(X, y, classes, sample_weight, missing=missing, categorical=categorical), y)
    model = data.empty_model(classes, one_vs_rest, Formulation(C, class_weight, intercept, standardize, loss))
    if init is not None and not isinstance(init, Pairs):
        raise InputError("the start of pairs must be the output of pairs")
    starts = {} if init is None else data.starts(init, model)
    proved = {result.labels for result in starts.values() if "stopped" not in result.solver}
    wanted = sorted(model.wanted, key=lambda labels: (labels in starts, labels in proved))
    stopping, found, is_interrupted = threading.Event(), dict[Labels, Result](), False

    def solve(labels: Labels) -> Result | None:
        if stopping.is_set() or clock.is_up():
            return None
        with stopping_when(lambda: stopping.is_set() or clock.is_up()):
            posing = for_pair(model.formulation, labels)._asdict()
            result = refine(data.problem(labels, model), init=starts.get(labels), tol=tol, **posing)
        return None if "stopped" in result.solver else result

    def holds(labels: Labels) -> bool:
        with stopping_when(lambda: True):  # a cluster with no workers is not waited for
            problem = data.problem(labels, model).posed(for_pair(model.formulation, labels))
            return still_holds(problem, starts[labels], tol)

    # A scan of stored rows has every core to itself.
    most = 1 if isinstance(data.rows, StoredRows) else None
    try:
        with suppress(NoWorkersError), closing(in_threads(solve, wanted, most, stopping)) as results:
            for position, result in results:
                if result is not None:
                    found[wanted[position]] = result
                    if callback and callback(result, len(found), len(wanted)):
                        break
    except KeyboardInterrupt:
        is_interrupted = True
    # A result that is carried over keeps its status only if the certificate confirms it. Ctrl-C cuts that short.
    unreached = [labels for labels in wanted if labels in proved and labels not in found]
    try:
        with suppress(NoWorkersError), closing(in_threads(holds, unreached, most)) as verdicts:
            for labels in (unreached[position] for position, is_true in verdicts if is_true):
                found[labels] = starts[labels]
    except KeyboardInterrupt:
        is_interrupted = True
    if is_interrupted:
        raise Interrupted(filled(model, found.values(), starts.values()))
    return filled(model, found.values(), starts.values())


def filled(model: Pairs, finished: Iterable[Result], starts: Iterable[Result]) -> Pairs:
    """The model with the finished results in order. Where one is missing, its start stands in and claims nothing."""
    results = {start.labels: start.unproved("the end of the run") for start in starts}
    results |= {result.labels: result for result in finished}
    return replace(model, pairs=tuple(results[labels] for labels in model.wanted if labels in results))


def for_pair(formulation: Formulation, labels: Labels) -> Formulation:
    """With the weights of these classes alone."""
    if not isinstance(weights := formulation.class_weight, Mapping):
        return formulation
    own = {str(label): weights[str(label)] for label in labels if label is not None and str(label) in weights}
    return formulation._replace(class_weight=own or None)


class ClassData:
    """Rows of any number of classes, checked once."""

    def __init__(self, data: Prepared, y: ArrayLike) -> None:
        self.rows, self._names, self._data = as_rows(data.X), data.feature_names, data
        count = self.rows.shape[0]
        self._labels = labels_for(y, count)
        self._weights = None if data.sample_weight is None else as_weights(data.sample_weight, count)
        self.record: dict[str, Any] = {"shape": list(self.rows.shape), "feature_names": self._names}
        self.record |= {**data.record, "weighted": True} if data.is_weighted else data.record

    def empty_model(self, classes: Sequence[Label] | None, one_vs_rest: bool, formulation: Formulation) -> Pairs:
        """A model of these classes that has no results yet."""
        model = Pairs((), self.classes(classes), bool(one_vs_rest), self.record, self.spelled(formulation.checked()))
        if len(model.classes) ** (2 - model.one_vs_rest) > 2 * MOST_RESULTS:
            raise InputError(f"there are {len(model.classes):,} different labels, too many to be classes")
        return model

    def starts(self, init: Pairs, model: Pairs) -> dict[Labels, Result]:
        """The results of `init` that the model needs, with their weights in the order of these columns."""
        wanted, width = set(model.wanted), self.rows.shape[1]
        return {
            result.labels: with_columns(result, self._names, width)[0]
            for result in map(as_result, init.pairs)
            if result.labels is not None and result.labels in wanted
        }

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
        return self._data.described(Problem.from_arrays(self.rows, self._labels, labels, weights))
