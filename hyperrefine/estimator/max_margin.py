"""The classifier whose defaults are this library's own."""

from hyperrefine.errors import InputError
from hyperrefine.estimator.base import CertifiedClassifier, Plan
from hyperrefine.model.formulation import ClassWeight
from hyperrefine.model.result import DEFAULT_TOL


class MaxMarginClassifier(CertifiedClassifier):
    """The exact linear SVM. docs/estimators.md lists the attributes.

    Parameters
    ----------
    C : float or None
        The cost of a soft margin. None is the hard margin, and `fit` then raises `NotSeparableError` on an overlap.
    loss : "hinge" or "squared_hinge"
        The loss of a soft margin.
    class_weight : "balanced", a mapping from label to weight, or None
        Multiplies C for the rows of each class.
    fit_intercept : bool
        Whether each hyperplane has an intercept, which is never penalised.
    one_vs_rest : bool
        For more than two classes, solve each against the rest. The default is every pair, with votes.
    joint : bool
        Solve all the classes as one problem, with a row of `coef_` for each.
    tol : float
        The relative duality gap to prove.
    warm_start : bool
        Start from the last fit.
    n_jobs : int or None
        The most threads to use. The default is what the process allows BLAS.
    """

    def __init__(
        self,
        C: float | None = None,
        *,
        loss: str = "hinge",
        class_weight: ClassWeight = None,
        fit_intercept: bool = True,
        one_vs_rest: bool = False,
        joint: bool = False,
        tol: float = DEFAULT_TOL,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.loss = loss
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.one_vs_rest = one_vs_rest
        self.joint = joint
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _plan(self) -> Plan:
        if self.joint and self.one_vs_rest:
            raise InputError("joint and one_vs_rest are two ways to solve several classes; choose one")
        earlier = getattr(self, "model_", None) if self.warm_start else None
        return Plan(self.tol, self.one_vs_rest, earlier)
