"""Whether a logistic regression on these rows has a finite estimate, and if not, which columns are to blame."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hyperrefine.api.parameters import with_shared_parameters
from hyperrefine.api.posing import as_problem
from hyperrefine.api.solve import make_settings
from hyperrefine.engine.clock import Clock, OutOfTime
from hyperrefine.engine.settings import describe
from hyperrefine.model.diagnosis import Diagnosis
from hyperrefine.model.features import Features
from hyperrefine.model.formulation import Formulation
from hyperrefine.model.labels import Label
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Interrupted, Status, Support
from hyperrefine.numerics.threads import with_threads

# Narrowing the blame takes a solve for each blamed column, and text can need thousands of columns. Unless the user
# sets a time limit, that search ends after this many seconds.
BLAME_SECONDS = 60.0


@with_shared_parameters
@with_threads
def diagnose(
    X: Features,
    y: ArrayLike | None = None,
    *,
    classes: Sequence[Label] | None = None,
    sample_weight: ArrayLike | None = None,
    missing: str | None = None,
    categorical: Sequence[Any] | None = None,
    intercept: bool = True,
    time_limit: float | None = None,
    n_jobs: int | None = None,
) -> Diagnosis:
    """Say whether a logistic regression has a finite estimate, and if not, which columns are to blame.

    Returns a `Diagnosis` with a proof of complete separation, quasi-complete separation or overlap. Print it to get
    the finding in words.

    Parameters
    ----------
    sample_weight : array of shape (n,)
        A row of weight zero is left out. Other weights change nothing.
    time_limit : float
        Stop after this many seconds, and return what has been proved by then.
    """
    settings = make_settings(Status.SEPARATING, DEFAULT_TOL, time_limit, None, {})
    formulation = Formulation(intercept=intercept)
    problem = as_problem(X, y, classes, sample_weight, formulation, missing=missing, categorical=categorical)
    latest = Diagnosis(labels=problem.labels, intercept=bool(intercept), data=describe(problem, settings)["data"])
    try:
        with np.errstate(all="ignore"):
            for latest in _findings(problem, latest, settings.clock, is_limited=time_limit is not None):  # noqa: B007, B020
                pass
    except OutOfTime:
        return _stopped(latest, "the time limit")
    except KeyboardInterrupt:
        raise Interrupted(_stopped(latest, "Ctrl-C")) from None
    return latest


def _findings(problem: Problem, blank: Diagnosis, clock: Clock, *, is_limited: bool) -> Iterator[Diagnosis]:
    """Diagnoses that are each true, and blame ever fewer columns."""
    from hyperrefine.api.explanation import as_alone, column_of, explain
    from hyperrefine.margins.separation.alone import cuts
    from hyperrefine.margins.separation.blame import Blame, Trials, narrowing
    from hyperrefine.margins.separation.reduction import decide

    proof, finding = decide(problem, clock)
    known = replace(blank, separation=finding.separation, rows=problem.row_numbers(finding.perfect))
    if proof.witness and not finding.fault:
        indices, multipliers = proof.witness
        known = replace(known, support=Support(problem.row_numbers(indices), multipliers))
    if proof.w is None or finding.fault:
        yield replace(known, explanation=explain(problem, finding, None, ()), minimal=not finding.fault)
        return
    found = cuts(problem)
    known = replace(known, w=proof.w, b=proof.b, alone=tuple(as_alone(problem, cut) for cut in found))
    if found and found[0].separation is finding.separation:
        blames = iter([Blame(np.array([found[0].feature]), found[0].perfect, True)])
    else:
        trials = Trials(problem, proof, finding, clock if is_limited else Clock(BLAME_SECONDS))
        blames = narrowing(trials, proof.w, len(finding.perfect))
    for blame in blames:
        columns = tuple(column_of(problem, j) for j in blame.features.tolist())
        explanation = explain(problem, finding, blame, known.alone)
        yield replace(known, columns=columns, minimal=blame.is_minimal, explanation=explanation)


def _stopped(latest: Diagnosis, cause: str) -> Diagnosis:
    if latest.explanation:
        last = f"The search for fewer columns was stopped by {cause}."
    else:
        last = f"Undecided: stopped by {cause} before anything was proved."
    return replace(latest, stopped=cause, explanation=(*latest.explanation, last))
