"""Judging a model of several classes, one result at a time."""

from collections.abc import Callable
from dataclasses import replace

from hyperrefine.api.class_data import ClassData
from hyperrefine.errors import InputError
from hyperrefine.margins.report import Report
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Pairs, Result
from hyperrefine.numerics.threads import in_threads


def judge_pairs(data: ClassData, model: Pairs, judge: Callable[[Problem, Result], Report], expect: str) -> Report:
    """It holds if the model has every result, and each of them holds."""
    if absent := [label for label in model.classes if not data.has(label)]:
        raise InputError(f"no row has the label {absent[0]!r}, which is one of the model's classes")
    if any(result.labels is None for result in model.pairs):
        raise InputError('each of the "pairs" must name its "labels"')

    def one(result: Result) -> Report:
        assert result.labels is not None
        report = judge(data.problem(result.labels, model), result)
        return replace(report, labels=result.labels)

    reports = tuple(report for _, report in sorted(in_threads(one, model.pairs), key=lambda outcome: outcome[0]))
    faults = [f"for {tuple(report.labels or ())}, {fault}" for report in reports for fault in report.faults]
    if not model.complete:
        faults.append(
            f"its {len(model.finished)} finished results are not the {len(model.wanted)} that its classes call for"
        )
    margins, gaps = ([getattr(report, name) for report in reports] for name in ("margin", "gap"))
    return Report(
        holds=all(reports) and not faults,
        expect=expect,
        separates=model.complete and all(report.separates for report in reports),
        optimal=model.complete and all(report.optimal for report in reports),
        not_separable=any(report.not_separable for report in reports),
        margin=None if None in margins else min(margins, default=None),
        gap=None if None in gaps else max(gaps, default=None),
        exact=any(report.exact for report in reports),
        faults=tuple(faults),
        pairs=reports,
    )
