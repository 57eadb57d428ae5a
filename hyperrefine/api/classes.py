"""Every pair of classes, or each class against the rest, on every core."""

import threading
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike

from hyperrefine.api.claims import still_holds
from hyperrefine.api.class_data import ClassData
from hyperrefine.api.frames import prepared
from hyperrefine.api.parameters import with_shared_parameters
from hyperrefine.api.solve import make_settings, refine
from hyperrefine.engine.constraints import Constraints
from hyperrefine.errors import InputError, NoWorkersError
from hyperrefine.model.features import Features
from hyperrefine.model.formulation import ClassWeight, Formulation
from hyperrefine.model.labels import Label, Labels
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Interrupted, Pairs, Result, Status
from hyperrefine.numerics import kernels
from hyperrefine.numerics.stopping import stopping_when
from hyperrefine.numerics.threads import in_threads, with_threads
from hyperrefine.rows.stored import StoredRows

__all__ = ["ClassData", "filled", "for_pair", "pairs"]

# A model of pairs is announced before it is solved if it has more results than this, or its file more bytes.
MANY_PAIRS = 10**4
MANY_BYTES = 10**8

# Told each finished result, how many are finished, and how many there will be. Return True to stop.
PairCallback = Callable[[Result, int, int], bool | None]


@with_shared_parameters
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
    """Run `refine` on every pair of classes, or on each class against the rest. Returns a `Pairs`.

    A run that is stopped keeps its finished results, and carries over those of `init` that it did not reach. All the
    results share one coding of a frame. A warning gives the size of a very large model before it is solved.

    Parameters
    ----------
    y : array of shape (n,)
        The labels: numbers, booleans or text.
    init : Pairs
        An earlier model, finished or not. Each of its results is the start for its own pair, and the pairs that it
        lacks are solved first.
    classes : sequence of labels
        Use only these classes.
    callback : function
        Called with each finished result, the number finished and the total. Return True to stop.
    """
    clock = make_settings(Status.OPTIMAL, tol, time_limit, None, {}).clock
    data = ClassData(prepared(X, y, classes, sample_weight, missing=missing, categorical=categorical), y)
    model = data.empty_model(classes, one_vs_rest, Formulation(C, class_weight, intercept, standardize, loss))
    if init is not None and not isinstance(init, Pairs):
        raise InputError("the start of pairs must be the output of pairs")
    if notice := size_notice(model):
        warnings.warn(notice, stacklevel=3)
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
    if len(wanted) > 1 and not most:
        _expect(data.problem(wanted[0], model), len(wanted))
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


def _expect(problem: Problem, count: int) -> None:
    """Load the kernels now if so many problems like this one repay them, so that the first ones gain too."""
    kernels.would_repay(count * Constraints(problem.rows, problem.y, 0).seconds_without_kernels)


def size_notice(model: Pairs) -> str | None:
    """What to tell a user who is about to solve very many pairs, or very wide ones."""
    classes, width = len(model.classes), model.data["shape"][1]
    count = classes * (classes - 1) // 2
    # In the file a weight takes about 21 bytes, and a result's fixed fields 400. The support rows come on top.
    size = count * (21 * width + 400 + len(str(model.data)))
    if model.one_vs_rest or count <= classes or (count <= MANY_PAIRS and size <= MANY_BYTES):
        return None
    return (
        f"{classes:,} classes make {count:,} pairs to solve, and a model of about {size / 1e6:,.0f} MB or more as a "
        f"file; one-vs-rest would make only {classes:,} hyperplanes"
    )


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
