"""The hard margin of a stack of small problems: one solver for them all, and then their certificates."""

from collections.abc import Callable

import numpy as np

from hyperrefine.engine.settings import Settings
from hyperrefine.engine.stacked import solve_all
from hyperrefine.engine.working_set import Dual
from hyperrefine.margins.hard.certificate import Certificate
from hyperrefine.margins.hard.conclusion import certified
from hyperrefine.margins.hard.stack_certificate import lower_bounds, overlaps, upper_bounds
from hyperrefine.margins.margin import Proposal
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Status, Support
from hyperrefine.model.stack import Stack, some
from hyperrefine.numerics.arithmetic import Floats, Mask
from hyperrefine.rows import blocks


@np.errstate(all="ignore")
def solve_stack(
    stack: Stack, settings: Settings, certify_one: Callable[[Problem, Proposal, Settings], Result]
) -> list[Result | None]:
    """`certify_one` judges the answers that the certificate for stacks leaves open."""
    y, (w, intercepts, a, changes, is_unbounded, _) = stack.y, solve_all(stack, Dual())
    is_usable = np.isfinite(a.sum(axis=1)) & (is_unbounded | (np.isfinite(w.sum(axis=1) + intercepts) & w.any(axis=1)))

    certificates = [Certificate(None, None)] * len(y)
    if not stack.model.formulation.standardize:
        certificates = _certificates(stack, (w, intercepts), a, is_unbounded, settings.tol)
    problems, indices = (a > 0).nonzero()
    multipliers, ends = a[problems, indices], problems.searchsorted(np.arange(len(y) + 1)).tolist()
    results: list[Result | None] = [None] * len(y)
    for k in is_usable.nonzero()[0].tolist():
        plane = (None, None) if is_unbounded[k] else (w[k].copy(), float(intercepts[k]))
        if certificates[k].upper is None:
            result = certify_one(stack.problem(k), Proposal(plane[0], plane[1], a[k], int(changes[k])), settings)
        else:
            problem, part = stack.described_by(k), slice(ends[k], ends[k + 1])
            support = Support(problem.row_numbers(indices[part].copy()), multipliers[part].copy())
            result = certified(problem, certificates[k], plane, support, settings, int(changes[k]))
        # A gap that only the floor excuses may yet be closed by the ordinary solver.
        is_closed = result.status is not Status.OPTIMAL or (result.gap or 0.0) <= settings.tol
        if result.status in (settings.goal, Status.NOT_SEPARABLE) and is_closed:
            results[k] = result
    return results


def _certificates(
    stack: Stack, planes: tuple[Floats, Floats], a: Floats, is_unbounded: Mask, tol: float
) -> list[Certificate]:
    """Each problem's certificate, which is empty unless all of it is clear."""
    certificates, intercept = [Certificate(None, None)] * len(a), stack.model.formulation.intercept
    unbounded = is_unbounded.nonzero()[0]
    for part in blocks(len(unbounded), stack.points[0].size):  # the accurate sums are quick only within the cache
        positions = unbounded[part]
        bounds = overlaps(some(stack.points, positions), stack.y[positions], a[positions], intercept)
        for k, upper in zip(positions.tolist(), bounds, strict=True):
            certificates[k] = Certificate(None, upper)
    if len(positions := (~is_unbounded).nonzero()[0]):
        points, y = some(stack.points, positions), stack.y[positions]
        lowers = lower_bounds(points, y, planes[0][positions], planes[1][positions], tol)
        uppers = upper_bounds(points, y, a[positions], intercept, tol)
        for k, lower, upper in zip(positions.tolist(), lowers, uppers, strict=True):
            certificates[k] = Certificate(lower, lower and upper)
    return certificates
