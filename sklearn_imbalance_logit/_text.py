"""Wording that several messages share."""

from collections.abc import Sequence
from typing import Any


def list_names(names: Sequence[Any], most: int = 20) -> str:
    """Quote some names for a message."""
    listed, rest = ", ".join(map(repr, names[:most])), len(names) - most
    return f"{listed} and {rest:,} more" if rest > 0 else listed
