"""Classifiers for scikit-learn. docs/estimators.md is their manual."""

from hyperrefine.estimator.base import NotSeparableError
from hyperrefine.estimator.linear_svc import LinearSVC
from hyperrefine.estimator.max_margin import MaxMarginClassifier

__all__ = ["LinearSVC", "MaxMarginClassifier", "NotSeparableError"]
