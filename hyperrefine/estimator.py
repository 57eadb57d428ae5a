"""A scikit-learn classifier over `pairs`."""

import warnings
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from hyperrefine.api.classes import pairs
from hyperrefine.api.predict import class_scores
from hyperrefine.errors import InputError
from hyperrefine.model.features import Features
from hyperrefine.model.formulation import ClassWeight
from hyperrefine.model.labels import Labels, as_labels, plain_label
from hyperrefine.model.problem import as_weights
from hyperrefine.model.result import DEFAULT_TOL, Pairs, Result, Status
from hyperrefine.numerics.arithmetic import Floats
from hyperrefine.numerics.threads import limited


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
        n_jobs: int | None = None,
    ) -> None:
        self.C = C
        self.class_weight = class_weight
        self.fit_intercept = fit_intercept
        self.one_vs_rest = one_vs_rest
        self.tol = tol
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def fit(self, X: Features, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        earlier = getattr(self, "model_", None) if self.warm_start else None
        X, targets = validate_data(self, X, y, accept_sparse="csr", ensure_all_finite=False)
        check_classification_targets(targets)
        weights = None if sample_weight is None else as_weights(sample_weight, len(targets))
        classes = np.unique(targets if weights is None else targets[weights > 0])
        if len(classes) < 2:
            found = f"there is only one class, {classes[0]}" if len(classes) else "every sample weight is zero"
            raise InputError(f"it takes two or more classes, but {found}")
        model = pairs(
            X,
            targets,
            init=earlier if earlier is not None and earlier.data["shape"][1] == X.shape[1] else None,
            classes=list(map(plain_label, as_labels(classes))),
            one_vs_rest=self.one_vs_rest and len(classes) > 2,
            C=self.C,
            class_weight=self._class_weight(targets, weights),
            sample_weight=weights,
            intercept=self.fit_intercept,
            tol=self.tol,
            callback=lambda result, *_: result.w is None,
            n_jobs=self.n_jobs,
        )
        if overlaps := [result for result in model.pairs if result.w is None]:
            raise NotSeparableError(overlaps[0])
        for result in model.pairs:
            if result.status is not Status.OPTIMAL:
                warnings.warn(f"the solve left a gap of {result.gap:.1e}; scale the features", ConvergenceWarning, 2)
        if hasattr(self, "feature_names_in_"):
            record = {**model.data, "feature_names": self.feature_names_in_.tolist()}
            model = replace(model, data=record, pairs=tuple(replace(result, data=record) for result in model.pairs))
        self.classes_, self.model_ = classes, model
        self._describe(model, targets)
        return self

    def decision_function(self, X: Features) -> Floats:
        """w·x + b for two classes. For more, a column for each class, the greatest being the prediction."""
        check_is_fitted(self)
        with limited(self.n_jobs):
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

    def _class_weight(self, y: NDArray[Any], weights: Floats | None) -> ClassWeight:
        """As in SVC, `balanced` is over all the classes at once."""
        if not isinstance(self.class_weight, str) or self.class_weight != "balanced":
            return self.class_weight
        classes, codes = np.unique(as_labels(y), return_inverse=True)
        totals = np.bincount(codes, weights)
        share = totals.sum() / np.count_nonzero(totals)
        return {plain_label(label): share / total for label, total in zip(classes, totals, strict=True) if total}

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
