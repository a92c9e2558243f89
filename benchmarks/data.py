"""Data for the benchmarks: generated, shipped, or read from a folder."""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit

from sklearn_imbalance_logit.datasets import load_flight_delays

Data = tuple[Any, np.ndarray]


def add_folder_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        type=Path,
        metavar="FOLDER",
        help="a folder of NAME.csv.gz files, whose column 'event' is 1 for an event",
    )


def names_in(folder: Path | None) -> list[str]:
    files = sorted(folder.glob("*.csv.gz")) if folder else []
    names = [file.name.removesuffix(".csv.gz") for file in files]
    # That file repeats another, with an outcome that is not a feature.
    return [name for name in names if name != "lalonde_cps_re78"]


def read(folder: Path, name: str) -> Data:
    """Return a set with text columns fully one-hot encoded, and medians for gaps."""
    frame = pd.read_csv(folder / f"{name}.csv.gz")
    y = frame.pop("event").to_numpy()
    frame = pd.get_dummies(frame, dtype=float)
    return np.ascontiguousarray(frame.fillna(frame.median()), dtype=float), y


def real_sets(folder: Path | None) -> Iterator[tuple[str, Data]]:
    """Yield the folder's sets or, if none is named, the shipped one."""
    for name in names_in(folder):
        yield name, read(folder, name)
    if folder is None:
        yield "flights", flights()


def standardized(data: Data) -> Data:
    X, y = data
    deviation = X.std(axis=0)
    return (X - X.mean(axis=0)) / np.where(deviation > 0, deviation, 1), y


def flights(carriers: bool = False) -> Data:
    """Return the shipped flights, with a column for every carrier if asked."""
    bunch = load_flight_delays()
    if not carriers:
        return bunch.data, bunch.target
    levels = bunch.carrier[:, None] == np.unique(bunch.carrier)
    return np.hstack([bunch.data, levels]), bunch.target


def _labels(scores: np.ndarray, rate: float, rng: np.random.Generator) -> np.ndarray:
    scores = scores + np.log(rate / np.exp(scores).mean())
    return (rng.random(len(scores)) < expit(scores)).astype(int)


def dense(n_rows: int, n_columns: int, rate: float, seed: int = 0) -> Data:
    """Return correlated normal columns, whose true score has a deviation of 1.2."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, n_columns))
    for column in range(1, n_columns):
        X[:, column] = 0.5 * X[:, column - 1] + 0.75**0.5 * X[:, column]
    scores = X @ rng.normal(size=n_columns)
    return X, _labels(1.2 * scores / scores.std(), rate, rng)


def one_hot(
    n_rows: int, n_factors: int, n_levels: int, rate: float, skew: float = 0.0
) -> Data:
    """Return sparse, fully encoded factors; level k has a share of ``k**-skew``."""
    rng = np.random.default_rng(0)
    shares = np.arange(1, n_levels + 1) ** -float(skew)
    levels = rng.choice(n_levels, size=(n_rows, n_factors), p=shares / shares.sum())
    columns = (levels + n_levels * np.arange(n_factors)).ravel().astype(np.int32)
    pointers = np.arange(0, columns.size + 1, n_factors, dtype=np.int32)
    shape = n_rows, n_factors * n_levels
    X = sparse.csr_array((np.ones(columns.size), columns, pointers), shape=shape)
    return X, _labels(X @ rng.normal(size=shape[1]) / n_factors**0.5, rate, rng)


def tokens(n_rows: int, length: int, n_words: int, rate: float) -> Data:
    """Return counts of words drawn by Zipf's law, of which a fifth matter."""
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(1, n_words + 1)
    words = rng.choice(n_words, size=n_rows * length, p=shares / shares.sum())
    places = np.arange(len(words), dtype=np.int32) // length, words.astype(np.int32)
    X = sparse.csr_array((np.ones(len(words)), places), shape=(n_rows, n_words))
    scores = X @ (rng.normal(size=n_words) * (rng.random(n_words) < 0.2))
    return X, _labels(1.5 * scores / scores.std(), rate, rng)


def hashed(data: Data, width: int) -> Data:
    """Add each sparse column to one of ``width``, chosen at random."""
    X, y = data[0].tocoo(), data[1]
    buckets = np.random.default_rng(0).integers(width, size=X.shape[1], dtype=np.int32)
    return sparse.csr_array((X.data, (X.row, buckets[X.col])), (len(y), width)), y
