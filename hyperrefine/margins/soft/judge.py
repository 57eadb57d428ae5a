"""Judging a hyperplane by the soft margin."""

import math
from collections.abc import Callable
from functools import cache, partial
from itertools import count

import numpy as np

from hyperrefine.errors import InputError
from hyperrefine.margins.hard.certificate import ON_MARGIN, PLAIN_SHARE, lower_bound
from hyperrefine.margins.report import Report, false_figure, misplaced_multiplier
from hyperrefine.margins.soft.certificate import SoftCertificate, at_bound, caps, certify
from hyperrefine.margins.soft.losses import LOSSES
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Result, Status, Support
from hyperrefine.numerics.arithmetic import EPS, Floats, norm

# A multiplier may exceed its cost by this share, which another way of rounding C·weight explains. It is cut back.
COST_ROUNDING = 1e-12
# Plain float64 will do for a gap that is far from closed while the bound on its error is under this share of it.
CLEAR = 0.01


def judge_soft(problem: Problem, claimed: Result, support: Support | None, tol: float, *, exact: bool) -> Report:
    """`support` is the result's own, or else the solver's."""
    w, b = claimed.w, claimed.b or 0.0
    if w is None or support is None:
        raise InputError("the result has no hyperplane to judge by the soft margin")
    if invalid := _invalid_multipliers(problem, support):
        support = Support(support.rows[:0], support.multipliers[:0])
    indices = problem.locate(support.rows)[0]
    multipliers = np.minimum(support.multipliers, caps(problem, indices))
    order = indices.argsort()
    weighed = indices[order], multipliers[order]
    certificate = certify(problem, w, b, *weighed, tol if claimed.tol is None else min(tol, claimed.tol))
    if not math.isfinite(certificate.objective - certificate.dual_objective):
        raise InputError("the hyperplane is so large that its objective overflows")
    faults = [invalid] if invalid else _false_claims(claimed, certificate)
    if (
        not invalid
        and claimed.at_bound is not None
        and (claimed.at_bound != at_bound(problem, indices, multipliers)).any()
    ):
        faults.append("at_bound is wrong about which multipliers are at their bound")
    if exact:
        from hyperrefine.margins.exact import sharpen_soft

        certificate = sharpen_soft(problem, certificate, w, b, indices, multipliers)

    bound_from = None if invalid else "solver" if claimed.support is None else "result"
    return _report(problem, w, b, _shortfalls(problem, w, b), certificate, tol, bound_from, tuple(faults))


def judge_soft_against(problem: Problem, best: Result, tol: float, *, exact: bool) -> Callable[[Result], Report]:
    """A bare hyperplane that is clearly worse than the optimum costs one product. Any other is judged in full."""
    in_full = partial(judge_soft, problem, support=best.support, tol=tol, exact=exact)
    loss = LOSSES[problem.formulation.loss]
    known = cache(lambda: (in_full(Result(w=best.w, b=best.b)), problem.costs_of(slice(None))))
    judged = count()  # for a single hyperplane, judging the optimum too would gain nothing

    def judge(claimed: Result) -> Report:
        w, b = claimed.w, claimed.b or 0.0
        stated = (claimed.status, claimed.margin, claimed.upper_bound, claimed.objective, claimed.dual_objective)
        if not next(judged) or exact or w is None or any(figure is not None for figure in stated):
            return in_full(claimed)
        (optimum, costs), shortfalls, length = known(), _shortfalls(problem, w, b), problem.length(w)
        objective, dual = length * length / 2 + float(costs @ loss.value(shortfalls)), optimum.dual_objective or 0.0
        doubt = (problem.rows.row_entries + 4) * EPS * (problem.rows.magnitude * norm(w) + abs(b) + 1)
        error = doubt * float(costs @ loss.slope(shortfalls + doubt)) / objective + len(costs) * EPS
        gap, floor = 1 - dual / objective, optimum.floor or 0.0
        if not (
            optimum.optimal and error < CLEAR * gap and gap > 2 * max(tol, floor, DEFAULT_TOL) and objective < math.inf
        ):
            return in_full(claimed)
        certificate = SoftCertificate(objective, dual, gap, error, floor, 1 / length if length > 1e-300 else None)
        return _report(problem, w, b, shortfalls, certificate, tol, "solver", ())

    return judge


def _shortfalls(problem: Problem, w: Floats, b: float) -> Floats:
    return 1 - np.asarray(problem.y) * (problem.rows.dot(w) + b)


def _report(
    problem: Problem,
    w: Floats,
    b: float,
    shortfalls: Floats,
    certificate: SoftCertificate,
    tol: float,
    bound_from: str | None,
    faults: tuple[str, ...],
) -> Report:
    offenders = np.flatnonzero(shortfalls >= 1)
    if w.any() and shortfalls.max() < 1.01:  # near enough to need the hard margin's care
        offenders = lower_bound(problem, w, b, with_rows=True).offenders
    return Report(
        separates=not len(offenders),
        optimal=certificate.status(tol) is Status.OPTIMAL,
        margin=certificate.margin,
        gap=certificate.gap,
        floor=certificate.floor,
        C=problem.formulation.C,
        objective=certificate.objective,
        dual_objective=certificate.dual_objective,
        bound_from=bound_from,
        faults=faults,
        offending_rows=problem.row_numbers(offenders),
        support_vectors=problem.row_numbers(np.flatnonzero(shortfalls >= -ON_MARGIN - certificate.floor)),
    )


def _invalid_multipliers(problem: Problem, support: Support) -> str | None:
    if fault := misplaced_multiplier(problem, support):
        return fault
    if not (np.diff(support.rows) > 0).all() and len(np.unique(support.rows)) < len(support.rows):
        return "a support row is listed twice"
    indices, multipliers = problem.locate(support.rows)[0], support.multipliers
    if (over := multipliers > caps(problem, indices) * (1 + COST_ROUNDING)).any():
        return f"the multiplier of row {support.rows[over.argmax()]} exceeds C times its weight"
    if problem.formulation.intercept and abs(multipliers @ problem.y[indices]) > 1e-6 * multipliers.sum():
        return "the multipliers of the two classes do not have the same sum"
    return None


def _false_claims(claimed: Result, certificate: SoftCertificate) -> list[str]:
    # The figures may have been computed in plain float64, here or there.
    allowed = 2 * PLAIN_SHARE * DEFAULT_TOL + certificate.floor
    faults, own_bound = [], claimed.support is None
    for name in ("objective", "margin") if own_bound else ("objective", "margin", "dual_objective", "gap", "floor"):
        stated, true = getattr(claimed, name), getattr(certificate, name)
        size = max(abs(true or 0.0), {"gap": 1.0, "floor": 1.0, "dual_objective": certificate.objective}.get(name, 0.0))
        if stated is not None and (true is None or not abs(true - stated) <= allowed * size):
            faults.append(false_figure(name, stated, true))
    if own_bound and (claimed.dual_objective or 0.0) > certificate.objective * (1 + allowed):
        faults.append(false_figure("dual_objective", claimed.dual_objective or 0.0, certificate.dual_objective))
    if claimed.upper_bound is not None:
        faults.append(false_figure("upper_bound", claimed.upper_bound, None))
    proved = certificate.status(DEFAULT_TOL if claimed.tol is None else claimed.tol)
    if claimed.status not in (None, Status.APPROXIMATE, Status.UNDECIDED, proved):
        faults.append(f"the stated status is {claimed.status}, but the certificate gives {proved}")
    return faults
