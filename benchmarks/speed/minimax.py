"""SMP's scoring against two refits for every row, and against one Newton step."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
from scipy import sparse
from scipy.special import expit, log_expit
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split

from sklearn_imbalance_logit import SampleMinimaxClassifier

from .. import collection, data
from ..report import duration, print_table, seconds, times

_BATCH_ROWS = 1000
_REFITTED_ROWS = 3
_WIDE_BATCH_ROWS = 32
# Seconds for each timing.
_BUDGET = 0.05


def hold_out(X: np.ndarray, y: np.ndarray, most: int) -> tuple[np.ndarray, ...]:
    """Return training rows, their labels, and 30% of the rows, up to ``most``."""
    size = min(int(0.3 * len(y)), most)
    X, queries, y, _ = train_test_split(
        X, y, test_size=size, stratify=y, random_state=0
    )
    return X, y, queries


def refit_twice(
    model: SampleMinimaxClassifier,
    X: np.ndarray,
    y: np.ndarray,
    queries: np.ndarray,
    tol: float,
) -> tuple[np.ndarray, float]:
    """Return the model's log-odds by warm-started refits, and the time a row takes."""
    peer = LogisticRegression(solver="newton-cholesky", tol=tol, warm_start=True)
    X, y = np.vstack([X, queries[:1]]), np.append(y, 0)
    weight = np.append(np.ones(len(y) - 1), model.caution_)
    scores, spent = np.empty((2, len(queries), 2))
    for i, label in np.ndindex(scores.shape):
        X[-1], y[-1], start = queries[i], label, time.perf_counter()
        peer.coef_, peer.intercept_ = (
            model.base_coef_.copy(),
            model.base_intercept_.copy(),
        )
        slopes = peer.fit(X, y, weight).coef_[0]
        margin = (2 * label - 1) * (queries[i] @ slopes + peer.intercept_[0])
        scores[i, label] = log_expit(margin) - slopes @ slopes / (2 * len(y))
        spent[i, label] = time.perf_counter() - start
    return scores @ [-1, 1] + model.shift_, float(np.median(spent.sum(axis=1)))


def one_step(model: SampleMinimaxClassifier, X: np.ndarray) -> Callable:
    """Return a scorer that takes one Newton step in place of each refit."""
    theta = np.append(model.base_intercept_, model.base_coef_)
    rows, penalized = np.insert(X, 0, 1, axis=1), np.arange(len(theta)) > 0
    chance = expit(rows @ theta)
    inverse = np.linalg.inv(
        (rows.T * chance * (1 - chance)) @ rows + np.diag(penalized)
    )

    def log_odds(queries: np.ndarray) -> np.ndarray:
        rows = np.insert(queries, 0, 1, axis=1)
        influence, score = model.caution_ * rows @ inverse, rows @ theta
        variance, chance = np.einsum("ij,ij->i", influence, rows), expit(score)
        size = ([[0], [1]] - chance) / (1 + variance * chance * (1 - chance))
        slopes = theta[1:] + size[:, :, None] * influence[:, 1:]
        penalty = np.einsum("kij,kij->ki", slopes, slopes) / (2 * (len(X) + 1))
        own = log_expit([[-1], [1]] * (score + size * variance)) - penalty
        return own[1] - own[0] + model.shift_

    return log_odds


def _measure(X: np.ndarray, y: np.ndarray, calibrate: bool) -> dict[str, float]:
    X, y, queries = hold_out(X, y, _BATCH_ROWS)
    model, some = SampleMinimaxClassifier(calibrate=calibrate), queries[:_REFITTED_ROWS]
    odds = model.fit(X, y).decision_function(queries)
    exact = refit_twice(model, X, y, some, 1e-13)[0]
    # The peer gets the loosest tolerance at which it is as accurate as SMP must be.
    for power in range(4, 13):
        theirs, refits = refit_twice(model, X, y, some, 10.0**-power)
        if np.abs(theirs - exact).max() <= model.tol:
            break
    approximate = one_step(model, X)
    batch = seconds(partial(model.predict_proba, queries), _BUDGET) / len(queries)
    single = seconds(lambda: [model.predict_proba(row[None]) for row in some], _BUDGET)
    return {
        "two refits": refits,
        "batch": batch,
        "single": single / len(some),
        "error": np.abs(odds[: len(some)] - exact).max(),
        "one step": seconds(partial(approximate, queries), _BUDGET) / len(queries),
        "outside": np.mean(np.abs(approximate(queries) - odds) > model.tol),
    }


def scoring_speed(folder: Path | None, calibrate: bool = True) -> None:
    names, results = [], []
    for name, X, y in collection.real_sets(folder):
        names.append(name)
        results.append(_measure(*data.standardized((X, y)), calibrate))
    each = {key: np.array([result[key] for result in results]) for key in results[0]}
    refits, share, error = each["two refits"], "{:.0%}".format, "{:.0e}".format
    figures = [
        ("two warm refits, time a row", refits, duration, np.argmax),
        ("SMP in a batch, time a row", each["batch"], duration, np.argmax),
        ("SMP in a batch, speed-up", refits / each["batch"], times, np.argmin),
        ("SMP on a single row, time", each["single"], duration, np.argmax),
        ("SMP on a single row, speed-up", refits / each["single"], times, np.argmin),
        ("SMP, error in the log-odds", each["error"], error, np.argmax),
        ("one step in a batch, time a row", each["one step"], duration, np.argmax),
        ("one step, rows outside tol", each["outside"], share, np.argmax),
    ]
    rows = [
        [
            label,
            show(np.median(values)),
            show(values[worst(values)]),
            names[worst(values)],
        ]
        for label, values, show, worst in figures
    ]
    rule = "Default SMP" if calibrate else "The paper's rule"
    title = f"{rule} on {len(names)} real sets, standardised"
    print_table(title, ["measure", "median", "worst", "worst set"], rows)


def _generated() -> Iterator[collection.Named]:
    levels, y = data.one_hot(20_000, 5, 30, 0.02)
    yield "levels, sparse", levels, y
    yield "levels, dense", levels.toarray(), y
    yield (
        "clicks, hashed",
        *data.hashed(data.one_hot(100_000, 10, 20_000, 0.02, 1), 2**18),
    )
    for width in (2400, 2600):
        yield "normal", *data.dense(5000, width, 0.05)
    X, y = data.dense(150 + _WIDE_BATCH_ROWS, 3000, 0.1)
    yield "normal", X, y
    yield "normal, unscaled", X * np.geomspace(1e-2, 1e5, 3000), y


def wide_speed(folder: Path | None) -> None:
    rows = []
    for name, X, y in chain(collection.wide_sets(), _generated()):
        X, y, queries = hold_out(X, y, _WIDE_BATCH_ROWS)
        model = SampleMinimaxClassifier()
        fit = seconds(partial(model.fit, X, y), _BUDGET)
        batch = seconds(partial(model.predict_proba, queries), _BUDGET, runs=7)
        single = seconds(partial(model.predict_proba, queries[:1]), _BUDGET, runs=7)
        shape = f"{X.shape[0]:,} × {X.shape[1]:,}" + ", sparse" * sparse.issparse(X)
        rows.append(
            [name, shape, *map(duration, (fit, batch / queries.shape[0], single))]
        )
    header = ["data", "shape", "fit", "a row of a batch", "a single row"]
    print_table("Default SMP on wide data", header, rows)


def fit_speed(folder: Path | None) -> None:
    names, ratios = [], []
    for name, X, y in collection.real_sets(folder):
        X, y = data.standardized((X, y))
        peer = LogisticRegression(solver="newton-cholesky", tol=1e-8)
        ours, theirs = (
            seconds(partial(model.fit, X, y), _BUDGET)
            for model in (SampleMinimaxClassifier(), peer)
        )
        names.append(name)
        ratios.append(ours / theirs)
    row = [times(np.median(ratios)), times(max(ratios)), names[np.argmax(ratios)]]
    title = "Default SMP's fit, as a multiple of newton-cholesky's time"
    print_table(title, ["median", "worst", "worst set"], [row])


def parallel_speed(folder: Path | None) -> None:
    rows = []
    for name, shape, n_queries in (
        ("passes, 20,000 × 120", (20_000, 120, 0.03), 1000),
        ("expansion, 300,000 × 25", (300_000, 25, 0.004), 5000),
        ("expansion, 300,000 × 25", (300_000, 25, 0.004), 90_000),
    ):
        X, y, queries = hold_out(*data.dense(*shape), n_queries)
        model = SampleMinimaxClassifier().fit(X, y)
        one, two = (
            seconds(partial(model.set_params(n_jobs=n).predict_proba, queries))
            for n in (1, 2)
        )
        each = (duration(spent / n_queries) for spent in (one, two))
        rows.append([name, f"{n_queries:,}", *each, times(one / two)])
    header = ["route and data", "rows", "n_jobs=1", "n_jobs=2", "speed-up"]
    print_table("SMP scoring on two cores, for each row", header, rows)
