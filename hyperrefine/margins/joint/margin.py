"""The joint margin hands a problem's view to the hard or the soft margin, and translates the answer back."""

from dataclasses import replace
from typing import Any, NoReturn

import numpy as np

from hyperrefine.engine.settings import Progress, Settings, describe
from hyperrefine.errors import InputError
from hyperrefine.margins.joint.constraints import JointUnits
from hyperrefine.margins.joint.view import View
from hyperrefine.margins.margin import BinaryMargin, Margin
from hyperrefine.margins.report import Report, angle
from hyperrefine.model.joint import JointProblem
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import Interrupted, Result, Support
from hyperrefine.numerics.arithmetic import Floats


class JointMargin(Margin):
    def __init__(self, binary: BinaryMargin) -> None:
        self._binary = binary
        self.figures, self.bounds, self.progress = binary.figures, binary.bounds, binary.progress
        self.separable_share = binary.separable_share  # that of two classes, as a guide to the share for more

    @np.errstate(all="ignore")
    def solve(self, problem: Problem, init: Result, settings: Settings) -> Result:
        view, callback = _view_of(problem), settings.callback

        def tell(step: Progress) -> bool | None:
            W, b = (None, None) if step.w is None else view.by_class(step.w)
            return callback(step._replace(w=W, b=b)) if callback else None

        def translated(result: Result) -> Result:
            W, b = (None, None) if result.w is None else view.by_class(result.w)
            about = describe(problem, settings._replace(about=result.solver, notes=tuple(map(_note, result.notes))))
            return replace(result, w=W, b=b, support=result.support and view.joint_support(result.support), **about)

        units, watched = JointUnits(view, self._binary.units), settings._replace(callback=callback and tell)
        start = view.restated(init)
        start = replace(start, support=view.ring(), at_bound=None) if start.support is None else start
        try:
            return translated(self._binary.solve_in(view.problem, units, start, watched))
        except Interrupted as stop:
            raise Interrupted(translated(stop.result)) from None

    def judge(self, problem: Problem, claimed: Result, support: Support | None, tol: float, *, exact: bool) -> Report:
        if claimed.w is not None and claimed.b.any() and not problem.formulation.intercept:
            # The intercepts count in the scores, although the problem allows none.
            problem = replace(problem, formulation=problem.formulation._replace(intercept=True))
        view = _view_of(problem)
        restated, support = view.restated(claimed), view.restated_support(support)
        report = self._binary.judge(view.problem, restated, support, tol, exact=exact)
        return replace(
            report,
            faults=tuple(map(view.reworded, report.faults)),
            offending_rows=view.rows_of(report.offending_rows),
            support_vectors=view.rows_of(report.support_vectors),
        )

    def angle(self, problem: Problem, w: Floats | None, optimum: Floats | None) -> float | None:
        """A vector that is added to every class changes no prediction, so it is no part of the direction."""
        return None if w is None else angle(problem, w - w.mean(axis=0), optimum)

    def slab(self, scores: Floats) -> float:
        return self._binary.slab(scores)

    def check_expectation(self, expect: str) -> None:
        self._binary.check_expectation(expect)

    def _refuse(self, *_: Any) -> NoReturn:
        raise InputError("the joint margin is solved only by the native solver, with the block method")

    solve_as_paper = certified = tidied = shortfall_terms = check_pegasos = _refuse  # type: ignore[assignment]


def _view_of(problem: Problem) -> View:
    assert isinstance(problem, JointProblem)
    return View(problem)


def _note(note: str) -> str:
    return note.replace(" rows; it was repaired", " comparisons; it was repaired")
