"""Other libraries' fits, each at the loosest tolerance that makes it accurate."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import empirical_calibration
import numpy as np
import statsmodels.api as sm
from glum import GeneralizedLinearRegressor
from scipy import sparse
from scipy.special import expit

from ..peers import logistic_regression
from ..report import seconds

# The largest error in any slope.
ACCURACY = 1e-4
_TOLERANCES = [10.0**-power for power in range(4, 13)]
# A peer that has taken this many times the best accurate one cannot be the fastest.
_HOPELESS = 2
# On more values than this, the two slowest peers would take most of the run.
_MOST_VALUES_FOR_ALL = 9_000_000

Fitter = Callable[[float], np.ndarray]


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: float
    error: float


def slope_errors(
    X: Any, y: np.ndarray, theta: np.ndarray, limit: bool, penalty: Any = 0.0
) -> np.ndarray:
    """Return each slope's distance from its optimum, as one exact Newton step."""
    A = sparse.hstack if sparse.issparse(X) else np.hstack
    A = A([np.ones((len(y), 1)), X])
    mean = np.exp(A @ theta) * (1 - y) if limit else expit(A @ theta)
    weighted = A * (mean if limit else mean * (1 - mean))[:, None]
    hessian = A.T @ weighted
    hessian = hessian.toarray() if sparse.issparse(X) else hessian
    penalty = np.append(0, penalty * np.ones(X.shape[1]))
    gradient = (mean - y) @ A + penalty * theta
    return np.abs(np.linalg.solve(hessian + np.diag(penalty), gradient))[1:]


def scikit_learn(
    solver: str, X: Any, y: np.ndarray, tol: float, C: float = np.inf
) -> np.ndarray:
    model = logistic_regression(C=C, solver=solver, tol=tol, max_iter=5000).fit(X, y)
    return np.append(model.intercept_, model.coef_)


def glum(X: np.ndarray, y: np.ndarray, tol: float) -> np.ndarray:
    model = GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=tol)
    model.fit(X, y)
    return np.append(model.intercept_, model.coef_)


def statsmodels(X: np.ndarray, y: np.ndarray, tol: float) -> np.ndarray:
    model = sm.Logit(y, sm.add_constant(X), check_rank=False)
    return model.fit(disp=False, skip_hessian=True, tol=1e4 * tol).params


def entropy_balancing(X: np.ndarray, y: np.ndarray, tol: float) -> np.ndarray:
    """Return the limit's parameters, read back from a few of the balancing weights."""
    majority = X[y == 0]
    weights, _ = empirical_calibration.calibrate(
        majority, X[y == 1], objective=empirical_calibration.Objective.ENTROPY
    )
    some = slice(None, None, max(len(majority) // (10 * X.shape[1]), 1))
    design = sm.add_constant(majority[some], has_constant="add")
    return np.linalg.lstsq(design, np.log(y.sum() * weights[some] + 1e-300))[0]


def loosest_accurate(
    name: str,
    fit: Fitter,
    error: Callable[[np.ndarray], float],
    budget: float,
    best: float = np.inf,
) -> Timing:
    """Time a peer at the loosest accurate tolerance, or else at the last one tried."""
    for tol in _TOLERANCES:
        start = time.perf_counter()
        theta = fit(tol)
        spent, wrong = time.perf_counter() - start, error(theta)
        if wrong <= ACCURACY or spent > _HOPELESS * best:
            break
    if spent < min(2.0, _HOPELESS * best):
        spent = min(spent, seconds(partial(fit, tol), budget))
    return Timing(name, spent, wrong)


def newton_cholesky(X: np.ndarray, y: np.ndarray, budget: float) -> Timing:
    """Time it at ``C=1``, where it has an optimum whatever the data."""
    fit = partial(scikit_learn, "newton-cholesky", X, y, C=1.0)

    def error(theta: np.ndarray) -> float:
        return slope_errors(X, y, theta, False, 1.0).max()

    return loosest_accurate("newton-cholesky", fit, error, budget)


def lbfgs(X: Any, y: np.ndarray, budget: float) -> tuple[Timing, np.ndarray]:
    """Time it at ``C=1`` on data too wide for a Hessian. Return the slopes too."""
    used = np.unique(X.indices)
    slopes = np.zeros(X.shape[1])
    slopes[used] = scikit_learn("newton-cg", X[:, used], y, 1e-12, C=1.0)[1:]
    fit = partial(scikit_learn, "lbfgs", X, y, C=1.0)

    def error(theta: np.ndarray) -> float:
        return np.abs(theta[1:] - slopes).max()

    return loosest_accurate("lbfgs", fit, error, budget), slopes


def fastest(X: np.ndarray, y: np.ndarray, budget: float) -> Timing:
    """Return the fastest accurate fit without a penalty."""

    def error(limit: bool, theta: np.ndarray) -> float:
        return slope_errors(X, y, theta, limit).max()

    # The one that is sure to converge goes first, and sets a limit for the rest.
    fits: dict[str, Callable[..., np.ndarray]] = {
        "newton-cholesky": partial(scikit_learn, "newton-cholesky"),
        "lbfgs": partial(scikit_learn, "lbfgs"),
        "glum": glum,
    }
    if X.size <= _MOST_VALUES_FOR_ALL:
        fits |= {"statsmodels": statsmodels, "empirical_calibration": entropy_balancing}
    best = Timing("none", np.inf, np.inf)
    for name, fit in fits.items():
        judge = partial(error, fit is entropy_balancing)
        timing = loosest_accurate(name, partial(fit, X, y), judge, budget, best.seconds)
        if timing.error <= ACCURACY and timing.seconds < best.seconds:
            best = timing
    return best
