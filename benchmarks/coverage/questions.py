"""Coverage with groups or sampling weights, and of effects on probabilities."""

from contextlib import suppress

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
    """Return the figures of a row's own column, a group's, and a group's 0/1 column.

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
            found.append(_record(model))
    return _figures(found, _TRUTH)


def _record(model: OwenLimitLogisticRegression) -> np.ndarray:
    table = model.summary().to_pandas()[1:]
    estimates = table["estimate"].where(table["status"] == "ok")
    return np.column_stack([table["lower"], table["upper"], estimates])


def _figures(found: list[np.ndarray], truth: np.ndarray) -> np.ndarray:
    """Return each column's coverage, and its median width over the ideal's.

    The ideal is the central 95% of the finite estimates, which no one sample shows.
    """
    table = np.array(found)
    ideal = np.diff(np.nanquantile(table[..., 2], [0.025, 0.975], axis=0), axis=0)[0]
    widths = np.median(table[..., 1] - table[..., 0], axis=0) / ideal
    return np.column_stack([holds(table[..., :2], truth).mean(axis=0), widths])


def trial(sizes: list[int], treated: int, n_fits: int) -> np.ndarray:
    """Return those figures for a treatment without effect, at sites that differ."""
    rng, found = np.random.default_rng(0), []
    site = np.repeat(np.arange(len(sizes)), sizes)
    for _ in range(n_fits):
        X = np.column_stack([site < treated, rng.normal(size=len(site))])
        scores = 0.4 * X[:, 1] - 3.3 + rng.normal(0, 0.6, len(sizes))[site]
        y = rng.logistic(size=len(site)) < scores
        model = OwenLimitLogisticRegression(n_jobs=1)
        found.append(_record(quietly(model.fit, X, y, None, site))[:1])
    return _figures(found, np.zeros(1))


def survey(scheme: str, n_events: int, n_fits: int) -> np.ndarray:
    """Return them for two columns and a 0/1 one, where rows are kept unequally."""
    rng, found = np.random.default_rng(0), []
    while len(found) < n_fits:
        X = rng.normal(size=(400 * n_events, 3))
        X[:, 2] = X[:, 2] > 0
        y = rng.logistic(size=len(X)) < X @ _TRUTH - 3.5
        chance = {
            "by arm": np.where(X[:, 2], 1, 1 / 20),
            "by label": np.where(y, 1, 1 / 20),
            "log-normal": rng.lognormal(sigma=0.8, size=len(X)),
        }[scheme]
        chance = np.minimum(chance * n_events / chance[y].sum(), 1)
        kept = rng.random(len(X)) < chance
        model = OwenLimitLogisticRegression(weight_type="sampling", n_jobs=1)
        found.append(_record(quietly(model.fit, X[kept], y[kept], 1 / chance[kept])))
    return _figures(found, _TRUTH)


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
        for row, scale in ((1, "difference"), (2, "ratio")):
            with suppress(ValueError):
                ends[row] = model.compare(*sets, scale).to_pandas()[["lower", "upper"]]
        found.append(holds(ends, truth))
    return np.nanmean(found, axis=0)
