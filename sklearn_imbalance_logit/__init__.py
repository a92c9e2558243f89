"""Logistic regression for rare events, as scikit-learn estimators."""

from . import datasets, exceptions, plot, theory
from ._inference.hypotheses import WaldTest
from ._inference.summary import Summary
from ._minimax.densities.categorical import SampleMinimaxCategorical
from ._minimax.densities.gaussian import SampleMinimaxGaussian
from ._minimax.logistic.classifier import SampleMinimaxClassifier
from ._minimax.meta import SampleMinimaxMetaClassifier
from ._minimax.regression.regressor import SampleMinimaxRegressor
from ._owen.estimator import OwenLimitLogisticRegression

__all__ = [
    "OwenLimitLogisticRegression",
    "SampleMinimaxCategorical",
    "SampleMinimaxClassifier",
    "SampleMinimaxGaussian",
    "SampleMinimaxMetaClassifier",
    "SampleMinimaxRegressor",
    "Summary",
    "WaldTest",
    "datasets",
    "exceptions",
    "plot",
    "theory",
]
__version__ = "0.2.0"
