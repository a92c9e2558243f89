"""Plots, in the manner of scikit-learn's displays. They need the ``plot`` extra."""

from ._coefficients import CoefficientDisplay
from ._effect_curve import EffectCurveDisplay
from ._overlap import OverlapDisplay
from ._refit_bounds import RefitBoundsDisplay

__all__ = [
    "CoefficientDisplay",
    "EffectCurveDisplay",
    "OverlapDisplay",
    "RefitBoundsDisplay",
]
