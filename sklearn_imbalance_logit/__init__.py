"""Logistic regression for rare events, as scikit-learn estimators."""

import copyreg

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
    "blank_instance",
    "datasets",
    "exceptions",
    "plot",
    "theory",
]
__version__ = "0.3.0"

_CLASSES = {name: each for name, each in globals().items() if isinstance(each, type)}


def blank_instance(name: str) -> object:
    """Return an instance of a public class, for a pickle to fill with its state.

    Pickles call this, so that they name no private module.

    Parameters
    ----------
    name : str
        The class's name.

    Returns
    -------
    object
        An instance on which ``__init__`` has not run.
    """
    return object.__new__(_CLASSES[name])


def _by_public_name(instance: object) -> tuple:
    return blank_instance, (type(instance).__name__,), instance.__getstate__()


for _class in _CLASSES.values():
    copyreg.pickle(_class, _by_public_name)
