"""Checks of scalar parameters. Unlike ``check_scalar``, they refuse NaN."""

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np


def _require(holds: bool, name: str, value: Any, expected: str) -> None:
    if not holds:
        raise ValueError(f"The {name!r} parameter must be {expected}. Got {value!r}.")


def _is_number(value: Any, kind: type = Real) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool)


def check_positive(
    name: str,
    value: Any,
    *,
    zero: bool = False,
    infinity: bool = False,
    other: str | tuple[str, ...] = (),
) -> None:
    """Require a positive finite number, or zero, infinity or a word if allowed."""
    words = (other,) if isinstance(other, str) else other
    if isinstance(value, str) and value in words:
        return
    holds = (
        _is_number(value)
        and (value >= 0 if zero else value > 0)
        and (infinity or math.isfinite(value))
    )
    interval = f"{'[' if zero else '('}0, inf{']' if infinity else ')'}"
    alternative = "".join(f" or {word!r}" for word in words)
    _require(holds, name, value, f"a number in {interval}{alternative}")


def check_fraction(name: str, value: Any) -> None:
    """Require a number strictly between 0 and 1."""
    _require(_is_number(value) and 0 < value < 1, name, value, "a number in (0, 1)")


def check_count(name: str, value: Any, minimum: int = 1) -> None:
    """Require a whole number of at least ``minimum``."""
    holds = _is_number(value, Integral) and value >= minimum
    _require(holds, name, value, f"an integer of at least {minimum}")


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Require one of a few words."""
    holds = isinstance(value, str) and value in choices
    _require(holds, name, value, f"one of {', '.join(map(repr, choices))}")


def check_flag(name: str, value: Any, *, other: str | None = None) -> None:
    """Require a boolean, or one word if allowed."""
    if not (isinstance(value, str) and value == other):
        expected = f"True, False or {other!r}" if other else "True or False"
        _require(isinstance(value, bool | np.bool_), name, value, expected)


def check_execution(n_jobs: Any, verbose: Any) -> None:
    """Check the two parameters that say how work is run."""
    holds = n_jobs is None or (_is_number(n_jobs, Integral) and n_jobs != 0)
    _require(holds, "n_jobs", n_jobs, "None or a non-zero integer")
    if not isinstance(verbose, bool):
        check_count("verbose", verbose, minimum=0)
