"""The warnings and errors of this package."""

__all__ = [
    "ModelFormatError",
    "NoLimitError",
    "RegimeWarning",
    "SeparationWarning",
    "SizeLimitError",
]


class RegimeWarning(UserWarning):
    """The data do not support the fit that was tried first, or leave it in doubt."""


class SeparationWarning(RegimeWarning):
    """Some coefficients have no finite estimate, and a prior holds them."""


class NoLimitError(ValueError):
    """The limit was asked for, but the majority rows do not surround the events."""


class SizeLimitError(ValueError):
    """The request is past one of the stated size limits."""


class ModelFormatError(ValueError):
    """A saved model comes from a newer release than the installed one."""
