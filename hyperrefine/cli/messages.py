"""What the commands say on standard error. It is plain text, so a user's labels are never read as markup."""

import sys
from collections import Counter

from hyperrefine.api.overlap import conflicting_rows, heaviest_rows
from hyperrefine.margins import margin_of
from hyperrefine.margins.report import Report
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import listing, printable
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Pairs, Result, Status, Support

# With an intercept, and without
_OVERLAP = {
    True: "the classes' convex hulls touch or overlap, so no hyperplane separates them",
    False: "the origin is in the convex hull of the rows y·x, so no hyperplane through it separates the classes",
}
_SEPARATIONS = {
    "complete": "the separation is complete",
    "quasi_complete": "the separation is quasi-complete",
    "overlap": "the classes overlap, so a logistic regression has a finite estimate",
    "undecided": "neither a separation nor an overlap is proved",
}
_JOINT_OVERLAP = "no weights let every row score highest in its own class"


def say(*lines: str) -> None:
    for line in lines:
        print(printable(line), file=sys.stderr)


def summary(result: Result, problem: Problem, seconds: float) -> list[str]:
    effort = f"{_count(result.iterations, 'iteration')}, {seconds:.3f} s"
    if result.status is Status.NOT_SEPARABLE and result.support:
        cause = _JOINT_OVERLAP if result.formulation.joint else _OVERLAP[result.formulation.intercept]
        return [
            f"not_separable: {cause} ({effort}).",
            *_overlap(problem, result.support, result.formulation.intercept),
            *["To learn whether some rows are still predicted perfectly, and by which columns, run diagnose."]
            * (not result.formulation.joint),
            "For a soft margin, which allows overlap, run refine with -C 1, or let tune choose C.",
        ]
    if result.status is None:
        return [
            f"Stopped by {result.solver['stopped']} with an unchecked hyperplane. Pass it to refine --init to go on."
        ]
    if result.status is Status.UNDECIDED:
        lines = [f"undecided: stopped with neither a separator nor a proof of overlap ({effort})."]
    elif result.status is Status.OPTIMAL and result.support:
        supports = _count(len(result.support.rows), "support vector")
        if result.formulation.joint:
            rows = _count(len(set(result.support.rows.tolist())), "support vector")
            supports = f"{rows} with {_count(len(result.support.rows), 'multiplier')}"
        if result.at_bound is not None:
            supports += f": {int((~result.at_bound).sum()):,} free, {int(result.at_bound.sum()):,} at their bound"
        objective = "" if result.objective is None else f"objective {result.objective:.12g}, "
        margin = "w = 0" if result.margin is None else f"margin {result.margin:.12g}"
        lines = [f"optimal: {objective}{margin}, gap {result.gap:.1e}, {supports} ({effort})."]
    else:
        lines = [f"{result.status}: {_bounds(result)} ({effort})."]

    gap, floor, tol = result.gap or 0.0, result.floor or 0.0, result.tol or 0.0
    if result.status is Status.OPTIMAL and gap > tol:
        lines.append(f"The gap is within the floor of {floor:.1e} that float64 rounding sets on this data.")
    if result.status in (Status.APPROXIMATE, Status.UNDECIDED):
        if "stopped" in result.solver:
            lines.append(f"Stopped by {result.solver['stopped']}. Pass this result to refine --init to go on.")
        elif result.solver["name"] == "pegasos":
            lines.append("Pass this result to refine --init for the optimum.")
        elif result.solver.get("finished", True):
            lines.append("Every stage of the solver has ended, so more time would not help.")
    return lines


def pairs_summary(model: Pairs, seconds: float) -> list[str]:
    counts = Counter(str(result.status) for result in model.finished)
    lines = [
        f"{', '.join(f'{count:,} {status}' for status, count in counts.items()) or 'None finished'} ({seconds:.3f} s)."
    ]
    if counts[Status.NOT_SEPARABLE]:
        lines.append("For a model that can predict despite the overlaps, give -C.")
    if not model.complete:
        lines.append(
            f"Stopped with {len(model.finished):,} of {len(model.wanted):,} done. Pass this output to pairs --init."
        )
    return lines


def verdict(report: Report) -> list[str]:
    if report.pairs is not None:
        failed = [str(tuple(one.labels or ())) for one in report.pairs if not one.holds]
        finding = (
            f"{len(report.pairs) - len(failed):,} of {_count(len(report.pairs), 'result')} hold as {report.expect}"
        )
        finding += f"; these do not: {listing(failed)}" * bool(failed)
    elif report.separation is not None:
        finding = _SEPARATIONS[report.separation]
    elif report.optimal:
        finding = f"the hyperplane is optimal: {_bounds(report)}"
    elif report.separates:
        finding = f"the hyperplane separates every row but is not proved optimal: {_bounds(report)}"
    elif report.not_separable:
        finding = "to within float64 rounding the classes overlap, so no hyperplane separates them"
    elif report.gap is not None:
        finding = f"the hyperplane is not proved optimal: {_bounds(report)}"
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
    known = {name: getattr(figures, name) for name in margin_of(Formulation(figures.C)).bounds}
    parts = [f"{name.replace('_', ' ')} {value:.12g}" for name, value in known.items() if value is not None]
    return ", ".join(parts if figures.gap is None else [*parts, f"gap {figures.gap:.1e}"])


def _overlap(problem: Problem, witness: Support, intercept: bool) -> list[str]:
    lines, what = [], "shared point" if intercept and not problem.formulation.joint else "proof"
    for label, weights in heaviest_rows(problem, witness):
        rows = ", ".join(f"{row} ({weight:.2g})" for row, weight in weights)
        if rows:
            lines.append(f"Rows of class {label!r} that weigh most in the {what}, counting from 0: {rows}.")
    if conflicts := conflicting_rows(problem, witness):
        pairs = listing([f"{one} and {other}" for one, other in conflicts])
        lines.append(f"Identical rows with different labels: {pairs}.")
    else:
        lines.append("Hulls that are closer than float64 rounding can resolve count as touching.")
    return lines


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
