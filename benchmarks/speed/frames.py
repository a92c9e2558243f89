"""Raw frames, formulas and smooth terms, against their peers."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import formulaic
import numpy as np
import pandas as pd

from sklearn_imbalance_logit import OwenLimitLogisticRegression as Owen
from sklearn_imbalance_logit import SampleMinimaxClassifier as Minimax

from .. import frames
from ..boosting import TunedLightGBM
from ..report import duration, peak_bytes, print_table, seconds, times

_SHORT = 0.15


def _samples(n_events: int) -> Iterator[tuple[str, Any, np.ndarray]]:
    for name in frames.SOURCES:
        X, y = frames.read(name)
        for train, *_ in frames.splits(y, n_events, 1):
            yield name, X.iloc[train], y[train]


def _fit_and_row(model: Any, X: Any, y: np.ndarray) -> np.ndarray:
    fit = seconds(partial(model.fit, X, y), _SHORT)
    return np.array([fit, seconds(partial(model.predict_proba, X[:1]), _SHORT / 3)])


def _spread(found: dict[str, float]) -> list[Any]:
    worst = min(found, key=lambda name: found[name])
    return [
        len(found),
        times(np.median(list(found.values()))),
        times(found[worst]),
        worst,
    ]


def _rows(peer: Any, models: dict[str, Any], n_events: int) -> Iterator[list[Any]]:
    found = {}
    for name, X, y in _samples(n_events):
        theirs = _fit_and_row(peer, X, y)
        found |= {
            (m, name): theirs / _fit_and_row(each, X, y) for m, each in models.items()
        }
    for model, (i, job) in itertools.product(models, enumerate(("fit", "one row"))):
        ratios = {name: v[i] for (m, name), v in found.items() if m == model}
        yield [model, job, n_events, *_spread(ratios)]


def frame_speed(folder: Path | None) -> None:
    header = ["model", "job", "events", "frames", "median", "worst", "on"]
    models = {"Owen": Owen(C="auto", intervals=False), "SMP": Minimax(C="auto")}
    rows = _rows(frames.linear_pipeline(), models, 100)
    print_table(
        "C='auto' on a raw frame: speed-up over scikit-learn's pipeline", header, rows
    )
    models = {"Owen": Owen(smooth=True), "SMP": Minimax(smooth=True)}
    rows = itertools.chain(
        *(_rows(TunedLightGBM(2), models, n) for n in (20, 100, 400))
    )
    print_table("smooth=True: speed-up over tuned LightGBM", header, rows)


def _by_hand(formula: str, X: Any, y: np.ndarray) -> None:
    Owen().fit(formulaic.model_matrix(formula, X).iloc[:, 1:], y).summary()


def _by_formula(formula: str, X: Any, y: np.ndarray) -> None:
    Owen(formula=formula).fit(X, y).summary()


def formula_speed(folder: Path | None) -> None:
    formulas = {
        "arrests": "colour * age + C(year) + sex + employed + citizen + checks",
        "serum": "sex + bs(age, df=4) + log(kappa) + mgus",
        "wages": "education + poly(experience, 2) + ethnicity * smsa + region",
        "hospital": "docvis + bs(age, df=4) + female * married + np.log1p(hhninc)",
    }
    rows = []
    for (name, formula), copies in itertools.product(formulas.items(), (1, 10)):
        X, y = frames.read(name)
        X, y = pd.concat([X] * copies, ignore_index=True), np.tile(y, copies)
        ours, theirs = (
            seconds(partial(f, formula, X, y), 0.5) for f in (_by_formula, _by_hand)
        )
        rows.append(
            [
                name,
                f"{len(y):,}",
                duration(theirs),
                duration(ours),
                times(theirs / ours),
            ]
        )
    header = ["frame", "rows", "formulaic, then a matrix", "formula=", "speed-up"]
    print_table("A formula's fit and table", header, rows)


def _bent(n_rows: int, width: int, rate: float) -> tuple[Any, np.ndarray]:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows, width))
    scores = (
        np.sin(2 * X[:, :5]).sum(axis=1) / 2
        + X[:, 5] * X[:, 6] / 2
        + X[:, 7:12].sum(axis=1) / 4
    )
    return pd.DataFrame(np.exp(X)).add_prefix("x"), rng.logistic(
        size=n_rows
    ) < scores + np.log(rate)


def large_smooth_speed(folder: Path | None) -> None:
    rows = []
    for shape in ((1_000_000, 30, 0.005), (4000, 500, 0.02)):
        X, y = _bent(*shape)
        fit = partial(Owen(smooth=True).fit, X, y)
        ours, theirs = seconds(fit), seconds(partial(TunedLightGBM(2).fit, X, y))
        memory = f"{peak_bytes(fit) / X.memory_usage().sum():.0%}"
        rows.append(
            [
                f"{shape[0]:,} × {shape[1]}",
                duration(theirs),
                duration(ours),
                times(theirs / ours),
                memory,
            ]
        )
    header = ["data", "LightGBM", "Owen", "speed-up", "extra memory ÷ the frame's"]
    print_table("smooth=True on large frames", header, rows)
