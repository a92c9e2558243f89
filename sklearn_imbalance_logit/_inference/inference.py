"""All that a fitted model's intervals and tests need, without any training row."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from .._data.coordinates import Coordinates
from .._linalg.matrices import row_dots, shrunk, with_ones
from .._linalg.rank import null_components
from .._typing import Array, Matrix
from .estimates import Boundary, Errors, Estimates
from .profiles import Profiles
from .sandwich import Sandwich

KINDS = ("population", "conditional", "model")
METHODS = ("profile", "wald")
# A row with a larger entry is scaled down, so that its variance cannot overflow.
_LARGEST_ENTRY = float(np.finfo(np.float64).max) ** (1 / 8)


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
    n_groups, df : 0 and infinity without groups. ``df`` is that of Student's t.
    boundary : sets the bounds of diverging terms, which have no sandwich.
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
    n_groups: int
    df: float
    profiles: Profiles
    boundary: Boundary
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

    def rivals(self, kind: str) -> list[tuple[Array, float]]:
        """Return covariances of ``theta``, each with the df of its Student's t.

        An interval is the widest that they give, and a p-value the largest.
        """
        if kind == "conditional":
            return [(self.conditional.corrected, self.df)]
        if kind == "model":
            return [(self.model, np.inf)]
        model = self.model.copy() if self.count_variance else self.model
        if self.count_variance:
            model[0, 0] -= self.count_variance
        return [(model, np.inf), (self.population.corrected, self.df)]

    def errors(self, combinations: Matrix, kind: str) -> Errors:
        """Return the standard errors of each row of ``combinations @ theta``."""
        matrices, df = zip(*self.rivals(kind), strict=True)
        variances = [row_dots(combinations, combinations @ m) for m in matrices]
        return Errors(np.sqrt(np.maximum(variances, 0)), np.array(df)[:, None])

    def wald(
        self, shown: Array, center: Array, combinations: Matrix, level: float, kind: str
    ) -> Estimates:
        """Return Wald's intervals for what varies as ``combinations @ theta``."""
        return self.errors(combinations, kind).wald(shown, center, level)

    @np.errstate(all="ignore")
    def coefficients(
        self, level: float, kind: str, method: str, with_p_values: bool = True
    ) -> Estimates:
        """Return the table of the terms. Diverging ones are always profiled."""
        terms, diverging = self.terms, self.status == "diverging"
        errors = self.errors(terms, kind)
        table = errors.wald(self.shown(kind), terms @ self.center(kind), level)
        profiled = diverging | (
            method == "profile" and kind != "conditional" and self.has_profiles
        )
        # The root of the deviance stands where Wald's ratio to the model's error did.
        unit = self.errors(terms, "model").largest
        boundary = Boundary() if kind == "model" else self.boundary
        goals = np.where(
            diverging,
            boundary.root(level),
            errors.half_width(level) / unit,
        )
        for column, sign in ((table.lower, -1), (table.upper, 1)):
            column[profiled] = self.profiles.value_at(sign * goals)[profiled]
        if with_p_values:
            roots = self.profiles.root_at_zero()
            table.p_value[profiled] = np.where(
                diverging, boundary.p_value(roots), errors.p_value(roots * unit)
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

    def score_intervals(self, batches: Iterable[Matrix], level: float) -> Array:
        """Return an interval for each row's log-odds.

        A row that diverging terms move gets their intervals added to Wald's.
        """
        ends = np.empty((2, 0))
        if len(self.pivots):
            table = self.coefficients(level, "population", "profile", False)
            ends = np.array([table.lower, table.upper]) - self.coordinates.raw(
                self.theta
            )
            ends = ends[:, self.pivots]
        return np.concatenate([self._score_intervals(X, level, ends) for X in batches])

    def _score_intervals(self, X: Matrix, level: float, ends: Array) -> Array:
        rows, divisor = shrunk(self.rows(X), _LARGEST_ENTRY)
        half = self.errors(rows, "population").half_width(level)
        intervals = (rows @ self.theta)[:, None] + half[:, None] * [-1, 1]
        if ends.size:
            drift = self.drift(rows)
            index, direction = np.nonzero(drift)
            moves = np.sort(drift[index, direction] * ends[:, direction], axis=0)
            np.add.at(intervals, index, moves.T)
        with np.errstate(over="ignore"):
            return intervals * np.reshape(divisor, (-1, 1))
