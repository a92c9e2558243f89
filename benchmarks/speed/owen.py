"""The Owen fit, against peers that are each as loose as accuracy allows."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from firthmodels import FirthLogisticRegression
from sklearn.linear_model import LogisticRegressionCV
from sklearn.preprocessing import scale

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen

from .. import collection, data
from ..report import duration, peak_bytes, print_table, seconds, times
from . import peers

# Seconds for each timing of a small job, and of a large one.
_SHORT, _LONG = 0.04, 0.7


def _time(X: Any, y: np.ndarray, budget: float, **settings: Any) -> float:
    return seconds(lambda: Owen(**settings).fit(X, y), budget)


def _beside(ours: float, theirs: float) -> str:
    return f"{duration(ours)} ({times(theirs / ours)})"


def _real_speedups(X: np.ndarray, y: np.ndarray) -> list[float]:
    newton = peers.newton_cholesky(X, y, _SHORT).seconds
    search = LogisticRegressionCV(scoring="neg_log_loss")
    searched = seconds(partial(search.fit, scale(X), y), _SHORT)
    return [
        newton / _time(X, y, _SHORT),
        newton / _time(X, y, _SHORT, intervals=False),
        newton / _time(X, y, _SHORT, C=1.0, intervals=False),
        searched / _time(X, y, _SHORT, C="auto", intervals=False),
    ]


def real_speed(folder: Path | None) -> None:
    found = {name: _real_speedups(X, y) for name, X, y in collection.real_sets(folder)}
    jobs = [
        ("default, with intervals", "newton-cholesky, C=1"),
        ("default, intervals=False", "newton-cholesky, C=1"),
        ("C=1, intervals=False", "newton-cholesky, C=1"),
        ("C='auto', intervals=False", "LogisticRegressionCV, scaled columns"),
    ]
    names, columns = list(found), np.transpose(list(found.values()))
    rows = [
        [*job, times(np.median(each)), times(each.min()), names[each.argmin()]]
        for job, each in zip(jobs, columns, strict=True)
    ]
    header = ["Owen fit", "peer", "median", "worst", "on"]
    print_table(f"Speed-up on {len(names)} real sets", header, rows)


def _large_sets() -> Iterator[collection.Named]:
    yield "285,000 × 30", *data.dense(285_000, 30, 0.002)
    yield "1,000,000 × 50", *data.dense(1_000_000, 50, 0.002)
    yield "50,000 × 200", *data.dense(50_000, 200, 0.02)
    yield "flights", *data.flights()


def large_speed(folder: Path | None) -> None:
    rows = []
    for name, X, y in _large_sets():
        model, best = Owen().fit(X, y), peers.fastest(X, y, _LONG)
        theta = np.append(model.intercept_, model.coef_)
        error = peers.slope_errors(X, y, theta, model.regime_ == "limit").max()
        ours = (_time(X, y, 2 * _LONG, intervals=each) for each in (True, False))
        theirs = best.name, duration(best.seconds), f"{best.error:.0e}"
        cells = (_beside(each, best.seconds) for each in ours)
        rows.append([name, *theirs, *cells, f"{error:.0e}"])
    header = ["data", "fastest peer", "time", "error", "Owen", "no intervals", "error"]
    print_table("Large data: time, and speed-up over a fit alone", header, rows)


def _sparse_sets() -> Iterator[collection.Named]:
    for width in (1000, 2400, 50_000):
        yield f"words, 20,000 × {width:,}", *data.tokens(20_000, 30, width, 0.02)
    for width in (1000, 2400, 50_000):
        made = data.one_hot(50_000, 4, width // 4, 0.01, 1)
        yield f"identifiers, 50,000 × {width:,}", *made
    for power in (10, 11, 16, 20):
        made = data.hashed(data.one_hot(50_000, 10, 5000, 0.02, 1), 2**power)
        yield f"hashes, 50,000 × 2^{power}", *made


def sparse_speed(folder: Path | None) -> None:
    rows = []
    for name, X, y in _sparse_sets():
        peer, slopes = peers.lbfgs(X, y, _SHORT)
        error = np.abs(Owen(C=1.0).fit(X, y).coef_ - slopes).max()
        ridge, default = _time(X, y, _SHORT, C=1.0), _time(X, y, _SHORT)
        theirs = duration(peer.seconds), f"{peer.error:.0e}"
        ours = _beside(ridge, peer.seconds), f"{error:.0e}"
        rows.append([name, *theirs, *ours, _beside(default, peer.seconds)])
    header = ["data", "lbfgs, C=1", "error", "Owen, C=1", "error", "Owen, default"]
    print_table("Sparse data: time, and speed-up", header, rows)


def _firth_row(X: np.ndarray, y: np.ndarray) -> list[str]:
    def ours() -> np.ndarray:
        return Owen(firth=True).fit(X, y).conf_int(kind="model")

    def theirs() -> None:
        found[:] = FirthLogisticRegression().fit(X, y).conf_int(method="pl")[:-1]

    found = np.empty((X.shape[1], 2))
    peer, spent = seconds(theirs, _LONG / 2), seconds(ours, _LONG / 2)
    error = np.abs(ours() - found) / (np.ptp(found, axis=1, keepdims=True) / 2)
    shape = f"{len(y):,} × {X.shape[1]}"
    return [shape, duration(peer), _beside(spent, peer), f"{error.max():.1%}"]


def firth_speed(folder: Path | None) -> None:
    shapes = (79, 3, 0.3), (1000, 10, 0.03), (10_000, 20, 0.01), (100_000, 30, 0.005)
    # The peer may compile its kernels on first use.
    _firth_row(*data.dense(*shapes[0]))
    rows = [_firth_row(*data.dense(*shape)) for shape in shapes]
    header = ["data", "firthmodels", "firth=True", "ends differ by"]
    title = "Firth's fit with every profile interval; differences in half-widths"
    print_table(title, header, rows)


def _jobs(n_rows: int) -> Iterator[tuple[str, Callable[[], Any]]]:
    X, y = data.dense(n_rows, 20, 0.005)
    rng, fit = np.random.default_rng(0), Owen().fit
    yield "default fit", partial(fit, X, y)
    yield "100 groups", partial(fit, X, y, groups=rng.integers(100, size=n_rows))
    yield "groups of 2 rows", partial(fit, X, y, groups=rng.permutation(n_rows) // 2)
    exposure = rng.normal(scale=0.3, size=n_rows)
    yield "offset", partial(Owen(offset=-1).fit, np.column_stack([X, exposure]), y)
    yield "C='auto'", partial(Owen(C="auto").fit, X, y)
    model = Owen().fit(X, y)
    yield "marginal_effects", partial(model.marginal_effects, X)
    yield "compare", partial(model.compare, X + 1, X)
    level = rng.integers(10, size=(n_rows, 1))
    X = np.hstack([X, level == np.arange(1, 10)])
    yield "a level without events", partial(fit, X, y * (level[:, 0] != 1))
    yield "a reference without events", partial(fit, X, y * (level[:, 0] != 0))


def feature_speed(folder: Path | None) -> None:
    small, large = (
        {name: seconds(job, _LONG / 2) for name, job in _jobs(n_rows)}
        for n_rows in (100_000, 1_000_000)
    )
    rows = [
        [name, duration(small[name]), duration(spent), times(spent / small[name])]
        for name, spent in large.items()
    ]
    header = ["job", "100,000 × 20", "1,000,000 × 20", "growth"]
    print_table("Owen's options, at one and ten times a size", header, rows)


def fit_memory(folder: Path | None) -> None:
    rows = []
    for n_rows, n_columns in ((1_000_000, 50), (285_000, 30), (200_000, 200)):
        X, y = data.dense(n_rows, n_columns, 0.005)
        shares = [
            f"{peak_bytes(partial(Owen().fit, each, y)) / each.nbytes:.1%}"
            for each in (X, X.astype(np.float32))
        ]
        rows.append([f"{n_rows:,} × {n_columns}", *shares])
    title = "Owen's peak extra memory, as a share of X"
    print_table(title, ["data", "float64", "float32"], rows)
