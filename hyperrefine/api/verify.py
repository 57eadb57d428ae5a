"""Judging a hyperplane from any source, and every claim that a result makes about it."""

from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from hyperrefine.api.claims import EXPECTATIONS, judge
from hyperrefine.api.classes import ClassData, for_pair
from hyperrefine.api.frames import prepared
from hyperrefine.api.parameters import with_shared_parameters
from hyperrefine.api.posing import as_problem
from hyperrefine.api.solve import check_tol
from hyperrefine.api.verify_classes import judge_pairs
from hyperrefine.api.verify_many import as_optimum, is_one_model, judge_each, posing_model, refuse_optimum
from hyperrefine.errors import InputError
from hyperrefine.formats.diagnosis_file import is_diagnosis
from hyperrefine.formats.hyperplanes import as_hyperplanes
from hyperrefine.formats.result_file import Hyperplane, as_diagnosis, as_model
from hyperrefine.margins import margin_of
from hyperrefine.margins.report import Report, Reports
from hyperrefine.model.diagnosis import Diagnosis
from hyperrefine.model.features import Features
from hyperrefine.model.formulation import ClassWeight
from hyperrefine.model.labels import Label, recognise
from hyperrefine.model.problem import Problem
from hyperrefine.model.result import DEFAULT_TOL, Pairs, Result, Status
from hyperrefine.model.stored_labels import label_values
from hyperrefine.numerics.threads import with_threads

__all__ = ["Report", "Reports", "verify"]


@with_shared_parameters
@with_threads
def verify(
    X: Features,
    y: ArrayLike | None,
    hyperplane: Hyperplane | Sequence[Hyperplane] | Pairs | Diagnosis,
    *,
    optimum: Hyperplane | None = None,
    classes: Sequence[Label] | None = None,
    C: float | None = None,
    loss: str | None = None,
    class_weight: ClassWeight = None,
    sample_weight: ArrayLike | None = None,
    missing: str | None = None,
    intercept: bool | None = None,
    standardize: bool | None = None,
    joint: bool | None = None,
    expect: str | None = None,
    tol: float = DEFAULT_TOL,
    exact: bool = False,
    n_jobs: int | None = None,
) -> Any:
    """Check a hyperplane from any source against the data, and trust none of the figures that come with it.

    Returns a `Report`, which is true if the expectation holds. Several hyperplanes give `Reports`, with one for each.
    The problem is the one that the result solves, except where the keywords say otherwise. If there are no
    multipliers to bound the optimum, the problem is solved, once for all the hyperplanes.

    Parameters
    ----------
    hyperplane : Result, Pairs, Diagnosis, mapping with "w" and "b", pair (w, b), or list of hyperplanes
        What to check. For two classes, w of shape (k, d) with b of shape (k,) is k hyperplanes.
    optimum : Result
        An earlier result for this problem. If the data confirms its proof, nothing is solved. A bare hyperplane is
        taken to be for the problem that the optimum solves.
    C : float
        Judge by the soft margin with this cost, or by the hard margin if it is infinite.
    missing : "refuse", "drop" or "mean"
        Replaces the result's rule for missing values. A frame is otherwise coded as the result records.
    joint : bool
        Take w to have a row for each class, as a softmax layer's does, and judge it by the joint margin.
    expect : "separating", "optimal", "not_separable" or "decided"
        What must hold. "decided" is either of the two before it. The default is "separating" for a result of that
        status, "decided" for a diagnosis, and otherwise "optimal".
    exact : bool
        Compute the separation and both bounds in exact arithmetic on the stored floats.
    """
    check_tol(tol)

    def posed(model: Result) -> Problem:
        named: Sequence[Label | None] | None = model.classes or model.labels
        wanted = recognise(label_values(y), named) if classes is None and y is not None else classes
        formulation = model.formulation.changed(C, class_weight, intercept, standardize, loss)
        return as_problem(X, y, wanted, sample_weight, formulation, missing=missing, model=model)

    is_diagnosed = isinstance(hyperplane, Diagnosis) or (isinstance(hyperplane, Mapping) and is_diagnosis(hyperplane))
    known = None if optimum is None else as_optimum(optimum)
    if is_diagnosed:
        refuse_optimum(known)
        from hyperrefine.api.verify_diagnosis import judge_diagnosis

        if joint:
            raise InputError("a diagnosis is for two classes, so the joint margin does not apply")
        diagnosis = as_diagnosis(hyperplane)  # type: ignore[arg-type]
        return judge_diagnosis(posed(diagnosis.origin), diagnosis, expect, exact=exact)

    def expectation(model: Result | Pairs) -> str:
        """What must hold of a model, once the keywords are known to suit it."""
        is_separator = isinstance(model, Result) and model.status is Status.SEPARATING
        if (wanted := (expect or ("separating" if is_separator else "optimal")).replace("_", "-")) not in EXPECTATIONS:
            raise InputError(f"the expectation must be one of {', '.join(EXPECTATIONS)}; got {wanted!r}")
        formulation = posing_model(model, known).formulation.changed(
            C, class_weight, intercept, standardize, loss, joint
        )
        if formulation.joint != model.formulation.joint:
            raise InputError("the joint margin needs a w with a row for each class, and such a w needs that margin")
        margin_of(formulation).check_expectation(wanted)
        return wanted

    has_b = intercept is not False and (intercept or known is None or known.formulation.intercept)
    stack = as_hyperplanes(hyperplane, intercept=has_b)
    if stack and is_one_model(stack, X if y is None else y, classes, joint, known):
        hyperplane, stack = stack.as_joint(), None
    if stack:
        return judge_each(stack.results, known, posed, expectation, tol, exact=exact)
    claimed = as_model(hyperplane, intercept=has_b)  # type: ignore[arg-type]
    expect = expectation(claimed)
    if isinstance(claimed, Pairs):
        refuse_optimum(known)
        if y is None or classes is not None:
            raise InputError("a model of several classes needs all the features and labels, so select no classes")
        data = ClassData(prepared(X, y, None, sample_weight, missing=missing, model=claimed), y)
        spelled = data.spelled(claimed.formulation.changed(C, class_weight, intercept, standardize, loss))

        def judge_one(problem: Problem, result: Result) -> Report:
            return judge(problem.posed(for_pair(spelled, problem.labels)), result, expect, tol, exact=exact)

        return judge_pairs(data, claimed, judge_one, expect)
    if known is not None:
        return judge_each([claimed], known, posed, expectation, tol, exact=exact)[0]
    return judge(posed(claimed), claimed, expect, tol, exact=exact)
