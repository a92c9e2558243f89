"""What each library's unpenalised fit does with awkward data."""

import warnings
from collections.abc import Callable, Iterator
from importlib.metadata import version

import numpy as np
import statsmodels.api as sm
from firthmodels import FirthLogisticRegression
from glum import GeneralizedLinearRegressor

from sklearn_imbalance_logit import OwenLimitLogisticRegression

from . import data
from .peers import logistic_regression
from .report import print_table

Fit = Callable[[np.ndarray, np.ndarray], np.ndarray]
_NOTICEABLE = 0.01


def _classifier(model: Callable) -> Fit:
    return lambda X, y: model().fit(X, y).predict_proba(X)[:, 1]


def _statsmodels(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return sm.Logit(y, sm.add_constant(X, has_constant="add")).fit(disp=0).predict()


def _glum(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    return GeneralizedLinearRegressor(family="binomial", alpha=0).fit(X, y).predict(X)


FITS: dict[str, Fit] = {
    "sklearn-imbalance-logit": _classifier(OwenLimitLogisticRegression),
    "scikit-learn": _classifier(
        lambda: logistic_regression(np.inf, solver="newton-cholesky", tol=1e-8)
    ),
    "statsmodels": _statsmodels,
    "glum": _glum,
    "firthmodels": _classifier(FirthLogisticRegression),
}


def variants(X: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the same information in other forms. The last two columns are levels."""
    first = np.arange(X.shape[1]) == 0
    yield "a column × 1e-8", X * np.where(first, 1e-8, 1)
    yield "a column × 1e12", X * np.where(first, 1e12, 1)
    yield "epoch seconds", np.where(first, 1.7e9 + 86_400 * X, X)
    yield "a year in float32", (X + 2015 * first).astype(np.float32)
    yield "a constant column", np.column_stack([X, np.full(len(X), 3)])
    yield "a repeated column", np.column_stack([X, X[:, 0]])
    yield "a full one-hot", np.column_stack([X, 1 - X[:, -2:].sum(axis=1)])


def outcome(fit: Fit, clean: np.ndarray, X: np.ndarray, y: np.ndarray) -> str:
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            chances = fit(X, y)
        except Exception:
            return "raises"
    if np.allclose(chances, clean, rtol=_NOTICEABLE, atol=0):
        return "same, warns" if caught else "same"
    return "differs, warns" if caught else "differs"


def main() -> None:
    X, y = data.dense(20_000, 3, 0.01)
    X = np.column_stack([X, np.arange(len(y))[:, None] % 3 == [0, 1]])
    clean = {name: fit(X, y) for name, fit in FITS.items()}
    rows = [
        [name, *(outcome(FITS[each], clean[each], changed, y) for each in FITS)]
        for name, changed in variants(X)
    ]
    rows.append(["(version)", *map(version, FITS)])
    title = "Each library's probabilities against its own on the plain columns, to 1%"
    print_table(title, ["input", "Owen", *list(FITS)[1:]], rows)


if __name__ == "__main__":
    main()
