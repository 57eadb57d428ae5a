"""Judging a hyperplane, or a proof of overlap, by the hard margin."""

import math
from collections.abc import Callable
from functools import cache, partial

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.margins.hard.certificate import Certificate, UpperBound, give_a_bound, lower_bound, upper_bound
from hyperrefine.margins.report import FIGURE_TOL, Report, false_figure, misplaced_multiplier
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Result, Status, Support
from hyperrefine.numerics.arithmetic import Floats, Indices


def judge_hard(problem: Problem, claimed: Result, support: Support | None, tol: float, *, exact: bool) -> Report:
    """`support` is the result's own, or else the solver's."""
    return judge_hard_against(problem, Result(support=support), tol, exact=exact)(claimed)


def judge_hard_against(problem: Problem, best: Result, tol: float, *, exact: bool) -> Callable[[Result], Report]:
    """The multipliers of `best` are checked, and their bound is computed, once for all the results."""
    support = best.support
    invalid = support and _invalid_multipliers(problem, support)
    weighed = (problem.locate(support.rows)[0], support.multipliers) if support and not invalid else None
    bound = cache(lambda accuracy: weighed and upper_bound(problem, *weighed, accuracy))
    return partial(_judge, problem, weighed, invalid, bound, tol, exact)


def _judge(
    problem: Problem,
    weighed: tuple[Indices, Floats] | None,
    invalid: str | None,
    bound: Callable[[float], UpperBound | None],
    tol: float,
    exact: bool,
    claimed: Result,
) -> Report:
    w, b = claimed.w, claimed.b or 0.0
    # The intercepts of a joint problem are entries of w whose scale is zero.
    if w is not None and not np.any(w, where=problem.scale is None or problem.scale > 0):
        raise InputError("w is zero, so this is not a hyperplane")
    strictest = tol if claimed.tol is None else min(tol, claimed.tol)
    certificate = Certificate(
        None if w is None else lower_bound(problem, w, b, strictest, with_rows=True),
        bound(strictest),
    )
    if not math.isfinite(certificate.margin or 0.0):
        raise InputError("b is so large beside w that the distances to the hyperplane overflow")
    faults = [invalid] if invalid else _false_claims(claimed, certificate, own_bound=claimed.support is None)
    if certificate.lower and certificate.lower.is_reversed:
        faults.append("every row is on the wrong side, so the hyperplane has the classes the other way round")
    if exact:
        from hyperrefine.margins.exact import sharpen

        certificate = sharpen(problem, certificate, w, b, weighed)

    status, lower = certificate.status(tol), certificate.lower
    return Report(
        separates=certificate.separates,
        optimal=status is Status.OPTIMAL,
        not_separable=status is Status.NOT_SEPARABLE,
        margin=certificate.margin,
        upper_bound=certificate.upper_bound,
        gap=certificate.gap,
        floor=certificate.floor,
        bound_from=weighed and ("solver" if claimed.support is None else "result"),
        faults=tuple(faults),
        offending_rows=problem.row_numbers(lower.offenders if lower else np.empty(0, np.intp)),
        support_vectors=problem.row_numbers(lower.on_margin if lower else np.empty(0, np.intp)),
    )


def _invalid_multipliers(problem: Problem, support: Support) -> str | None:
    if fault := misplaced_multiplier(problem, support):
        return fault
    if not give_a_bound(problem, problem.locate(support.rows)[0], support.multipliers):
        return "the multipliers give no weight to one of the classes"
    return None


def _false_claims(claimed: Result, certificate: Certificate, *, own_bound: bool) -> list[str]:
    faults = []
    allowed = FIGURE_TOL + (certificate.floor or 0.0) + certificate.error
    proved = certificate.status(claimed.tol if claimed.tol is not None else DEFAULT_TOL)
    # At an overlap the bound is all rounding error, on which no two ways of summing need agree.
    noise = certificate.upper.drift if certificate.upper and proved is Status.NOT_SEPARABLE else 0.0
    for name in ("margin", "upper_bound", "gap", "floor", "objective", "dual_objective"):
        stated, true = getattr(claimed, name), getattr(certificate, name, None)
        if stated is None or (own_bound and name in ("gap", "floor")):
            continue
        if true is not None:
            # A bound that came without multipliers may be loose, but no true one is below the best margin.
            difference = true - stated if own_bound and name == "upper_bound" else abs(true - stated)
            if difference <= allowed * (1.0 if name in ("gap", "floor") else abs(true)) + noise:
                continue
        faults.append(false_figure(name, stated, true))

    if claimed.status in (Status.SEPARATING, Status.APPROXIMATE):
        upheld = certificate.separates
    else:
        upheld = claimed.status in (None, Status.UNDECIDED, proved)
    if not upheld:
        faults.append(f"the stated status is {claimed.status}, but the certificate gives {proved}")
    if claimed.status is Status.NOT_SEPARABLE and claimed.w is not None:
        faults.append("the stated status is not_separable, yet there is a hyperplane")
    return faults
