"""Judging one result, and every claim that it makes, against one problem."""

from dataclasses import replace

import numpy as np

from hyperrefine.api.alignment import fitted, hyperplane_alone
from hyperrefine.api.provenance import labels_of, lacks_weights, match, record_of
from hyperrefine.api.reference import Reference
from hyperrefine.errors import InputError
from hyperrefine.margins import margin_of
from hyperrefine.margins.report import Report
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Status

EXPECTATIONS = ("separating", "optimal", "not-separable", "decided")
# A stated scaling is the data's own within this share, which allows for the order of a sum.
SCALE_TOL = 1e-9


@np.errstate(all="ignore")
def judge(
    problem: Problem,
    claimed: Result,
    expect: str,
    tol: float,
    *,
    exact: bool = False,
    reference: Reference | None = None,
) -> Report:
    """Where the result has no multipliers for this problem, the bound is from the `reference`, or from a solve."""
    if lacks_weights(claimed, record_of(problem)):
        raise InputError("the result was solved with sample weights; pass the same sample_weight")
    claimed, formulation = _applicable(problem, claimed), problem.formulation
    problem, faults = _problem_as_claimed(problem, claimed)

    start, optimum = hyperplane_alone(claimed), None
    if claimed.support is None:
        reference = reference or Reference(problem, None, tol, exact=exact)
        report = reference.judge(claimed, start)
    else:
        report = margin_of(formulation).judge(problem, claimed, claimed.support, tol, exact=exact)
    if reference and claimed.w is not None:
        optimum = reference.direction(start)
    if np.any(claimed.b) and not formulation.intercept:
        report = replace(report, optimal=False)
        faults.append(f"b is {np.asarray(claimed.b).tolist()!r}, but the problem has no intercept")
    met = (report.separates, report.optimal, report.not_separable, report.optimal or report.not_separable)
    found = (*report.faults, *faults)
    degrees = margin_of(formulation).angle(problem, claimed.w, optimum)
    return replace(
        report,
        holds=met[EXPECTATIONS.index(expect)] and not found,
        expect=expect,
        exact=exact,
        faults=found,
        angle_degrees=degrees,
    )


def still_holds(problem: Problem, earlier: Result, tol: float) -> bool:
    """Whether a result's own multipliers prove its status and its figures on this problem. Nothing is solved."""
    claimed = _applicable(problem, earlier)
    if claimed.support is None or claimed.status is None:
        return False
    report = judge(problem, claimed, "decided", tol)
    return not report.faults if claimed.status is Status.APPROXIMATE else report.holds


def _applicable(problem: Problem, earlier: Result) -> Result:
    """Of a result for other data or another formulation, only the hyperplane applies."""
    claimed = fitted(match(earlier, record_of(problem), labels_of(problem)).claims, problem)
    return claimed if claimed.formulation == problem.formulation else hyperplane_alone(claimed)


def _problem_as_claimed(problem: Problem, claimed: Result) -> tuple[Problem, list[str]]:
    """The problem with the result's own scaling, once that is known to be the data's, and any faults."""
    if claimed.scale is None:
        return problem, []
    own = np.empty(0) if problem.scale is None else problem.scale
    if claimed.scale.shape == own.shape and np.allclose(claimed.scale, own, SCALE_TOL, 0):
        return replace(problem, scale=claimed.scale), []
    return problem, ["the stated scale is not the data's"]
