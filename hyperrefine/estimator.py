"""A scikit-learn classifier over `pairs`."""

import warnings
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hyperrefine.arithmetic import Floats
from hyperrefine.certificate import DEFAULT_TOL
from hyperrefine.errors import InputError
from hyperrefine.features import Features
from hyperrefine.formulation import ClassWeight, Formulation
from hyperrefine.labels import Labels, as_labels, plain_label
from hyperrefine.multiclass import pairs
from hyperrefine.prediction import class_scores
from hyperrefine.problem import as_weights
from hyperrefine.result import Pairs, Result, Status


class NotSeparableError(InputError):
    """A hard-margin fit met classes that overlap. `result` is the proof, and `witness` its rows and multipliers."""

    def __init__(self, result: Result) -> None:
        super().__init__(result)
        self.result, self.witness = result, result.support

    def __str__(self) -> str:
        negative, positive = ("the rest" if label is None else repr(label) for label in self.result.labels or ("", ""))
        finding = "overlap" if self.result.status is Status.NOT_SEPARABLE else "are too close for float64 to separate"
        return f"the classes {negative} and {positive} {finding}, so there is no hard margin; set C for a soft one"


class MaxMarginClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """The exact linear SVM: the hard margin, or with `C` the soft one. docs/python.md lists the attributes."""

    def __init__(
        self,
        C: float | None = None,
        *,
        class_weight: ClassWeight = None,
        fit_intercept: bool = True,
        one_vs_rest: bool = False,
        tol: float = DEFAULT_TOL,
        warm_start: bool = False,
    ) -> None:
        self.C = C
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.one_vs_rest = one_vs_rest
        self.tol = tol
        self.warm_start = warm_start

    def fit(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        earlier = getattr(self, "model_", None) if self.warm_start else None
        X, targets = validate_data(self, X, y, accept_sparse="csr", ensure_all_finite=False)
        check_classification_targets(targets)
        classes, weights = self._weighted_classes(targets, sample_weight)
        model = pairs(
            X,
            targets,
            init=earlier if earlier and earlier.data["shape"][1] == X.shape[1] else None,
            classes=list(map(plain_label, as_labels(classes))),
            one_vs_rest=self.one_vs_rest and len(classes) > 2,
            C=self.C,
            sample_weight=weights,
            intercept=self.fit_intercept,
            tol=self.tol,
            callback=lambda result, *_: result.w is None,
        )
        for result in model.pairs:
            if result.w is None:
                raise NotSeparableError(result)
            if result.status is not Status.OPTIMAL:
                warnings.warn(f"float64 left a gap of {result.gap:.1e}; scale the features", ConvergenceWarning, 2)
        self.classes_, self.model_ = classes, model
        self._describe(model, targets)
        return self

    def decision_function(self, X: Features) -> Floats:
        """w·x + b for two classes. For more, a column for each class, the greatest being the prediction."""
        check_is_fitted(self)
        scores = validate_data(self, X, accept_sparse="csr", reset=False) @ self.coef_.T + self.intercept_
        return scores[:, 0] if len(self.classes_) == 2 else class_scores(self.model_, scores)

    def predict(self, X: Features) -> NDArray[Any]:
        scores = self.decision_function(X)
        return self.classes_[(scores > 0).astype(np.intp) if scores.ndim == 1 else scores.argmax(axis=1)]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _weighted_classes(self, y: NDArray[Any], sample_weight: ArrayLike | None) -> tuple[NDArray[Any], Floats | None]:
        """The classes that have any weight, and each row's weight. As in SVC, `balanced` is over all the classes."""
        weights = None if sample_weight is None else as_weights(sample_weight, len(y))
        used = np.ones(len(y), dtype=bool) if weights is None else weights > 0
        if not used.any():
            raise InputError("every sample weight is zero")
        classes, codes = np.unique(y[used], return_inverse=True)
        if len(classes) < 2:
            raise InputError(f"it takes two or more classes, but there is only one class: {classes[0]}")
        if self.class_weight is not None:
            Formulation(self.C, self.class_weight).checked()
            weights = np.ones(len(y)) if weights is None else weights.copy()
            by_class = dict(self.class_weight) if isinstance(self.class_weight, Mapping) else self.class_weight
            weights[used] *= compute_class_weight(by_class, classes=classes, y=y[used], sample_weight=weights[used])[
                codes
            ]
        return classes, weights

    def _describe(self, model: Pairs, y: NDArray[Any]) -> None:
        results = model.pairs
        supports = [result.support for result in results if result.support]
        self.coef_ = np.array([result.w for result in results])
        self.intercept_ = np.array([result.b for result in results])
        self.support_ = np.unique(np.concatenate([support.rows for support in supports]))
        self.dual_coef_ = np.zeros((len(results), len(self.support_)))
        for row, result, (rows, multipliers) in zip(self.dual_coef_, results, supports, strict=True):
            is_positive = as_labels(y[rows]) == (result.labels or Labels(None, None)).positive
            row[self.support_.searchsorted(rows)] = np.where(is_positive, multipliers, -multipliers)
        margins = np.array([np.inf if result.margin is None else result.margin for result in results])
        self.margin_ = float(margins[0]) if len(results) == 1 else margins
        self.n_iter_ = max(result.iterations for result in results)
