"""The optimum of a problem, against which `verify` judges hyperplanes that bring no multipliers of their own."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hyperrefine.api.alignment import fitted
from hyperrefine.api.provenance import labels_of, match, record_of
from hyperrefine.api.solve import refine
from hyperrefine.errors import InputError
from hyperrefine.margins import margin_of
from hyperrefine.margins.report import Report
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Result, Status
from hyperrefine.numerics.arithmetic import Floats


class Reference:
    """It is found when it is first needed, and then kept.

    A `known` optimum is believed only if its own hyperplane and multipliers prove it on this problem, as closely as
    the solver's would. Otherwise it is just the start of a solve, so a stale one changes no verdict.
    """

    def __init__(self, problem: Problem, known: Result | None, tol: float, *, exact: bool) -> None:
        self._problem, self._known, self._tol, self._exact = problem, known, tol, exact
        self._best: Result | None = None
        self._judge: Callable[[Result], Report] | None = None
        self.source = "solver"  # the `bound_from` of a report

    @property
    def has_solved(self) -> bool:
        return self._best is not None and self.source == "solver"

    def best(self, start: Result | None) -> Result:
        if self._best is None:
            problem, tol = self._problem, min(self._tol, DEFAULT_TOL)
            if (known := self._known) is not None:
                start = known = self._as_posed(known)
            if known is not None and (status := self._proved(known, tol)):
                self._best, self.source = replace(known, status=status), "optimum"
            else:
                start = None if start is None or start.w is None else start
                self._best = refine(problem, init=start, tol=tol, **problem.formulation._asdict())
        return self._best

    def direction(self, start: Result | None) -> Floats | None:
        """The optimal w, if there is one."""
        best = self.best(start)
        return best.w if best.status is Status.OPTIMAL else None

    def judge(self, claimed: Result, start: Result) -> Report:
        """The margin's report on a result that has no multipliers."""
        if self._judge is None:
            margin = margin_of(self._problem.formulation)
            self._judge = margin.judge_against(self._problem, self.best(start), self._tol, exact=self._exact)
        report = self._judge(claimed)
        return report if self.source == "solver" else replace(report, bound_from=report.bound_from and self.source)

    def _as_posed(self, known: Result) -> Result:
        """Its hyperplane and multipliers in this problem's columns and classes, without any figure that it states."""
        problem = self._problem
        if known.formulation.joint != problem.formulation.joint:
            raise InputError("the optimum and the hyperplane must both be joint models, or neither")
        try:
            known = fitted(match(known, record_of(problem), labels_of(problem)).result, problem)
        except InputError as error:
            raise InputError(f"the optimum is not for this data: {error}") from None
        status = Status.UNDECIDED if known.w is None else None
        kept = {name: getattr(known, name) for name in ("w", "b", "support", "classes")}
        return Result(status, formulation=problem.formulation, **kept)

    def _proved(self, known: Result, tol: float) -> Status | None:
        problem = self._problem
        if known.support is None or (np.any(known.b) and not problem.formulation.intercept):
            return None
        try:
            report = margin_of(problem.formulation).judge(problem, known, known.support, tol, exact=False)
        except InputError:  # it has no hyperplane that this margin can judge
            return None
        if report.faults:
            return None
        return Status.OPTIMAL if report.optimal else Status.NOT_SEPARABLE if report.not_separable else None
