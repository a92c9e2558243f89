"""Held-out log loss and average precision of smooth terms, on raw frames."""

import argparse
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from joblib import Memory, Parallel, delayed
from sklearn.metrics import average_precision_score, log_loss

from sklearn_imbalance_logit import OwenLimitLogisticRegression, SampleMinimaxClassifier

from . import frames
from .boosting import TunedLightGBM, explainable_boosting
from .report import print_table, quietly

EVENTS, N_SPLITS = (20, 100, 400), 4
# Constants were chosen on every other frame, from the first.
CHOSEN_ON = list(frames.SOURCES)[::2]
PEERS: dict[str, Callable[[], Any]] = {
    "LogisticRegressionCV": frames.linear_pipeline,
    "LightGBM": TunedLightGBM,
    "EBM": explainable_boosting,
}
OURS: dict[str, Callable[[], Any]] = {
    "Owen": partial(OwenLimitLogisticRegression, smooth=True, intervals=False),
    "SMP": partial(SampleMinimaxClassifier, smooth=True),
    "SMP, linear": partial(SampleMinimaxClassifier, C="auto"),
}
QUEUE = 0.01

# For each frame, number of events and model: the figures that ``evaluate`` returns.
Results = dict[tuple[str, int, str], np.ndarray]


def evaluate(frame: str, n_events: int, model: str) -> np.ndarray | None:
    """Return log loss, average precision, mean over rate, and the queue's precision."""
    (X, y), found = frames.read(frame), []
    for train, test, weight in frames.splits(y, n_events, N_SPLITS):
        fitted = quietly((PEERS | OURS)[model]().fit, X.iloc[train], y[train])
        chance, label = quietly(fitted.predict_proba, X.iloc[test])[:, 1], y[test]
        order = np.lexsort((np.random.default_rng(0).random(len(test)), -chance))
        top = order[: weight[order].cumsum().searchsorted(QUEUE) + 1]
        found.append(
            [
                log_loss(label, chance, sample_weight=weight),
                average_precision_score(label, chance, sample_weight=weight),
                weight @ chance / (weight @ label),
                np.average(label[top], weights=weight[top]),
            ]
        )
    return np.mean(found, axis=0) if found else None


def ratios(
    results: Results, n_events: int, ours: str, peer: str, figure: int
) -> dict[str, float]:
    return {
        frame: found[figure] / results[frame, n_events, peer][figure]
        for (frame, *key), found in results.items()
        if key == [n_events, ours]
    }


def comparisons(
    results: Results, figure: int, worst: Callable[..., Any]
) -> Iterator[list[Any]]:
    for peer, n_events, ours in itertools.product(PEERS, EVENTS, ("Owen", "SMP")):
        found = ratios(results, n_events, ours, peer, figure)
        values, others = (
            list(found.values()),
            [v for k, v in found.items() if k not in CHOSEN_ON],
        )
        mean, other = (np.exp(np.log(each).mean()) for each in (values, others))
        cells = (f"{v:.3f}" for v in (mean, np.median(values), worst(values), other))
        yield [f"{ours} ÷ {peer}", n_events, len(values), *cells]


def rates_and_queues(results: Results) -> Iterator[list[Any]]:
    for model, n_events in itertools.product([*OURS, "LightGBM"], EVENTS):
        rate, queue = np.transpose(
            [v[2:] for (_, *key), v in results.items() if key == [n_events, model]]
        )
        spread = f"{np.median(rate):.2f} ({rate.min():.2f} to {rate.max():.2f})"
        yield [model, n_events, spread, f"{queue.mean():.1%}"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", help="a folder that keeps the peers' results")
    remembered = Memory(parser.parse_args().cache, verbose=0).cache(evaluate)
    cells = list(itertools.product(frames.SOURCES, EVENTS, PEERS | OURS))
    found = Parallel(-1)(
        delayed(evaluate if c[2] in OURS else remembered)(*c) for c in cells
    )
    results = {
        cell: each for cell, each in zip(cells, found, strict=True) if each is not None
    }
    header = [
        "ratio",
        "events",
        "frames",
        "geometric mean",
        "median",
        "worst",
        "other half",
    ]
    print_table("Log loss: lower is better", header, comparisons(results, 0, max))
    print_table(
        "Average precision: higher is better", header, comparisons(results, 1, min)
    )
    header = ["model", "events", "mean probability ÷ rate", "events in the top 1%"]
    print_table("Calibration, and an alert queue", header, rates_and_queues(results))
