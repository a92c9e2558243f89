"""All that a fitted model's intervals and tests need, without any training row."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from .._data.coordinates import Coordinates
from .._linalg.matrices import dense, row_dots, scale_rows, with_ones
from .._linalg.rank import null_components
from .._typing import Array, Matrix
from .profiles import Profiles
from .sandwich import Sandwich

KINDS = ("population", "conditional", "model")
METHODS = ("profile", "wald")


class Estimates(NamedTuple):
    """The columns of a table. A number that is undefined is NaN."""

    estimate: Array
    std_error: Array
    lower: Array
    upper: Array
    p_value: Array

    def times(self, sign: int) -> "Estimates":
        """Return the same for the other class's log-odds, if ``sign`` is -1."""
        lower, upper = (sign * np.array([self.lower, self.upper]) + 0.0)[::sign]
        return self._replace(
            estimate=sign * self.estimate + 0.0, lower=lower, upper=upper
        )


@dataclass(frozen=True)
class Inference:
    """For the log-odds of ``classes_[1]``. A *term* is a raw intercept or slope.

    Attributes
    ----------
    reported : the terms that tables show, which a prior may have shrunk.
    status : "ok", "aliased", "offset", "diverging" or "penalized" for each term.
    theta, limit : the centres of the intervals, and of the conditional ones. These and
        the covariances are in ``coordinates``.
    model : the inverse of the Hessian.
    count_variance : the part of its intercept's variance that a known rate removes.
    df : of Student's t; infinite without groups.
    design_effect : widens the bounds of diverging terms, which have no sandwich.
    directions, pivots : the recession directions, and the term that measures each.
    null : for each aliased term, the slopes of a combination that is constant.
    counts : the events and the rows at which each column is 1; NaN unless it is 0/1.
    has_profiles : if not, only diverging terms have nodes, and a prior gives those
        terms a covariance.
    """

    reported: Array
    status: Array
    coordinates: Coordinates
    theta: Array
    limit: Array
    model: Array
    population: Sandwich
    conditional: Sandwich
    count_variance: float
    df: float
    profiles: Profiles
    design_effect: float
    directions: Array
    pivots: Array
    null: Array
    counts: Array | None
    has_profiles: bool = True

    @property
    def terms(self) -> Array:
        """The combination of ``theta`` that gives each term, as rows."""
        return self.coordinates.raw(np.eye(len(self.theta)))

    def center(self, kind: str) -> Array:
        return self.limit if kind == "conditional" else self.theta

    def shown(self, kind: str) -> Array:
        """Return the terms to show. The conditional interval has its own, of β*."""
        own = kind == "conditional" and (self.limit != self.theta).any()
        return self.coordinates.raw(self.limit) if own else self.reported

    def covariance(self, kind: str) -> Array:
        """Return the asymptotic covariance of the terms."""
        matrix = self.model if kind == "model" else getattr(self, kind).asymptotic
        matrix = self.coordinates.raw(self.coordinates.raw(matrix).T)
        unknown = (self.status == "diverging") & self.has_profiles
        matrix[unknown] = np.nan
        return (matrix + matrix.T) / 2

    def rivals(self, kind: str) -> list[Array]:
        """Return the covariances of ``theta``, of which an interval takes the wider."""
        if kind != "population":
            return [self.model if kind == "model" else self.conditional.corrected]
        model = self.model.copy() if self.count_variance else self.model
        if self.count_variance:
            model[0, 0] -= self.count_variance
        return [model, self.population.corrected]

    def std_errors(self, combinations: Matrix, kind: str) -> Array:
        """Return the standard error of each row of ``combinations @ theta``."""
        forms = [row_dots(combinations, combinations @ m) for m in self.rivals(kind)]
        return np.sqrt(np.maximum(np.max(forms, axis=0), 0))

    def degrees_of_freedom(self, kind: str) -> float:
        return np.inf if kind == "model" else self.df

    def quantile(self, level: float, kind: str) -> float:
        return -stdtrit(self.degrees_of_freedom(kind), (1 - level) / 2)

    def wald(
        self, shown: Array, center: Array, combinations: Matrix, level: float, kind: str
    ) -> Estimates:
        """Return Wald's intervals for what varies as ``combinations @ theta``."""
        error = self.std_errors(combinations, kind)
        half = self.quantile(level, kind) * error
        with np.errstate(all="ignore"):
            ratio = np.where(center == 0, 0, np.abs(center) / error)
        p_value = 2 * stdtr(self.degrees_of_freedom(kind), -ratio)
        return Estimates(shown, error, center - half, center + half, p_value)

    def coefficients(
        self, level: float, kind: str, method: str, with_p_values: bool = True
    ) -> Estimates:
        """Return the table of the terms. Diverging ones are always profiled."""
        terms, diverging = self.terms, self.status == "diverging"
        table = self.wald(
            self.shown(kind), terms @ self.center(kind), terms, level, kind
        )
        profiled = diverging.copy()
        if method == "profile" and kind != "conditional":
            profiled |= np.isfinite(self.profiles.roots[:, 0])
        with np.errstate(all="ignore"):
            widening = table.std_error / self.std_errors(terms, "model")
        widening[diverging] = 1 if kind == "model" else np.sqrt(self.design_effect)
        # On the boundary, the drop in log-likelihood is minus the log of the chance of
        # such data. That gives the rule of three, where chi-squared would miss 15%.
        quantiles = np.where(
            diverging, np.sqrt(-2 * np.log1p(-level)), self.quantile(level, kind)
        )
        for column, sign in ((table.lower, -1), (table.upper, 1)):
            column[profiled] = self.profiles.value_at(sign * quantiles * widening)[
                profiled
            ]
        if with_p_values:
            with np.errstate(all="ignore"):
                root = self.profiles.root_at_zero() / widening
            regular = 2 * stdtr(self.degrees_of_freedom(kind), -root)
            table.p_value[profiled] = np.where(
                diverging, np.exp(-(root**2) / 2), regular
            )[profiled]
        table.std_error[diverging] = np.nan
        for column in table[1:]:
            column[(self.status == "aliased") | (self.status == "offset")] = np.nan
        return table

    def rows(self, X: Matrix) -> Matrix:
        """Return each row's score as a combination of ``theta``."""
        return with_ones(self.coordinates.apply(X))

    def drift(self, combinations: Matrix) -> Array:
        """Return how each combination moves along each recession direction."""
        return null_components(combinations, self.directions)

    def score_intervals(self, X: Matrix, level: float) -> Array:
        """Return an interval for each row's log-odds.

        A row that diverging terms move gets their intervals added to Wald's.
        """
        rows, shrink = bounded_rows(self.rows(X))
        half = self.quantile(level, "population") * self.std_errors(rows, "population")
        intervals = (rows @ self.theta)[:, None] + half[:, None] * [-1, 1]
        if len(self.pivots):
            table = self.coefficients(level, "population", "profile", False)
            ends = np.array([table.lower, table.upper]) - self.coordinates.raw(
                self.theta
            )
            drift = self.drift(rows)
            index, direction = np.nonzero(drift)
            moves = np.sort(
                drift[index, direction] * ends[:, self.pivots[direction]], axis=0
            )
            np.add.at(intervals, index, moves.T)
        with np.errstate(over="ignore"):
            return intervals / shrink[:, None]


def bounded_rows(rows: Matrix) -> tuple[Matrix, Array]:
    """Scale down any row whose variance would overflow, and return the factors."""
    largest = np.finfo(np.float64).max ** (1 / 8)
    if abs(rows).max() <= largest:
        return rows, np.ones(rows.shape[0])
    shrink = largest / np.maximum(dense(abs(rows).max(axis=1)).ravel(), largest)
    return scale_rows(rows, shrink), shrink
