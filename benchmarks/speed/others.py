"""The regressor, the densities and the meta-classifier, beside their nearest peers."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import stats
from sklearn.linear_model import BayesianRidge, LogisticRegression, Ridge
from sklearn.preprocessing import OrdinalEncoder

from sklearn_imbalance_logit import (
    SampleMinimaxCategorical,
    SampleMinimaxGaussian,
    SampleMinimaxMetaClassifier,
    SampleMinimaxRegressor,
)

from .. import data
from ..report import duration, print_table, seconds, times


def _compare(ours: Callable[[], Any], theirs: Callable[[], Any]) -> list[str]:
    spent = seconds(ours, 0.5)
    return [duration(spent), times(spent / seconds(theirs, 0.5))]


def regressor_speed(folder: Path | None) -> None:
    rows, rng = [], np.random.default_rng(0)
    for shape in (200, 5), (20_000, 30), (500_000, 50), (20_000, 500), (300, 3000):
        X = rng.normal(size=shape)
        y = X[:, 0] + rng.normal(size=len(X))
        ours, peer = SampleMinimaxRegressor(), BayesianRidge().fit(X[:2000], y[:2000])
        fit = _compare(partial(ours.fit, X, y), partial(Ridge().fit, X, y))
        jobs = (partial(model.predict, X, return_std=True) for model in (ours, peer))
        rows.append([f"{shape[0]:,} × {shape[1]:,}", *fit, *_compare(*jobs)])
    header = ["data", "fit", "to Ridge", "predict with std", "to BayesianRidge"]
    print_table(
        "SampleMinimaxRegressor's time, and its ratio to a peer's", header, rows
    )


def _density_rows(n_rows: int) -> list[list[str]]:
    X, y = data.dense(n_rows, 10, 0.1)
    words = np.array(list("abcdefgh"))[np.arange(n_rows) % 8, None]
    logistic = LogisticRegression(solver="newton-cholesky")
    meta = SampleMinimaxMetaClassifier(logistic).fit(X, y)
    jobs = {
        ("Gaussian: fit and score", "scipy.stats"): (
            lambda: SampleMinimaxGaussian().fit(X).score_samples(X),
            lambda: stats.multivariate_normal(X.mean(axis=0), np.cov(X.T)).logpdf(X),
        ),
        ("Categorical: fit and score", "OrdinalEncoder"): (
            lambda: SampleMinimaxCategorical().fit(words).score_samples(words),
            lambda: OrdinalEncoder().fit_transform(words),
        ),
        ("MetaClassifier: two rows", "four fits"): (
            lambda: meta.predict_proba(X[:2]),
            lambda: [logistic.fit(X, y) for _ in range(4)],
        ),
    }
    return [
        [name, f"{n_rows:,}", *_compare(*pair), peer]
        for (name, peer), pair in jobs.items()
    ]


def density_speed(folder: Path | None) -> None:
    rows = sorted(_density_rows(200) + _density_rows(500_000))
    header = ["job", "rows", "time", "ratio", "to"]
    print_table("The other predictors' time, and its ratio to a peer's", header, rows)
