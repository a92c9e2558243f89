"""Coverage with groups, and of effects on the scale of probabilities."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtr

from sklearn_imbalance_logit import OwenLimitLogisticRegression

from ..report import quietly
from .tally import holds

_TRUTH = np.array([0.5, 0.4, 0.3])


def _intercept(scores: np.ndarray, n_events: float) -> float:
    return brentq(lambda a: expit(a + scores).sum() - n_events, -30, 30)


def clustered(
    n_groups: int, n_events: int, correlation: float, n_fits: int
) -> np.ndarray:
    """Return the coverage of a row's own column, a group's, and a group's 0/1 column.

    Group sizes are log-normal. Within a group, labels are tied by a normal copula, so
    each row's own probability is exactly the model's.
    """
    rng, found = np.random.default_rng(0), []
    while len(found) < n_fits:
        shares = rng.lognormal(sigma=0.7, size=n_groups)
        sizes = np.ceil(20 * n_events * shares / shares.sum()).astype(int)
        groups = np.repeat(np.arange(n_groups), sizes)
        treated = rng.permutation(n_groups) % 2
        X = np.column_stack(
            [
                rng.normal(size=len(groups)),
                rng.normal(size=n_groups)[groups],
                treated[groups],
            ]
        )
        noise = correlation**0.5 * rng.normal(size=n_groups)[groups]
        noise += (1 - correlation) ** 0.5 * rng.normal(size=len(groups))
        y = ndtr(noise) < expit(X @ _TRUTH - 3.3)
        if y.any():
            model = quietly(
                OwenLimitLogisticRegression(n_jobs=1).fit, X, y, None, groups
            )
            found.append(holds(model.conf_int(), _TRUTH))
    return np.mean(found, axis=0)


def effects(n_events: int, exposed: float, n_fits: int) -> np.ndarray:
    """Return the coverage of a derivative, a risk difference and a risk ratio."""
    rng, found = np.random.default_rng(0), []
    X = np.column_stack(
        [rng.normal(size=(40 * n_events, 2)), rng.random(40 * n_events) < exposed]
    )
    sets = [np.column_stack([X[:, :2], np.full(len(X), value)]) for value in (1, 0)]
    intercept = _intercept(X @ _TRUTH, n_events)
    chances, on, off = (expit(intercept + rows @ _TRUTH) for rows in (X, *sets))
    truth = [
        _TRUTH[0] * np.mean(chances * (1 - chances)),
        np.mean(on - off),
        on.mean() / off.mean(),
    ]
    for _ in range(n_fits):
        model = OwenLimitLogisticRegression(n_jobs=1)
        quietly(model.fit, X, rng.random(len(X)) < chances)
        table = model.marginal_effects(X).to_pandas().iloc[[0, 2]]
        ends = np.vstack([table[["lower", "upper"]], [np.nan, np.nan]])
        if table["status"].eq("ok").all():
            ends[2] = model.compare(*sets, "ratio").to_pandas()[["lower", "upper"]]
        found.append(holds(ends, truth))
    return np.nanmean(found, axis=0)
