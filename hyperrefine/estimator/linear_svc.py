"""A replacement for scikit-learn's LinearSVC that takes only a change of import."""

from typing import Any

from numpy.typing import NDArray
from sklearn import svm

from hyperrefine.errors import InputError
from hyperrefine.estimator.base import CertifiedClassifier, Model, Plan
from hyperrefine.model.formulation import ClassWeight

# scikit-learn's `tol` bounds a gradient, and ours a duality gap. This ratio makes its default of 1e-4 a gap of 1e-6.
GAP_PER_TOL = 0.01


class LinearSVC(CertifiedClassifier, svm.LinearSVC):  # type: ignore[misc]
    """scikit-learn's LinearSVC with a proven optimum and an intercept that is not penalised.

    docs/estimators.md lists the attributes, and says what the free intercept changes.

    Parameters
    ----------
    penalty : "l2"
        "l1" is another problem, and is refused.
    loss : "squared_hinge" or "hinge"
        The loss of a row inside the margin.
    tol : float
        The fit proves a relative duality gap of a hundredth of this, so 1e-6 by default.
    C : float
        The cost of the loss.
    multi_class : "ovr"
        Each class against the rest. "crammer_singer" is another problem, and is refused.
    fit_intercept : bool
        Whether each hyperplane has an intercept.
    class_weight : "balanced", a dict from label to weight, or None
        Multiplies C for the rows of each class.
    joint : bool
        Solve all the classes as one problem, that of Weston and Watkins, and not each against the rest.
    n_jobs : int or None
        The most threads to use. The default is what the process allows BLAS.
    dual, intercept_scaling, verbose, random_state, max_iter
        Accepted and not used, because none of them can change the optimum.
    """

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: str | bool = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: ClassWeight = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
        joint: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            penalty,
            loss,
            dual=dual,
            tol=tol,
            C=C,
            multi_class=multi_class,
            fit_intercept=fit_intercept,
            intercept_scaling=intercept_scaling,
            class_weight=class_weight,
            verbose=verbose,
            random_state=random_state,
            max_iter=max_iter,
        )
        self.joint = joint
        self.n_jobs = n_jobs

    def _plan(self) -> Plan:
        self._validate_params()
        if self.penalty != "l2":
            raise InputError(f"penalty={self.penalty!r} is another problem than the maximum margin; use penalty='l2'")
        if self.multi_class != "ovr":
            raise InputError(
                f"multi_class={self.multi_class!r} is another problem; use multi_class='ovr', "
                "or joint=True for the joint margin of Weston and Watkins"
            )
        return Plan(min(self.tol, 1.0) * GAP_PER_TOL, one_vs_rest=True, finishes_small=True)

    def _describe(self, model: Model, labels: NDArray[Any]) -> None:
        super()._describe(model, labels)
        if not self.fit_intercept:
            self.intercept_ = 0.0  # as scikit-learn has it
