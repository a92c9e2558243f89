"""The two classes, and which of them is rare."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.multiclass import check_classification_targets

from .._linalg.precision import SUM_ROUNDING
from .._typing import Array
from .weights import ALL_ZERO, are_whole

# Totals that differ only by rounding are a tie, whatever the rows' order.
_ROUNDING = 1 + 8 * SUM_ROUNDING


@dataclass(frozen=True)
class Tally:
    """For each label: its rows of positive weight, their weights' sum and squares."""

    classes: Array
    sums: Array
    whole_weights: bool
    n_rows: int

    def __add__(self, other: "Tally") -> "Tally":
        both = [tally for tally in (self, other) if len(tally.classes)] or [self]
        labels = np.concatenate([tally.classes for tally in both])
        classes, index = np.unique(labels, return_inverse=True)
        sums = np.zeros((len(classes), 3))
        np.add.at(sums, index, np.concatenate([tally.sums for tally in both]))
        whole = self.whole_weights and other.whole_weights
        return Tally(classes, sums, whole, self.n_rows + other.n_rows)


def read_labels(y: Any, n_rows: int) -> Array:
    """Return the labels as a vector, one a row."""
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biu"):
        y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise ValueError(
            "Found input variables with inconsistent numbers of samples: "
            f"X has {n_rows} rows and y has {len(y)}."
        )
    return y


def tally(y: Array, weight: Array | None) -> Tally:
    """Count the labels."""
    if not len(y):
        return Tally(y, np.zeros((0, 3)), True, 0)
    classes = _classes(y)
    sums = np.empty((len(classes), 3))
    for row, label in zip(sums, classes, strict=True):
        if weight is None:
            row[:] = np.count_nonzero(y == label)
        else:
            part = weight[y == label]
            row[:] = np.count_nonzero(part), part.sum(), part @ part
    whole = weight is None or are_whole(weight)
    return Tally(classes, sums, whole, len(y))


def _classes(y: Array) -> Array:
    """Return the sorted labels, without sorting all of ``y`` when there are two."""
    try:
        differs = y != y[0]
        second = differs.argmax()
        plain = np.count_nonzero(y == y[second]) == np.count_nonzero(differs)
        classes = np.unique(y[[0, second]] if plain else y)
    except TypeError as error:
        raise ValueError(
            "y holds missing values, or labels of types that cannot be compared."
        ) from error
    if classes.dtype.kind not in "biuU":
        assert_all_finite(classes, input_name="y")
        check_classification_targets(classes[:20])
    if len(classes) > 2:
        _refuse_many(classes)
    return classes


def _refuse_many(classes: Array) -> None:
    raise ValueError(
        f"Only binary classification is supported. y has {len(classes)} classes, "
        f"starting {classes[:3].tolist()}. Wrap the estimator in OneVsRestClassifier."
    )


def choose_rare(counted: Tally, rare_label: Any, setting: str | None) -> int:
    """Check that there are two classes, and return the position of the rare one.

    ``setting`` is any parameter that would be misread if that were a wrong guess.
    """
    classes, totals = counted.classes, counted.sums[:, 1]
    if len(classes) > 2:
        _refuse_many(classes)
    if not len(classes):
        raise ValueError("Found 0 samples, while a minimum of 2 is required.")
    if not totals.any():
        raise ValueError(ALL_ZERO)
    if len(classes) < 2:
        raise ValueError(
            "The fit needs rows of 2 classes, but the data hold only one class: "
            f"{classes.tolist()[0]!r}."
        )
    if rare_label is not None:
        return position_of(rare_label, classes, "rare_label")
    smaller, larger = np.sort(totals)
    if setting is None or 2 * smaller * _ROUNDING < larger:
        return int(totals[1] <= totals[0] * _ROUNDING)
    # A sample this even was drawn by class, so its sizes do not tell which is rare.
    if not is_conventional(classes):
        raise ValueError(
            f"{setting} could speak of either class of "
            f"{classes.tolist()}, as neither has under a third of the sample's weight. "
            "Set rare_label to the class that it describes."
        )
    return 1


def is_conventional(classes: Array) -> bool:
    """Say whether the labels themselves name the event, as 1 or True."""
    return classes.tolist() in ([0, 1], [-1, 1])


def position_of(label: Any, classes: Array, name: str) -> int:
    """Return the position of a label that the caller named."""
    known = classes.tolist()
    if np.ndim(label) or label not in known:
        hint = " A meta-estimator recodes sorted labels as 0 and 1." * (known == [0, 1])
        raise ValueError(f"{name}={label!r} is not one of the classes {known}.{hint}")
    return known.index(label)


def mark_class(y: Any, n_rows: int, classes: Array, position: int) -> Array:
    """Say which rows are of one of a fitted model's two classes."""
    y = read_labels(y, n_rows)
    for label in _classes(y).tolist():
        position_of(label, classes, "y")
    return y == classes[position]
