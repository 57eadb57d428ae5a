"""Judging several hyperplanes, or one against a known optimum, with at most one solve of each problem."""

import warnings
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, TypeVar

from hyperrefine.api.claims import judge
from hyperrefine.api.provenance import lacks_weights, record_of
from hyperrefine.api.reference import Reference
from hyperrefine.errors import InputError, naming
from hyperrefine.formats.hyperplanes import Hyperplanes
from hyperrefine.formats.result_file import Hyperplane, as_result
from hyperrefine.margins.report import Report, Reports
from hyperrefine.model.joint import JointProblem
from hyperrefine.model.labels import Label, all_classes
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Pairs, Result
from hyperrefine.model.stored_labels import label_values

Model = TypeVar("Model", bound=Result | Pairs)

STALE = "The given optimum is not proved optimal for this data and problem, so the problem was solved again."


def judge_each(
    claims: list[Result],
    known: Result | None,
    posed: Callable[[Result], Problem],
    expectation: Callable[[Result], str],
    tol: float,
    *,
    exact: bool,
) -> Reports:
    """`posed` gives the problem of a model, and `expectation` what must hold of it."""
    keys: list[tuple[Any, ...]] = []
    problems: list[tuple[Problem, Reference]] = []
    reports = Reports()
    for position, claimed in enumerate(claims):
        model, expect = posing_model(claimed, known), expectation(claimed)
        if (key := (model.formulation, model.labels, model.classes, model.data)) not in keys:
            problem = posed(model)
            if model is known and lacks_weights(model, record_of(problem)):
                raise InputError("the optimum was solved with sample weights; pass the same sample_weight")
            keys.append(key)
            # Results from several files, or with and without a record of the data, may still pose one problem.
            same = [reference for other, reference in problems if _is_same(other, problem)]
            problems.append((problem, same[0] if same else Reference(problem, known, tol, exact=exact)))
        problem, reference = problems[keys.index(key)]
        with naming("hyperplane", position) if len(claims) > 1 else nullcontext():
            try:
                reports.append(judge(problem, claimed, expect, tol, exact=exact, reference=reference))
            except InputError as error:
                # Training often starts at w = 0, which is no reason to leave the other checkpoints unjudged.
                if len(claims) == 1 or claimed.w is None or claimed.w.any():
                    raise
                reports.append(Report(expect=expect, exact=exact, faults=(str(error),)))
    if known is not None and any(reference.has_solved for _, reference in problems):
        warnings.warn(STALE, stacklevel=4)
    return reports


def _is_same(one: Problem, other: Problem) -> bool:
    """For two problems that are posed on the same features and labels."""
    return (one.formulation, one.naming, one.record) == (other.formulation, other.naming, other.record)


def posing_model(claimed: Model, known: Result | None) -> Model | Result:
    """The model whose problem is meant. A bare hyperplane names none, so it takes the optimum's."""
    if known is None or not isinstance(claimed, Result):
        return claimed
    names_one = (
        claimed.status is not None or claimed.labels or claimed.data or set(claimed.formulation.given()) - {"joint"}
    )
    return claimed if names_one else known


def is_one_model(
    stack: Hyperplanes, labels: Any, classes: Sequence[Label] | None, joint: bool | None, known: Result | None
) -> bool:
    """Whether the rows of a matrix are a joint model's, one for each class. `labels` may be a `Problem`."""
    if not stack.is_matrix or joint is not None:
        return stack.is_matrix and bool(joint)
    if known is not None:
        return known.formulation.joint
    if isinstance(labels, Problem):
        return isinstance(labels, JointProblem)
    return len(all_classes(label_values(labels)) if classes is None else classes) > 2


def as_optimum(optimum: Hyperplane | Pairs) -> Result:
    try:
        return as_result(optimum)
    except InputError as error:
        raise InputError(f"the optimum: {error}") from None


def refuse_optimum(known: Result | None) -> None:
    if known is not None:
        raise InputError("an optimum applies to hyperplanes, and not to a diagnosis or to the output of pairs")
