"""Logistic regression for rare events, as scikit-learn estimators."""

__version__ = "0.1.0"
