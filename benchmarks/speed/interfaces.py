"""Both classifiers through each kind of input, on one row, and as the data grow."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_imbalance_logit import OwenLimitLogisticRegression, SampleMinimaxClassifier

from .. import data
from ..report import duration, peak_bytes, print_table, seconds, times

_OURS = {"Owen": OwenLimitLogisticRegression, "SMP": SampleMinimaxClassifier}
_PEER = partial(LogisticRegression, solver="newton-cholesky", tol=1e-7)


def _frame(X: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(X).add_prefix("column")


_INPUTS: dict[str, Callable[[np.ndarray], Any]] = {
    "array": np.asarray,
    "float32": partial(np.asarray, dtype=np.float32),
    "Fortran order": np.asfortranarray,
    "data frame": _frame,
    "sparse": lambda X: sparse.csr_array(X * (X > 1)),
    "pipeline": _frame,
}


def _one_row_time(model: Any, rows: list[Any]) -> float:
    queue = iter(rows * 2000)
    return seconds(lambda: model.predict_proba(next(queue)), 0.5)


def interface_speed(folder: Path | None) -> None:
    X, y = data.dense(205_000, 20, 0.004, seed=2)
    table: dict[str, list] = {"fit": [], "5,000 rows": [], "one row": []}
    for name, wrap in _INPUTS.items():
        train, queries = wrap(X[5000:]), wrap(X[:5000])
        rows = [wrap(X[i : i + 1]) for i in range(200)]
        spent = []
        for make in (_PEER, *_OURS.values()):
            model = make()
            if name == "pipeline":
                model = make_pipeline(StandardScaler(), model)
            fit = seconds(partial(model.fit, train, y[5000:]))
            score = seconds(partial(model.predict_proba, queries), 0.3)
            spent.append([fit, score, _one_row_time(model, rows)])
        for lines, (peer, *ours) in zip(
            table.values(), np.transpose(spent), strict=True
        ):
            cells = (f"{duration(each)} ({times(each / peer)})" for each in ours)
            lines.append([name, duration(peer), *cells])
    for job, lines in table.items():
        title = f"Time on 200,000 × 20, and its ratio to LogisticRegression's: {job}"
        print_table(title, ["input", "LogisticRegression", *_OURS], lines)


def _growth_row(name: str, X: Any, y: np.ndarray, n_scored: int) -> list[str]:
    cells = [name]
    for make in _OURS.values():
        model = make()
        fit = partial(model.fit, X, y)
        cells += [duration(seconds(fit)), f"{peak_bytes(fit) / 1e6:,.0f} MB"]
    scoring = seconds(partial(model.predict_proba, X[:n_scored]))
    return [*cells, duration(scoring / n_scored)]


def growth(folder: Path | None) -> None:
    rows = [
        _growth_row(f"{n:,} × 25", *data.dense(n, 25, 0.004), 5000)
        for n in (30_000, 300_000, 3_000_000)
    ]
    rows += [
        _growth_row(f"sparse {n:,} × 50,000", *data.one_hot(n, 10, 5000, 0.01, 1), 16)
        for n in (20_000, 200_000)
    ]
    rows += [
        _growth_row(f"500 × {width:,}", *data.dense(500, width, 0.05), 100)
        for width in (2000, 20_000)
    ]
    header = ["data", "Owen fit", "memory", "SMP fit", "memory", "SMP a row"]
    print_table("Growth with rows and columns", header, rows)
