"""Logistic regression for rare events, as scikit-learn estimators."""

from ._minimax.classifier import SampleMinimaxClassifier
from ._owen.estimator import OwenLimitLogisticRegression
from ._owen.summary import Summary

__version__ = "0.1.0"
