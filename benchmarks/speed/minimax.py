"""SMP against scikit-learn's fit, and against two of its refits for every row."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import log_expit
from sklearn.linear_model import LogisticRegression

from sklearn_imbalance_logit import SampleMinimaxClassifier

from .. import data
from ..report import duration, print_table, seconds, times
from . import peers

_REAL = ("flights_delay4h", "car_claims", "shuttle_fpv_open", "mammography", "caravan")
_REFITTED_ROWS = 6


def cases(folder: Path | None) -> Iterator[tuple[str, Callable[[], data.Data]]]:
    yield "300,000 × 25", partial(data.dense, 300_000, 25, 0.004)
    yield "flights", data.flights
    for name in _REAL:
        if name in data.names_in(folder):
            yield name, partial(data.read, folder, name)
    yield "10,000 × 10", partial(data.dense, 10_000, 10, 0.01, seed=1)
    yield "100,000 × 50", partial(data.dense, 100_000, 50, 0.01, seed=1)


def hold_out(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return training rows, their labels, and 5,000 others (1,000 if data are few)."""
    order = np.random.default_rng(0).permutation(len(y))
    held, rest = np.split(order, [5000 if len(y) > 20_000 else 1000])
    rest.sort()
    return X[rest], y[rest], X[held]


def refit_twice(
    X: np.ndarray, y: np.ndarray, queries: np.ndarray, tol: float
) -> tuple[np.ndarray, float]:
    """Return SMP's log-odds by warm-started refits, and the time that a row takes."""
    model = LogisticRegression(solver="newton-cholesky", tol=1e-12).fit(X, y)
    base = model.coef_, model.intercept_
    model.set_params(warm_start=True, tol=tol)
    X, y = np.vstack([X, queries[:1]]), np.append(y, 0)
    scores, start = np.empty((len(queries), 2)), time.perf_counter()
    for i, label in np.ndindex(scores.shape):
        X[-1], y[-1] = queries[i], label
        model.coef_, model.intercept_ = (part.copy() for part in base)
        slopes = model.fit(X, y).coef_[0]
        margin = (2 * label - 1) * (queries[i] @ slopes + model.intercept_[0])
        scores[i, label] = log_expit(margin) - slopes @ slopes / (2 * len(y))
    return scores @ [-1, 1], (time.perf_counter() - start) / len(queries)


def scoring_speed(folder: Path | None) -> None:
    rows = []
    for name, make in cases(folder):
        X, y, queries = hold_out(*data.standardized(make()))
        model = SampleMinimaxClassifier().fit(X, y)
        ours = seconds(partial(model.predict_proba, queries)) / len(queries)
        some = queries[:_REFITTED_ROWS]
        exact = refit_twice(X, y, some, 1e-13)[0]
        error = np.abs(model.decision_function(some) - exact).max()
        trials = {}
        for power in range(4, 13):
            odds, spent = refit_twice(X, y, some, 10.0**-power)
            wrong = np.abs(odds - exact).max()
            trials[power] = duration(spent), f"{wrong:.0e}"
            if wrong <= peers.ACCURACY:
                break
        mine = duration(ours), f"{error:.0e}"
        rows.append([name, *mine, *trials[4], *trials[power], times(spent / ours)])
    header = ["data", "SMP", "error", "default", "error", "accurate", "error"]
    title = "SMP scoring against two warm-started newton-cholesky refits, for each row"
    print_table(title, [*header, "speed-up"], rows)


def fit_speed(folder: Path | None) -> None:
    rows = []
    for name, make in cases(folder):
        X, y = data.standardized(make())
        model = SampleMinimaxClassifier()
        ours = seconds(partial(model.fit, X, y))
        theta = np.append(model.base_intercept_, model.base_coef_)
        error = peers.slope_errors(X, y, theta, False, 1.0).max()
        best = peers.fastest(peers.race(X, y, C=1.0))
        theirs = best.name, duration(best.seconds), f"{best.error:.0e}"
        ratio = times(ours / best.seconds)
        rows.append([name, duration(ours), f"{error:.0e}", *theirs, ratio])
    header = ["data", "SMP", "error", "solver", "its time", "error", "time ratio"]
    print_table("SMP fit against one accurate scikit-learn fit", header, rows)


def parallel_speed(folder: Path | None) -> None:
    rows = []
    for name, shape, tol in (
        ("sweeps, 20,000 × 120", (20_000, 120, 0.03), 1e-4),
        ("sweeps, 100,000 × 20 at tol=1e-10", (100_000, 20, 0.003), 1e-10),
        ("expansion, 300,000 × 25", (300_000, 25, 0.004), 1e-4),
    ):
        X, y, queries = hold_out(*data.dense(*shape))
        model = SampleMinimaxClassifier(tol=tol).fit(X, y)
        queries = queries[: 1024 if "sweeps" in name else None]
        one, two = (
            seconds(partial(model.set_params(n_jobs=n).predict_proba, queries), 2)
            for n in (1, 2)
        )
        each = (duration(spent / len(queries)) for spent in (one, two))
        rows.append([name, *each, times(one / two)])
    header = ["route and data", "n_jobs=1", "n_jobs=2", "speed-up"]
    print_table("SMP scoring on two cores, for each row", header, rows)
