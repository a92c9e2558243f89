"""The Sample Minimax Predictor for one column of symbols."""

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from ..._base.state import atomic
from ..._dask.pairing import in_memory
from ..._typing import Array
from ..._validation.weights import check_weights
from .density import Density


class SampleMinimaxCategorical(Density):
    """The Sample Minimax Predictor for a distribution on ``K`` symbols.

    It gives a symbol the probability ``(count + 1) / (n + K)``, which is Laplace's
    rule. Read more in :ref:`other_predictors`.

    Parameters
    ----------
    categories : array-like, default=None
        Every symbol that can occur. By default, those seen in ``fit``, sorted. Any
        other symbol is refused.

    Attributes
    ----------
    categories_ : ndarray of shape (K,)
        The symbols.
    probabilities_ : ndarray of shape (K,)
        Their probabilities.
    n_features_in_ : int
        Always 1.
    feature_names_in_ : ndarray of shape (1,)
        The column's name, if ``X`` was a data frame.

    Examples
    --------
    >>> from sklearn_imbalance_logit import SampleMinimaxCategorical
    >>> model = SampleMinimaxCategorical(categories=["ok", "late", "lost"])
    >>> model.fit(["ok"] * 6 + ["late"]).probabilities_
    array([0.7, 0.2, 0.1])
    """

    _schema = "categorical"
    _private = ("_bound_",)

    def __init__(self, *, categories: Any = None) -> None:
        self.categories = categories

    @atomic
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Count the symbols.

        Parameters
        ----------
        X : array-like of shape (n_rows,) or (n_rows, 1)
            The symbols: strings, numbers or booleans.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_rows,), default=None
            How many times each row counts.

        Returns
        -------
        self
            The fitted model.
        """
        X, sample_weight = in_memory(X, sample_weight=sample_weight)
        symbols = self._read(X, reset=True)
        weight = check_weights(sample_weight, len(symbols))
        if weight is not None:
            symbols, weight = symbols[weight > 0], weight[weight > 0]
        if self.categories is None:
            self.categories_ = np.array(_sorted_symbols(symbols, "X"))
        else:
            given = _column(self.categories, "categories")
            if len(_sorted_symbols(given, "categories")) < len(given):
                raise ValueError("categories must not repeat a symbol.")
            self.categories_ = np.array(given.tolist())
        counts = np.bincount(self._encode(symbols), weight, len(self.categories_))
        total = counts.sum() + len(counts)
        self.probabilities_ = (counts + 1) / total
        self._bound_ = float(np.log(total / (counts.sum() + 1)))
        return self

    def _read(self, X: Any, *, reset: bool) -> Array:
        symbols = _column(X, "X")
        table = X if hasattr(X, "columns") else symbols[:, None]
        validate_data(self, table, reset=reset, skip_check_array=True)
        return symbols

    def _encode(self, symbols: Array) -> Array:
        positions = {s: i for i, s in enumerate(self.categories_.tolist())}
        try:
            return np.fromiter(map(positions.__getitem__, symbols.tolist()), np.intp)
        except KeyError as error:
            raise ValueError(
                f"X holds the symbol {error.args[0]!r}, which is not a known category. "
                "List every possible symbol in categories."
            ) from None

    def score_samples(self, X: Any) -> Array:
        """Return the log-probability of each symbol.

        Parameters
        ----------
        X : array-like of shape (n_rows,) or (n_rows, 1)
            The symbols.

        Returns
        -------
        ndarray of shape (n_rows,)
            In nats.
        """
        check_is_fitted(self)
        return np.log(self.probabilities_)[self._encode(self._read(X, reset=False))]

    def _draw(self, n_samples: int, random: np.random.RandomState) -> Array:
        return random.choice(self.categories_, (n_samples, 1), p=self.probabilities_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.one_d_array = tags.input_tags.string = True
        tags.input_tags.categorical = True
        tags.input_tags.two_d_array = False
        return tags


def _column(values: Any, name: str) -> Array:
    # As objects, a list's numbers are not turned into the strings beside them.
    column = np.asarray(values, dtype=None if hasattr(values, "shape") else object)
    if column.shape[1:] not in ((), (1,)) or not column.ndim or not column.size:
        raise ValueError(
            f"{name} must be one column of at least one symbol. "
            f"Got shape {column.shape}."
        )
    return column.ravel()


def _sorted_symbols(symbols: Array, name: str) -> list[Any]:
    problem = f"{name} holds missing values, or symbols that cannot be compared."
    try:
        distinct = sorted(set(symbols.tolist()))
        if all(symbol is not None and symbol == symbol for symbol in distinct):
            return distinct
    except TypeError as error:
        raise ValueError(problem) from error
    raise ValueError(problem)
