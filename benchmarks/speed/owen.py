"""The Owen fit with its intervals, against the peers' fits alone."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from sklearn_imbalance_logit import OwenLimitLogisticRegression

from .. import data
from ..report import duration, peak_bytes, print_table, seconds, times
from . import peers


def cases(folder: Path | None) -> Iterator[tuple[str, Callable[[], data.Data]]]:
    yield "10,000 × 10", partial(data.dense, 10_000, 10, 0.01)
    yield "285,000 × 30", partial(data.dense, 285_000, 30, 0.002)
    yield "1,000,000 × 50", partial(data.dense, 1_000_000, 50, 0.002)
    yield "200,000 × 200", partial(data.dense, 200_000, 200, 0.01)
    yield "one-hot 1,000,000 × 1,000", partial(data.one_hot, 10**6, 10, 100, 0.005)
    yield "flights with carriers", partial(data.flights, carriers=True)
    if "flights_delay4h" in data.names_in(folder):
        yield "flights_delay4h", partial(data.read, folder, "flights_delay4h")
    yield "2,000 × 5", partial(data.dense, 2000, 5, 0.03, seed=1)
    yield "60,000 × 80", partial(data.dense, 60_000, 80, 0.02, seed=1)
    yield "3,000,000 × 8", partial(data.dense, 3_000_000, 8, 0.0005, seed=1)
    yield (
        "skewed one-hot 300,000 × 400",
        partial(data.one_hot, 300_000, 8, 50, 0.005, 1),
    )


def _fit(X: Any, y: np.ndarray) -> np.ndarray:
    return OwenLimitLogisticRegression().fit(X, y).conf_int()


def _our_error(model: Any, X: Any, y: np.ndarray, kept: np.ndarray) -> float:
    penalty = 0.0
    if model.diagnostics_["weak_prior"]:
        mean, square = X.mean(axis=0), (X * X).mean(axis=0)
        unit = np.where(mean == square, 1, 2 * np.sqrt(square - mean**2))
        penalty = (unit / 2.5) ** 2
    theta = np.append(model.intercept_, model.coef_[0, kept])
    return peers.slope_errors(X, y, theta, model.regime_ == "limit", penalty).max()


def fit_speed(folder: Path | None) -> None:
    rows, details = [], []
    for name, make in cases(folder):
        X, y = make()
        model = OwenLimitLogisticRegression().fit(X, y)
        ours = seconds(partial(_fit, X, y), 2)
        # The peers are spared the redundant columns, and slopes that have no optimum.
        intervals = model.conf_int()
        kept = ~np.isnan(intervals[:, 0])
        X = X[:, kept] if sparse.issparse(X) else np.ascontiguousarray(X[:, kept])
        results = peers.race(X, y, np.isfinite(intervals[kept, 0]))
        best, error = peers.fastest(results), _our_error(model, X, y, kept)
        theirs = best.name, duration(best.seconds), f"{best.error:.0e}"
        ratio = times(best.seconds / ours)
        rows.append([name, duration(ours), f"{error:.0e}", *theirs, ratio])
        for default, tuned in results:
            accurate = ["not reached", "–"]
            if tuned:
                accurate = [duration(tuned.seconds), f"{tuned.error:.0e}"]
            loose = duration(default.seconds), f"{default.error:.0e}"
            details.append([name, default.name, *loose, *accurate])
    header = ["data", "Owen", "error", "fastest peer", "its time", "error", "speed-up"]
    print_table("Owen fit and conf_int, against a peer's fit alone", header, rows)
    header = ["data", "peer", "default", "error", "accurate", "error"]
    print_table("Each peer at its default tolerance, and tuned", header, details)


def fit_memory(folder: Path | None) -> None:
    rows = []
    for n_rows, n_columns in ((1_000_000, 50), (285_000, 30), (200_000, 200)):
        X, y = data.dense(n_rows, n_columns, 0.005)
        shares = [
            f"{peak_bytes(partial(_fit, each, y)) / each.nbytes:.1%}"
            for each in (X, X.astype(np.float32))
        ]
        rows.append([f"{n_rows:,} × {n_columns}", *shares])
    title = "Owen's peak extra memory, as a share of X"
    print_table(title, ["data", "float64", "float32"], rows)
