"""Judging a hyperplane from any source, and every claim that a result makes about it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.api import as_problem, check_tol, fitted, refine
from hyperrefine.arithmetic import Floats, Indices, norm
from hyperrefine.certificate import (
    DEFAULT_TOL,
    Certificate,
    LowerBound,
    lower_bound,
    upper_bound,
    weighs_both_classes,
)
from hyperrefine.errors import InputError
from hyperrefine.formats.result_file import Hyperplane, as_result
from hyperrefine.labels import Label, as_labels, recognise
from hyperrefine.problem import Problem
from hyperrefine.result import Result, Status, Support

EXPECTATIONS = ("separating", "optimal", "not-separable")
# A stated figure is false when it differs from the recomputed one by more than this share, and the floor.
FIGURE_TOL = 1e-11
# A row is reported as a support vector when its distance exceeds the margin by less than this share.
ON_MARGIN = 1e-7


@dataclass(frozen=True, eq=False)
class Report:
    """What `verify` found; docs/commands.md describes each field. It is true when `holds` is."""

    holds: bool
    expect: str
    separates: bool
    optimal: bool
    not_separable: bool
    margin: float | None
    upper_bound: float | None
    gap: float | None
    floor: float | None
    angle_degrees: float | None
    bound_from: str | None
    exact: bool
    faults: tuple[str, ...]
    offending_rows: Indices
    support_vectors: Indices

    def __bool__(self) -> bool:
        return self.holds


@np.errstate(all="ignore")
def verify(
    X: ArrayLike | Problem,
    y: ArrayLike | None,
    hyperplane: Hyperplane,
    *,
    classes: Sequence[Label] | None = None,
    expect: str | None = None,
    tol: float = DEFAULT_TOL,
    exact: bool = False,
) -> Report:
    """Check a result, a mapping with "w" and "b", or a pair (w, b) against the data, trusting no figure in it.

    Without multipliers it solves the problem to find its own bound. `exact` computes the separation and
    both bounds in exact arithmetic on the stored floats.
    """
    check_tol(tol)
    claimed = as_result(hyperplane)
    expect = expect or ("separating" if claimed.status is Status.SEPARATING else "optimal")
    if (expect := expect.replace("_", "-")) not in EXPECTATIONS:
        raise InputError(f"the expectation must be one of {', '.join(EXPECTATIONS)}; got {expect!r}")
    if classes is None and y is not None:
        y = as_labels(y)
        classes = recognise(y, claimed.labels)
    problem = as_problem(X, y, classes)
    if claimed.data.get("shape", list(problem.input_shape)) != list(problem.input_shape):
        claimed = hyperplane_alone(claimed)
    claimed = fitted(claimed, problem)
    w, b = claimed.w, claimed.b or 0.0
    if w is not None and not w.any():
        raise InputError("w is zero, so this is not a hyperplane")

    support, optimum = claimed.support, None
    if support is None:
        best = refine(problem, init=None if w is None else (w, b), tol=min(tol, DEFAULT_TOL))
        support, optimum = best.support, best.w if best.status is Status.OPTIMAL else None
    invalid = support and _invalid_multipliers(problem, support)
    weighed = (problem.locate(support.rows)[0], support.multipliers) if support and not invalid else None
    certificate = Certificate(
        None if w is None else lower_bound(problem, w, b), weighed and upper_bound(problem, *weighed)
    )
    if not math.isfinite(certificate.margin or 0.0):
        raise InputError("b is so large beside w that the distances to the hyperplane overflow")
    faults = [invalid] if invalid else _false_claims(claimed, certificate, own_bound=claimed.support is None)
    if claimed.labels and claimed.labels != problem.labels:
        faults.append(f"the result is for the classes {tuple(claimed.labels)}, not {tuple(problem.labels)}")
    if certificate.lower and (certificate.lower.distances < 0).all():
        faults.append("every row is on the wrong side, so the hyperplane has the classes the other way round")
    if exact:
        from hyperrefine.exact import sharpen

        certificate = sharpen(problem, certificate, w, b, weighed)

    status, lower = certificate.status(tol), certificate.lower
    found = (certificate.separates, status is Status.OPTIMAL, status is Status.NOT_SEPARABLE)
    return Report(
        holds=found[EXPECTATIONS.index(expect)] and not faults,
        expect=expect,
        separates=found[0],
        optimal=found[1],
        not_separable=found[2],
        margin=certificate.margin,
        upper_bound=certificate.upper_bound,
        gap=certificate.gap,
        floor=certificate.floor,
        angle_degrees=None if w is None or optimum is None else _angle(w, optimum),
        bound_from=weighed and ("solver" if claimed.support is None else "result"),
        exact=exact,
        faults=tuple(faults),
        offending_rows=problem.row_numbers(lower.offenders if lower else np.empty(0, np.intp)),
        support_vectors=problem.row_numbers(_on_margin(lower)),
    )


def hyperplane_alone(result: Result) -> Result:
    """A result without the figures and multipliers that hold only for the data it was made from."""
    status = result.status if result.status is Status.SEPARATING else None
    return Result(status=Status.UNDECIDED if result.w is None else status, w=result.w, b=result.b)


def _invalid_multipliers(problem: Problem, support: Support) -> str | None:
    indices, known = problem.locate(support.rows)
    if not known.all():
        return f"support row {support.rows[known.argmin()]} is not a row of the two classes"
    if (support.multipliers < 0).any():
        return f"the multiplier of row {support.rows[support.multipliers.argmin()]} is negative"
    if not weighs_both_classes(support.multipliers, problem.y[indices]):
        return "the multipliers give no weight to one of the classes"
    return None


def _false_claims(claimed: Result, certificate: Certificate, *, own_bound: bool) -> list[str]:
    faults = []
    allowed = FIGURE_TOL + (certificate.floor or 0.0)
    proved = certificate.status(claimed.tol if claimed.tol is not None else DEFAULT_TOL)
    # At an overlap the bound is all rounding error, on which no two ways of summing need agree.
    noise = certificate.upper.drift if certificate.upper and proved is Status.NOT_SEPARABLE else 0.0
    for name in ("margin", "upper_bound", "gap", "floor"):
        stated, true = getattr(claimed, name), getattr(certificate, name)
        if stated is None or (own_bound and name in ("gap", "floor")):
            continue
        if true is not None:
            # A bound that came without multipliers may be loose, but no true one is below the best margin.
            difference = true - stated if own_bound and name == "upper_bound" else abs(true - stated)
            if difference <= allowed * (1.0 if name in ("gap", "floor") else abs(true)) + noise:
                continue
        faults.append(f"the stated {name} is {stated!r}, but the data gives {'none' if true is None else repr(true)}")

    if claimed.status in (Status.SEPARATING, Status.APPROXIMATE):
        upheld = certificate.separates
    else:
        upheld = claimed.status in (None, Status.UNDECIDED, proved)
    if not upheld:
        faults.append(f"the stated status is {claimed.status}, but the certificate gives {proved}")
    if claimed.status is Status.NOT_SEPARABLE and claimed.w is not None:
        faults.append("the stated status is not_separable, yet there is a hyperplane")
    return faults


def _on_margin(lower: LowerBound | None) -> Indices:
    if lower is None or not lower.separates:
        return np.empty(0, np.intp)
    return np.flatnonzero(lower.distances <= lower.margin * (1 + ON_MARGIN + lower.floor))


def _angle(w: Floats, other: Floats) -> float:
    """In degrees, by a formula that keeps its digits for small angles."""
    w, other = w / norm(w), other / norm(other)
    return math.degrees(2 * math.atan2(norm(w - other), norm(w + other)))
