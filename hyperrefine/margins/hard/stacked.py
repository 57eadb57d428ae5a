"""The hard margin of a stack of small problems: one solver for them all, and then their certificates."""

from collections.abc import Callable

import numpy as np

from hyperrefine.engine.settings import Settings
from hyperrefine.engine.stacked import StackSolver
from hyperrefine.engine.working_set import Dual
from hyperrefine.margins.hard.certificate import Certificate
from hyperrefine.margins.hard.conclusion import certified
from hyperrefine.margins.hard.stack_certificate import lower_bounds, overlaps, upper_bounds
from hyperrefine.margins.margin import Proposal
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Result, Status, Support
from hyperrefine.model.stack import Stack, some
from hyperrefine.numerics.arithmetic import Floats, Mask


@np.errstate(all="ignore")
def solve_stack(
    stack: Stack, settings: Settings, certify_one: Callable[[Problem, Proposal, Settings], Result]
) -> list[Result | None]:
    """`certify_one` judges the answers that the certificate for stacks leaves open."""
    solver, y, intercept = StackSolver(stack, Dual()), stack.y, stack.model.formulation.intercept
    is_unbounded = solver.solve()
    (w, intercepts), a = solver.hyperplanes(), solver.multipliers
    if is_unbounded.any():
        solver.make_witnesses(is_unbounded.nonzero()[0])
        # A proof of overlap sums to 1 in each class. The scaling is done before the certificate, since it rounds.
        a[is_unbounded] *= (1 + intercept) / a[is_unbounded].sum(axis=1, keepdims=True)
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
            result = certify_one(stack.problem(k), Proposal(plane[0], plane[1], a[k], int(solver.changes[k])), settings)
        else:
            problem, part = stack.described_by(k), slice(ends[k], ends[k + 1])
            support = Support(problem.row_numbers(indices[part].copy()), multipliers[part].copy())
            result = certified(problem, certificates[k], plane, support, settings, int(solver.changes[k]))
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
    if len(positions := is_unbounded.nonzero()[0]):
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
