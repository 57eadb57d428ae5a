"""What the commands say on standard error. It is plain text, so a user's labels are never read as markup."""

import sys

from hyperrefine.labels import listing
from hyperrefine.overlap import conflicting_rows, heaviest_rows
from hyperrefine.problem import Problem
from hyperrefine.result import Result, Status, Support
from hyperrefine.verification import Report


def say(*lines: str) -> None:
    for line in lines:
        # A control character from a file must not reach the terminal as one.
        print("".join(c if c.isprintable() else repr(c)[1:-1] for c in line), file=sys.stderr)


def summary(result: Result, problem: Problem, seconds: float) -> list[str]:
    effort = f"{_count(result.iterations, 'iteration')}, {seconds:.3f} s"
    if result.status is Status.NOT_SEPARABLE and result.support:
        return [
            f"not_separable: the classes' convex hulls touch or overlap, so no hyperplane separates them ({effort}).",
            *_overlap(problem, result.support),
        ]
    if result.status is Status.UNDECIDED:
        lines = [f"undecided: stopped with neither a separator nor a proof of overlap ({effort})."]
    elif result.status is Status.OPTIMAL and result.support:
        supports = _count(len(result.support.rows), "support vector")
        lines = [f"optimal: margin {result.margin:.12g}, gap {result.gap:.1e}, {supports} ({effort})."]
    else:
        lines = [f"{result.status}: {_bounds(result)} ({effort})."]

    gap, floor, tol = result.gap or 0.0, result.floor or 0.0, result.tol or 0.0
    if result.status is Status.OPTIMAL and gap > tol:
        lines.append(f"The gap is within the floor of {floor:.1e} that float64 rounding sets on this data.")
    if result.status in (Status.APPROXIMATE, Status.UNDECIDED):
        if "stopped" in result.solver:
            lines.append(f"Stopped by {result.solver['stopped']}. Pass this result to refine --init to go on.")
        elif "verdict" not in result.solver or result.solver["finished"]:
            lines.append("Float64 cannot resolve this any further: the gap between the classes is near its limit.")
    return lines


def verdict(report: Report) -> list[str]:
    if report.optimal:
        finding = f"the hyperplane is optimal: {_bounds(report)}"
    elif report.separates:
        finding = f"the hyperplane separates every row but is not proved optimal: {_bounds(report)}"
    elif report.not_separable:
        finding = "the classes' convex hulls meet, to within float64 rounding, so no hyperplane separates them"
    elif report.margin is None:
        finding = "there is neither a hyperplane nor a proof of overlap"
    else:
        finding = "the hyperplane does not separate the classes"
    faults = [f"FAILED: {fault}." for fault in report.faults]
    lead = "verified:" if report.holds else "On the data as it is," if faults else f"FAILED (expected {report.expect}):"
    lines = [*faults, f"{lead} {finding}."]
    if len(rows := report.offending_rows):
        lines.append(f"Not separated: {_count(len(rows), 'row')} ({listing(rows.tolist())}).")
    if report.angle_degrees is not None and not report.optimal:
        lines.append(f"It is {report.angle_degrees:.3g} degrees from the optimal direction.")
    return lines


def _bounds(figures: Result | Report) -> str:
    if figures.gap is None:
        return f"margin {figures.margin:.12g}"
    return f"margin {figures.margin:.12g}, upper bound {figures.upper_bound:.12g}, gap {figures.gap:.1e}"


def _overlap(problem: Problem, witness: Support) -> list[str]:
    lines = []
    for label, weights in zip(problem.labels, heaviest_rows(problem, witness), strict=True):
        rows = ", ".join(f"{row} ({weight:.2g})" for row, weight in weights)
        lines.append(f"Rows of class {label!r} that weigh most in the shared point, counting from 0: {rows}.")
    if conflicts := conflicting_rows(problem):
        pairs = listing([f"{one} and {other}" for one, other in conflicts])
        lines.append(f"Identical rows with different labels: {pairs}.")
    else:
        lines.append("Hulls that are closer than float64 rounding can resolve count as touching.")
    return lines


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
