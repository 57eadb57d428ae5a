"""What the classifiers share. Each of them only turns its parameters into a plan."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hyperrefine.api.classes import pairs
from hyperrefine.api.solve import refine
from hyperrefine.api.votes import Summary, greatest, in_blocks, votes
from hyperrefine.errors import InputError
from hyperrefine.estimator.class_weights import class_weights
from hyperrefine.estimator.export import as_linear_svc, as_one_vs_one
from hyperrefine.estimator.multipliers import signed_multipliers
from hyperrefine.model.features import Features, as_rows
from hyperrefine.model.formulation import ClassWeight
from hyperrefine.model.labels import Label, as_labels, listing, plain_label
from hyperrefine.model.problem import as_weights
from hyperrefine.model.result import DEFAULT_TOL, Pairs, Result, Status
from hyperrefine.numerics.arithmetic import Floats, as_dense
from hyperrefine.numerics.threads import limited

Model = Pairs | Result  # the latter is joint

# With at most this many entries, going on from a rough optimum to the exact one takes only a millisecond or two.
SMALL_ENTRIES = 2**12


class Plan(NamedTuple):
    """How a classifier wants to be solved."""

    tol: float
    one_vs_rest: bool
    init: Model | None = None
    finishes_small: bool = False  # a small dataset is solved exactly, whatever the tolerance


class NotSeparableError(InputError):
    """A hard-margin fit met classes that overlap. `result` is the proof, and `witness` its rows and multipliers."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result, self.witness = result, result.support

    def __str__(self) -> str:
        sides = ("the rest" if label is None else repr(label) for label in self.result.labels or ())
        which = " and ".join(sides) or listing(list(map(repr, self.result.classes or ())))
        finding = "overlap" if self.result.status is Status.NOT_SEPARABLE else "are too close for float64 to separate"
        return f"the classes {which} {finding}, so there is no hard margin; set C for a soft one"


class CertifiedClassifier(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A linear classifier that keeps the proof of its optimum in `model_`."""

    C: float | None
    loss: str
    class_weight: ClassWeight
    fit_intercept: bool
    joint: bool
    n_jobs: int | None

    @abstractmethod
    def _plan(self) -> Plan:
        """Check the classifier's own parameters, and say what they ask for."""

    def fit(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Solve for the rows X of shape (n, d), dense or sparse, and their n labels y.

        `sample_weight` multiplies the cost of each row, or of all if it is one number. A row of weight zero is left
        out.
        """
        plan = self._plan()
        X, targets = validate_data(self, X, y, accept_sparse="csr", ensure_all_finite=False)
        check_classification_targets(targets)
        if isinstance(sample_weight, Real):
            sample_weight = np.full(len(targets), sample_weight)
        weights = None if sample_weight is None else as_weights(sample_weight, len(targets))
        classes = np.unique(targets if weights is None else targets[weights > 0])
        if len(classes) < 2:
            found = f"there is only one class, {classes[0]}" if len(classes) else "every sample weight is zero"
            raise InputError(f"it takes two or more classes, but {found}")
        labels = as_labels(targets)
        model = self._solve(X, labels, weights, list(map(plain_label, as_labels(classes))), plan)
        if overlaps := [result for result in _results(model) if result.w is None]:
            raise NotSeparableError(overlaps[0])
        if (gap := max((result.gap or 1.0 for result in _results(model) if not result), default=0.0)) > plan.tol:
            warnings.warn(f"the solve left a gap of {gap:.1e}; scale the features", ConvergenceWarning, 2)
        if hasattr(self, "feature_names_in_"):
            model = replace(model, data={**model.data, "feature_names": self.feature_names_in_.tolist()})
            if isinstance(model, Pairs):
                model = replace(model, pairs=tuple(replace(result, data=model.data) for result in model.pairs))
        self.classes_, self.model_ = classes, model
        self._describe(model, labels)
        return self

    def decision_function(self, X: Features) -> Floats:
        """For two classes, w·x + b for each row of X. For more, a column for each class, the greatest winning."""
        check_is_fitted(self)
        scores = self._scores(X, self._voting)
        return scores[:, 0] if len(self.classes_) == 2 else scores

    def predict(self, X: Features) -> NDArray[Any]:
        """The class of each row of X."""
        check_is_fitted(self)
        if len(self.classes_) == 2:
            return self.classes_[(self.decision_function(X) > 0).astype(np.intp)]
        return self.classes_[self._scores(X, partial(greatest, self._voting))]

    def to_sklearn(self) -> Any:
        """A fitted model that predicts the same and needs only scikit-learn. It holds no proof.

        It is a `sklearn.svm.LinearSVC`, or for pairs of three or more classes a `OneVsOneClassifier` of them.
        """
        check_is_fitted(self)
        return as_one_vs_one(self) if self._voting else as_linear_svc(self)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    @property
    def _voting(self) -> Summary | None:
        """How scores become a column for each class, where the rows of `coef_` are pairs of classes."""
        model = getattr(self, "model_", None)  # there is none where the attributes were set by hand
        has_pairs = isinstance(model, Pairs) and not model.one_vs_rest and len(self.classes_) > 2
        return partial(votes, len(self.classes_)) if has_pairs else None

    def _scores(self, X: Features, then: Summary | None) -> NDArray[Any]:
        rows, W = as_rows(validate_data(self, X, accept_sparse="csr", reset=False)), as_dense(self.coef_).T
        with limited(self.n_jobs):
            return in_blocks(rows, W, np.broadcast_to(self.intercept_, W.shape[1]), then)

    def _solve(
        self, X: Features, labels: NDArray[Any], weights: Floats | None, classes: list[Label], plan: Plan
    ) -> Model:
        keywords: dict[str, Any] = {
            "classes": classes,
            "C": self.C,
            "loss": self.loss,
            "class_weight": class_weights(self.class_weight, labels, weights),
            "sample_weight": weights,
            "intercept": self.fit_intercept,
            "tol": min(plan.tol, DEFAULT_TOL) if plan.finishes_small and X.size <= SMALL_ENTRIES else plan.tol,
            "n_jobs": self.n_jobs,
        }
        init = plan.init if plan.init is not None and plan.init.data["shape"][1] == X.shape[1] else None
        if self.joint:
            start = init if isinstance(init, Result) and init.classes == tuple(classes) else None
            return refine(X, labels, joint=True, init=start, **keywords)
        return pairs(
            X,
            labels,
            one_vs_rest=plan.one_vs_rest and len(classes) > 2,
            init=init if isinstance(init, Pairs) else None,
            callback=lambda result, *_: result.w is None,
            **keywords,
        )

    def _describe(self, model: Model, labels: NDArray[Any]) -> None:
        results = _results(model)
        self.coef_ = np.vstack([result.w for result in results if result.w is not None])
        self.intercept_: Any = np.hstack([result.b for result in results])
        self.support_, self.dual_coef_ = signed_multipliers(model, labels)
        if len(self.classes_) == len(self.coef_) == 2:  # scikit-learn has one score for two classes, even joint ones
            for name in ("coef_", "intercept_", "dual_coef_"):
                setattr(self, name, np.diff(as_dense(getattr(self, name)), axis=0))
        margins = np.array([np.inf if result.margin is None else result.margin for result in results])
        self.margin_ = float(margins[0]) if len(results) == 1 else margins
        self.n_iter_ = max(result.iterations for result in results)


def _results(model: Model) -> tuple[Result, ...]:
    return model.pairs if isinstance(model, Pairs) else (model,)
