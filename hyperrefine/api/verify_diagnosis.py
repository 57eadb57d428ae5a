"""Judging a diagnosis: its proof, its rows, and the columns that it blames."""

from collections.abc import Iterator

import numpy as np

from hyperrefine.api.explanation import column_of
from hyperrefine.api.provenance import lacks_weights, record_of
from hyperrefine.engine.clock import Clock
from hyperrefine.errors import InputError
from hyperrefine.margins.exact import sharpen
from hyperrefine.margins.hard.certificate import Certificate, lower_bound
from hyperrefine.margins.report import Report, misplaced_multiplier
from hyperrefine.margins.separation.alone import cuts
from hyperrefine.margins.separation.blame import Trials
from hyperrefine.margins.separation.certificate import Finding, Proof, Witness, certify, undecided
from hyperrefine.model.diagnosis import Column, Diagnosis, Separation
from hyperrefine.model.problem import Problem

# The verdicts that meet each expectation.
MEETING = {
    "decided": (Separation.COMPLETE, Separation.QUASI_COMPLETE, Separation.OVERLAP),
    "separating": (Separation.COMPLETE,),
    "not-separable": (Separation.QUASI_COMPLETE, Separation.OVERLAP),
}


@np.errstate(all="ignore")
def judge_diagnosis(problem: Problem, claimed: Diagnosis, expect: str | None, *, exact: bool) -> Report:
    """The verdict comes from the stated proof alone. The blame is checked by certified solves on those columns."""
    if (expect := (expect or "decided").replace("_", "-")) not in MEETING:
        raise InputError(f"for a diagnosis, the expectation must be one of {', '.join(MEETING)}; got {expect!r}")
    if problem.formulation.given().keys() - {"intercept"}:
        raise InputError("a diagnosis does not depend on C, a loss, class weights or standardizing; leave them out")
    if lacks_weights(claimed.origin, record_of(problem)):
        raise InputError("the diagnosis was made with sample weights; pass the same sample_weight")
    proof, finding = _certified(problem, claimed, exact)
    if finding.separation is not claimed.separation:
        reason = finding.fault or f"the proof shows {finding.separation}"
        faults = [f"the stated separation is {claimed.separation}, but {reason}"]
    else:
        faults = list(_false_claims(problem, claimed, proof, finding))
    return Report(
        holds=finding.separation in MEETING[expect] and not faults,
        expect=expect,
        separates=finding.separation in MEETING["separating"],
        not_separable=finding.separation in MEETING["not-separable"],
        separation=finding.separation,
        exact=exact,
        faults=tuple(faults),
    )


def _certified(problem: Problem, claimed: Diagnosis, exact: bool) -> tuple[Proof, Finding]:
    w, b, support = claimed.w, claimed.b or 0.0, claimed.support
    if w is not None and len(w) != problem.rows.shape[1]:
        return Proof(), undecided(f"the hyperplane has {len(w):,} weights for {problem.rows.shape[1]:,} features")
    if b and not problem.formulation.intercept:
        return Proof(), undecided(f"b is {b!r} in a problem with no intercept")
    if support and (fault := misplaced_multiplier(problem, support)):
        return Proof(), undecided(fault)
    witness = None
    if support is not None:
        used = support.multipliers > 0
        witness = Witness(problem.locate(support.rows[used])[0], support.multipliers[used])
    finding = certify(problem, proof := Proof(w, b, witness))
    if exact and w is not None and len(finding.perfect):
        perfect = problem.subset(finding.perfect)
        if not sharpen(perfect, Certificate(lower_bound(perfect, w, b), None), w, b, None).separates:
            return proof, undecided("in exact arithmetic a row is not on its own side")
    return proof, finding


def _false_claims(problem: Problem, claimed: Diagnosis, proof: Proof, finding: Finding) -> Iterator[str]:
    if not np.array_equal(claimed.rows, problem.row_numbers(finding.perfect)):
        yield "the stated rows are not those that the hyperplane predicts perfectly"
    if not len(finding.perfect):
        if claimed.columns or claimed.alone:
            yield "columns are blamed, but no separation is proved"
        return
    found = cuts(problem)
    names = [column_of(problem, j) for j in range(problem.rows.shape[1])]
    # A diagnosis of a bare array names its columns by position.
    position: dict[Column, int] = {key: j for j, name in enumerate(names) for key in (j, name)}
    stated = {(position.get(one.column), one.separation, one.rows) for one in claimed.alone}
    if stated != {(cut.feature, cut.separation, cut.perfect) for cut in found}:
        yield "the stated columns that separate alone are not the data's"
    if unknown := [column for column in claimed.columns if column not in position]:
        yield f"the data has no column {unknown[0]!r}"
        return
    features = np.unique([position[column] for column in claimed.columns]).astype(np.intp)
    if any([cut.feature] == features.tolist() and cut.separation is finding.separation for cut in found):
        return
    trials = Trials(problem, proof, finding, Clock(None))
    assert proof.w is not None
    if not (np.isin(np.flatnonzero(proof.w), features).all() or trials(features).separates):
        yield f"the blamed columns are not enough for {finding.separation} separation"
    elif claimed.minimal:
        for j in features.tolist():
            if trials(features[features != j]).separates is not False:
                yield f"the blamed column {names[j]!r} is not proved to be needed"
                return
