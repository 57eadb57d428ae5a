"""Fitted classifiers as scikit-learn's own, for tools that know only those."""

import copy
import math
from typing import Any

import numpy as np
from sklearn import svm

from hyperrefine.numerics.arithmetic import as_dense

# What every fitted scikit-learn classifier knows of its data. It has the names only if it was given a frame.
DATA_ATTRIBUTES = ("classes_", "n_features_in_", "feature_names_in_")


def as_linear_svc(fitted: Any) -> Any:
    """For a classifier of two classes, or one whose `coef_` has a row for each class."""
    return _with_data(_linear_svc(fitted, slice(None)), fitted)


def as_one_vs_one(fitted: Any) -> Any:
    """For a classifier whose `coef_` has a row for each pair. scikit-learn has the same order, signs and votes."""
    from sklearn.multiclass import OneVsOneClassifier

    model = OneVsOneClassifier(_unfitted(fitted))
    model.estimators_ = [_linear_svc(fitted, slice(row, row + 1)) for row in range(fitted.coef_.shape[0])]
    for pair in model.estimators_:
        pair.classes_, pair.n_features_in_ = np.arange(2), fitted.n_features_in_
    model.pairwise_indices_ = None
    return _with_data(model, fitted)


def _unfitted(fitted: Any) -> Any:
    model = svm.LinearSVC()
    shared = {name: value for name, value in fitted.get_params().items() if name in vars(model)}
    return model.set_params(**copy.deepcopy(shared) | {"C": fitted.C or math.inf})


def _linear_svc(fitted: Any, hyperplanes: slice) -> Any:
    model = _unfitted(fitted)
    model.coef_, model.n_iter_ = np.array(as_dense(fitted.coef_[hyperplanes])), fitted.n_iter_
    model.intercept_ = fitted.intercept_[hyperplanes].copy() if np.ndim(fitted.intercept_) else fitted.intercept_
    return model


def _with_data(model: Any, fitted: Any) -> Any:
    vars(model).update({name: copy.copy(getattr(fitted, name)) for name in DATA_ATTRIBUTES if hasattr(fitted, name)})
    return model
