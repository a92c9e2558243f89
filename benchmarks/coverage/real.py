"""Real design matrices, resampled, with labels from the fitted model or their own."""

import re
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import statsmodels.api as sm

from sklearn_imbalance_logit import OwenLimitLogisticRegression

from ..collection import real_sets
from ..data import Data
from ..report import quietly
from .tally import Tally, holds

EVENTS = (15, 50, 500)
_MOST_COLUMNS = 29
# Larger samples get fewer fits, down to a quarter as many.
_FULL_EFFORT_ROWS = 10_000


def is_narrow(X: np.ndarray) -> bool:
    """Count the columns without those that a full one-hot makes redundant."""
    return np.linalg.matrix_rank(X - X.mean(axis=0)) <= _MOST_COLUMNS


def installed() -> dict[str, Data]:
    """Return each source's narrow set of most events, unless that is separated."""
    sources: dict[str, tuple[str, Data]] = {}
    for name, X, y in sorted(real_sets(), key=lambda each: each[2].sum()):
        if is_narrow(X):
            sources[re.split(r"[-_\d]", name)[0]] = name, (X, y)
    fit = OwenLimitLogisticRegression(regime="finite", intervals=False).fit
    return {
        name: data
        for name, data in sorted(sources.values(), key=lambda each: each[0].lower())
        if quietly(fit, *data).log_likelihood_ < 0
    }


def population(X: np.ndarray, y: np.ndarray) -> tuple[Data, np.ndarray]:
    """Drop what has no finite slope in the whole set, and return its ordinary fit."""
    while True:
        model = quietly(OwenLimitLogisticRegression(regime="finite").fit, X, y)
        status = model.summary().columns["status"][1:]
        if (status == "ok").all():
            return (X, y), np.append(model.intercept_, model.coef_)
        ends = model.predict_proba_interval(X)
        rows = (status != "diverging").all() | ((ends[:, 0] > 0) & (ends[:, 1] < 1))
        X, y = X[rows][:, status != "aliased"], y[rows]


def _samples(
    data: Data, truth: np.ndarray, n_events: int, modelled: bool, n_fits: int
) -> Iterator[Data]:
    (X, y), rng = data, np.random.default_rng(0)
    size = round(n_events / y.mean())
    for _ in range(
        max(n_fits * _FULL_EFFORT_ROWS // max(size, _FULL_EFFORT_ROWS), n_fits // 4)
    ):
        index = rng.integers(len(y), size=size)
        labels = y[index]
        if modelled:
            labels = 1 * (rng.logistic(size=size) < truth[0] + X[index] @ truth[1:])
        yield X[index], labels


def _hc0(X: np.ndarray, y: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """Return statsmodels' intervals, without the redundant columns. NaN if it fails."""
    ends, X = np.full((len(kept), 2), np.nan), X[:, kept]
    scale = np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    design = sm.add_constant((X - X.mean(axis=0)) / scale, has_constant="add")
    with suppress(np.linalg.LinAlgError):
        fit = sm.Logit(y, design, check_rank=False).fit(disp=False, cov_type="HC0")
        ends[kept] = fit.conf_int()[1:] / scale[:, None]
    return ends


def measure(
    data: Data, truth: np.ndarray, n_events: int, modelled: bool, n_fits: int
) -> Tally:
    """Fit samples at the defaults. Probabilities are of ten rows of each class."""
    (X, y), tally, rng = data, Tally(), np.random.default_rng(1)
    for rows, labels in _samples(data, truth, n_events, modelled, n_fits):
        model = quietly(OwenLimitLogisticRegression(n_jobs=1).fit, rows, labels)
        queries = X[
            np.append(*(rng.choice(np.flatnonzero(y == k), 10) for k in (0, 1)))
        ]
        tally.add(model, truth, queries)
        if not modelled:
            kept = ~np.isnan(tally.slopes[-1])
            tally.rival.append(holds(quietly(_hc0, rows, labels, kept), truth[1:]))
    return tally
