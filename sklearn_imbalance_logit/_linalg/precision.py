"""Tolerances that follow from the precision of float64."""

import numpy as np

EPS = float(np.finfo(np.float64).eps)
# The rounding of a long sum, as a share of the sum of its terms' sizes.
SUM_ROUNDING = 512 * EPS
# The error of a solution, which loses up to half the digits of its matrix.
HALF_PRECISION = EPS**0.5
# The same, after a further sum in which those errors need not cancel.
THIRD_PRECISION = EPS ** (1 / 3)
# Its inverse is finite, with room to spare for a sum.
TINY = float(np.finfo(np.float64).tiny) / HALF_PRECISION
LARGEST_EXPONENT = float(-np.log(TINY))
