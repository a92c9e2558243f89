"""Validation of the terms that a test or a contrast names.

Each function returns weights on the intercept and then the columns, a row a contrast.
"""

from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_array

from .._design.design import Design
from .._inference.summary import INTERCEPT
from .._text import list_names
from .._typing import Array


def _place(term: Any, names: list[str]) -> int:
    if isinstance(term, Integral) and not isinstance(term, bool):
        if not -len(names) <= int(term) < len(names):
            raise ValueError(
                f"There is no column {term}, as X had {len(names)} columns."
            )
        return int(term) % len(names) + 1
    terms = [INTERCEPT, *names]
    if terms.count(term) != 1:
        fault = (
            "names several columns"
            if term in terms
            else "is no column's name or position"
        )
        raise ValueError(
            f"{term!r} {fault}. The names are {list_names(names)}. In a pipeline, pass "
            "feature_names=pipeline[:-1].get_feature_names_out()."
        )
    return terms.index(term)


def read_contrasts(weights: Any, names: list[str]) -> Array:
    """Read a mapping from terms to weights, or rows of weights on the columns."""
    given: Any
    if hasattr(weights, "keys"):
        # A frame's columns, and a series' index, are names too.
        places = [_place(term, names) for term in weights.keys()]  # noqa: SIM118
        given = [weights[term] for term in weights.keys()]  # noqa: SIM118
    else:
        places, given = list(range(1, len(names) + 1)), np.transpose(weights)
        if np.ndim(given) not in (1, 2) or len(given) != len(names):
            raise ValueError(
                f"The weights have shape {np.shape(weights)}, but there are "
                f"{len(names)} columns: expected (n_contrasts, {len(names)})."
            )
    if not places:
        raise ValueError("A contrast needs at least one term.")
    given = check_array(
        np.reshape(given, (len(places), -1)), dtype=np.float64, input_name="weights"
    )
    matrix = np.zeros((len(names) + 1, given.shape[1]))
    np.add.at(matrix, places, given)
    if not matrix.any(axis=0).all():
        raise ValueError("Every weight of a contrast is zero.")
    return matrix.T


def read_hypothesis(
    terms: Any, names: list[str], design: Design | None
) -> tuple[Array, bool]:
    """Read some terms or a matrix, and say whether it was a list of terms."""
    if hasattr(terms, "columns") or isinstance(terms, Mapping) or np.ndim(terms) > 1:
        return read_contrasts(terms, names), False
    listed = (
        [terms] if np.ndim(terms) == 0 and not isinstance(terms, set) else list(terms)
    )
    if not listed:
        raise ValueError("A test needs at least one term.")
    if design is not None:
        named = (design.columns_of(t) if isinstance(t, str) else [] for t in listed)
        listed = [
            each for t, own in zip(listed, named, strict=True) for each in own or [t]
        ]
    places = [_place(term, names) for term in listed]
    if design is not None:
        # Two variables may share an interaction.
        places = list(dict.fromkeys(places))
    if len(set(places)) < len(places):
        raise ValueError(
            f"{listed} names a term twice. A row of weights goes in a list of rows."
        )
    return 1.0 * (np.array(places)[:, None] == np.arange(len(names) + 1)), True
