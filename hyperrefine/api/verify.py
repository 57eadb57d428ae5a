"""Judging a hyperplane from any source, and every claim that a result makes about it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.api.alignment import fitted, hyperplane_alone, with_classes
from hyperrefine.api.classes import ClassData, for_pair
from hyperrefine.api.posing import as_problem
from hyperrefine.api.solve import check_tol, refine
from hyperrefine.api.verify_classes import judge_pairs
from hyperrefine.errors import InputError, OptionError
from hyperrefine.formats.result_file import Hyperplane, as_model
from hyperrefine.margins.hard.judge import judge_hard
from hyperrefine.margins.report import Report, angle
from hyperrefine.margins.soft.judge import judge_soft
from hyperrefine.model.features import Features
from hyperrefine.model.formulation import ClassWeight
from hyperrefine.model.labels import Label, as_labels, recognise
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Pairs, Result, Status

__all__ = ["Report", "verify"]

EXPECTATIONS = ("separating", "optimal", "not-separable", "decided")
# A stated scaling is the data's own within this share, which allows for the order of a sum.
SCALE_TOL = 1e-9


def verify(
    X: Features,
    y: ArrayLike | None,
    hyperplane: Hyperplane | Pairs,
    *,
    classes: Sequence[Label] | None = None,
    C: float | None = None,
    class_weight: ClassWeight = None,
    sample_weight: ArrayLike | None = None,
    intercept: bool | None = None,
    standardize: bool | None = None,
    expect: str | None = None,
    tol: float = DEFAULT_TOL,
    exact: bool = False,
) -> Report:
    """Check a result, a mapping with "w" and "b", or a pair (w, b) against the data, trusting no figure in it.

    The problem is the one that the result solves, except where the keywords say otherwise. Without multipliers it
    solves the problem to find its own bound. `exact` computes both bounds in exact arithmetic on the stored floats.
    """
    check_tol(tol)
    claimed = as_model(hyperplane)
    expect = expect or (
        "separating" if isinstance(claimed, Result) and claimed.status is Status.SEPARATING else "optimal"
    )
    if (expect := expect.replace("_", "-")) not in EXPECTATIONS:
        raise InputError(f"the expectation must be one of {', '.join(EXPECTATIONS)}; got {expect!r}")
    formulation = claimed.formulation.changed(C, class_weight, intercept, standardize)
    if formulation.C is not None and expect == "not-separable":
        raise OptionError("a soft margin proves no overlap; ask for the hard one with", flag="-C inf", keyword="C=inf")
    if isinstance(claimed, Pairs):
        if y is None or classes is not None:
            raise InputError("a model of several classes is checked on all the features and labels, with no classes")
        data = ClassData(X, y, sample_weight)
        spelled = data.spelled(formulation)

        def judge(problem: Problem, result: Result) -> Report:
            return _judge(problem.posed(for_pair(spelled, problem.labels)), result, expect, tol, exact)

        return judge_pairs(data, claimed, judge, expect)
    if classes is None and y is not None:
        y = as_labels(y)
        problem = as_problem(X, y, recognise(y, claimed.labels), sample_weight, formulation)
    else:
        problem = as_problem(X, y, classes, sample_weight, formulation)
    return _judge(problem, claimed, expect, tol, exact)


@np.errstate(all="ignore")
def _judge(problem: Problem, claimed: Result, expect: str, tol: float, exact: bool) -> Report:
    claimed, formulation = fitted(claimed, problem), problem.formulation
    if claimed.labels and claimed.labels[::-1] == problem.labels:
        claimed = hyperplane_alone(with_classes(claimed, problem.labels)[0])
    if claimed.data.get("shape", list(problem.input_shape)) != list(problem.input_shape):
        claimed = hyperplane_alone(claimed)
    elif claimed.data.get("weighted") and problem.weights is None:
        raise InputError("the result was solved with sample weights; pass the same sample_weight")
    elif formulation != claimed.formulation:
        claimed = hyperplane_alone(claimed)
    problem, faults = _problem_as_claimed(problem, claimed)

    support, optimum = claimed.support, None
    if support is None:
        start = None if claimed.w is None else (claimed.w, claimed.b or 0.0)
        best = refine(problem, init=start, tol=min(tol, DEFAULT_TOL), **formulation._asdict())
        support, optimum = best.support, best.w if best.status is Status.OPTIMAL else None
    report = (judge_hard if formulation.C is None else judge_soft)(problem, claimed, support, tol, exact=exact)
    if claimed.b and not formulation.intercept:
        report = replace(report, optimal=False)
        faults.append(f"b is {claimed.b!r}, but the problem has no intercept")
    met = (report.separates, report.optimal, report.not_separable, report.optimal or report.not_separable)
    found = (*report.faults, *faults)
    degrees = angle(problem, claimed.w, optimum)
    return replace(
        report,
        holds=met[EXPECTATIONS.index(expect)] and not found,
        expect=expect,
        exact=exact,
        faults=found,
        angle_degrees=degrees,
    )


def _problem_as_claimed(problem: Problem, claimed: Result) -> tuple[Problem, list[str]]:
    """The problem with the result's own scaling, once that is known to be the data's, and any faults."""
    faults = []
    if claimed.labels and claimed.labels != problem.labels:
        faults.append(f"the result is for the classes {tuple(claimed.labels)}, not {tuple(problem.labels)}")
    if claimed.scale is not None:
        own = np.empty(0) if problem.scale is None else problem.scale
        if claimed.scale.shape == own.shape and np.allclose(claimed.scale, own, SCALE_TOL, 0):
            return replace(problem, scale=claimed.scale), faults
        faults.append("the stated scale is not the data's")
    return problem, faults
