"""What the two density estimators share."""

from abc import ABCMeta, abstractmethod
from typing import Any

import numpy as np
from sklearn.base import DensityMixin
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted

from ..._base.state import SavedEstimator
from ..._typing import Array
from ..._validation.parameters import check_count


class Density(DensityMixin, SavedEstimator, metaclass=ABCMeta):
    """A distribution whose risk bound depends on the amount of data alone."""

    _bound_: float

    def _export(self) -> dict[str, Any]:
        return {"risk_bound": self._bound_}

    def _restore(self, saved: dict[str, Any]) -> None:
        self._bound_ = saved["risk_bound"]

    @abstractmethod
    def score_samples(self, X: Any) -> Array:
        """Return the log-density of each row."""

    @abstractmethod
    def _draw(self, n_samples: int, random: np.random.RandomState) -> Array:
        """Return random rows."""

    def score(self, X: Any, y: Any = None) -> float:
        """Return the mean log-density of the rows.

        Parameters
        ----------
        X : array-like
            The rows to score, laid out as in ``fit``.
        y : None
            Ignored.

        Returns
        -------
        float
            In nats per row; higher is better.
        """
        return float(self.score_samples(X).mean())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw rows from the predictive distribution.

        Parameters
        ----------
        n_samples : int, default=1
            How many to draw.
        random_state : int or RandomState, default=None
            Pass an integer for repeatable draws.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            The rows.
        """
        check_is_fitted(self)
        check_count("n_samples", n_samples)
        return self._draw(n_samples, check_random_state(random_state))

    def excess_risk_bound(self, X: Any = None) -> float:
        """Return the bound on the expected excess log loss over the best model.

        Parameters
        ----------
        X : None
            Ignored, since this bound is the same for every distribution of the rows.

        Returns
        -------
        float
            In nats per row.
        """
        check_is_fitted(self)
        return self._bound_
