"""Linear combinations of the terms, and joint tests of them."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc, fdtrc

from .._linalg.factor import Cholesky
from .._linalg.precision import THIRD_PRECISION
from .._linalg.rank import independent, null_components
from .._typing import Array
from .estimates import Estimates
from .inference import Inference


@dataclass(frozen=True)
class WaldTest:
    """The test that several combinations of the slopes are all zero.

    Attributes
    ----------
    statistic : float
        Wald's chi-squared.
    df : int
        The number of independent combinations.
    p_value : float
        From the chi-squared law or, with groups, from Hotelling's. With sampling
        weights it is from the F law.
    """

    statistic: float
    df: int
    p_value: float


def contrast(
    inference: Inference, weights: Array, level: float, kind: str
) -> Estimates:
    """Estimate each row of ``weights @ terms``."""
    combinations = weights @ inference.terms
    center = combinations @ inference.center(kind)
    return inference.wald(
        weights @ inference.shown(kind), center, combinations, level, kind
    )


def undetermined_terms(inference: Inference, weights: Array) -> Array:
    """Return the terms whose weights the data cannot answer for, if there are any."""
    status, used = inference.status, (weights != 0).any(axis=0)
    culprits = used & (status == "offset")
    if inference.drift(weights @ inference.terms).any():
        culprits |= used & (status == "diverging")
    # An aliased term counts as zero, if it is a reference that other weights balance.
    aliased = np.flatnonzero(status == "aliased")
    unbalanced = (null_components(weights[:, 1:], inference.null) != 0) & (
        weights[:, aliased] != 0
    )
    culprits[aliased[unbalanced.any(axis=0)]] = True
    return np.flatnonzero(culprits)


def joint_test(inference: Inference, weights: Array, kind: str) -> WaldTest:
    """Test that ``weights @ terms`` is zero, by the more cautious covariance."""
    combinations = weights @ inference.terms
    model = combinations @ inference.model @ combinations.T
    kept = independent(model, np.arange(len(model)))
    estimates, df = combinations @ inference.center(kind), len(kept)
    statistics, p_values = [], []
    for matrix, rest in inference.covariances(kind):
        factor = Cholesky(combinations @ matrix @ combinations.T, kept)
        statistics.append(float(estimates @ factor.solve(estimates)))
        if np.isinf(rest):
            p_values.append(chdtrc(df, statistics[-1]))
        else:
            degrees = _wishart_degrees(inference, combinations[kept])
            hotelling = 1 - (df - 1) / degrees
            rest = min(degrees - df + 1, inference.df)
            p_values.append(fdtrc(df, rest, statistics[-1] * hotelling / df))
    return WaldTest(min(statistics), df, float(max(p_values)))


def _wishart_degrees(inference: Inference, combinations: Array) -> float:
    """Return those of the groups' covariance: for equal groups, their number less 1."""
    degrees, count = (
        inference.n_groups - 1 if inference.n_groups else np.inf,
        len(combinations),
    )
    if inference.leverages is not None:
        degrees = max(inference.leverages.of_all(combinations), 1)
    if degrees < count - THIRD_PRECISION:
        raise ValueError(
            f"Too few groups bear on these {count} terms for a joint test: they leave "
            f"{degrees:.3g} degrees of freedom. Test fewer terms at once, or use finer "
            "groups."
        )
    return degrees
