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

ACCURACY = 1e-4
# A peer that has taken this many times the best accurate one cannot be the fastest.
_HOPELESS = 2


@dataclass(frozen=True)
class Timing:
    name: str
    tol: float | None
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
    solver: str, X: Any, y: np.ndarray, tol: float | None, C: float = np.inf
) -> np.ndarray:
    settings = {} if tol is None else {"tol": tol, "max_iter": 2000}
    model = logistic_regression(C=C, solver=solver, **settings).fit(X, y)
    return np.append(model.intercept_, model.coef_)


def glum(X: Any, y: np.ndarray, tol: float | None) -> np.ndarray:
    model = GeneralizedLinearRegressor(family="binomial", alpha=0, gradient_tol=tol)
    model.fit(sparse.csc_matrix(X) if sparse.issparse(X) else X, y)
    return np.append(model.intercept_, model.coef_)


def statsmodels(X: Any, y: np.ndarray, tol: float | None) -> np.ndarray:
    model = sm.Logit(y, sm.add_constant(X), check_rank=False)
    settings = {} if tol is None else {"tol": 1e4 * tol}
    return model.fit(disp=False, skip_hessian=True, **settings).params


def entropy_balancing(X: Any, y: np.ndarray, tol: None) -> np.ndarray:
    """Return the limit's parameters, read back from a few of the balancing weights."""
    majority = X[y == 0]
    weights, _ = empirical_calibration.calibrate(
        majority, X[y == 1], objective=empirical_calibration.Objective.ENTROPY
    )
    some = slice(None, None, max(len(majority) // (10 * X.shape[1]), 1))
    design = sm.add_constant(majority[some], has_constant="add")
    return np.linalg.lstsq(design, np.log(y.sum() * weights[some] + 1e-300))[0]


def tune(
    name: str,
    fit: Callable[[Any], np.ndarray],
    error: Callable[[np.ndarray], float],
    tolerances: list[float],
    best: float = np.inf,
) -> tuple[Timing, Timing | None]:
    """Time a peer at its default tolerance, and at the loosest accurate one if any."""

    def trial(tol: float | None) -> Timing:
        start = time.perf_counter()
        theta = fit(tol)
        spent = time.perf_counter() - start
        wrong = error(theta)
        if spent < 2 and (tol is None or wrong <= ACCURACY):
            spent = min(spent, seconds(partial(fit, tol)))
        return Timing(name, tol, spent, wrong)

    default = trial(None)
    for tol in tolerances:
        timing = trial(tol)
        if timing.error <= ACCURACY:
            return default, timing
        if timing.seconds > _HOPELESS * best:
            break
    return default, default if default.error <= ACCURACY else None


def race(
    X: Any, y: np.ndarray, judged: Any = slice(None), C: float = np.inf
) -> list[tuple[Timing, Timing | None]]:
    """Time the peers, judging the slopes in ``judged``. With ``C``, scikit-learn's."""

    def error(limit: bool, theta: np.ndarray) -> float:
        try:
            return slope_errors(X, y, theta, limit, 1 / C)[judged].max()
        except np.linalg.LinAlgError:
            return np.inf

    fits: dict[str, Callable[..., np.ndarray]] = {
        solver: partial(scikit_learn, solver, C=C)
        for solver in ("newton-cholesky", "lbfgs")
    }
    if np.isinf(C):
        fits["glum"] = glum
        if not sparse.issparse(X):
            fits |= {
                "statsmodels": statsmodels,
                "empirical_calibration": entropy_balancing,
            }
    results, best = [], np.inf
    for name, fit in fits.items():
        limit = fit is entropy_balancing
        tolerances = [] if limit else [10.0**-power for power in range(4, 13)]
        judge = partial(error, limit)
        results.append(tune(name, partial(fit, X, y), judge, tolerances, best))
        best = min(best, getattr(results[-1][1], "seconds", np.inf))
    return results


def fastest(results: list[tuple[Timing, Timing | None]]) -> Timing:
    return min((tuned for _, tuned in results if tuned), key=lambda t: t.seconds)
