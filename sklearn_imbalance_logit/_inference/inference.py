"""All that a fitted model's intervals and tests need, without any training row."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from .._data.coordinates import Coordinates
from .._linalg.matrices import linear_scores, row_dots, shrunk, with_ones
from .._linalg.rank import null_components
from .._typing import Array, Matrix
from .estimates import Boundary, Errors, Estimates
from .group_leverage import GroupLeverages
from .profiles.table import Profiles
from .sandwich import Sandwich

KINDS = ("population", "conditional", "model")
METHODS = ("profile", "wald")
# A row with a larger entry is scaled down, so that its variance cannot overflow.
_LARGEST_ENTRY = float(np.finfo(np.float64).max) ** (1 / 8)


class References(NamedTuple):
    """Some ``levels``, each with a change in the raw terms that moves no score.

    That change is a column of ``null``, and moves the level by 1.
    """

    levels: Array
    null: Array


@dataclass(frozen=True)
class Inference:
    """For the log-odds of ``classes_[1]``. A *term* is a raw intercept or slope.

    Attributes
    ----------
    reported : the terms that tables show.
    status : "ok", "aliased", "offset" or "diverging" for each term. A model of format
        1 may also have "penalized".
    theta, limit : the centres of the intervals, and of the conditional ones. These and
        the covariances are in ``coordinates``.
    model : the inverse of the Hessian.
    count_variance : the part of its intercept's variance that a known rate removes.
    n_groups : 0 without groups.
    df : that of Student's t, or the most that the groups' ``leverages`` may give it.
    boundary : sets the bounds of diverging terms, which have no sandwich.
    directions, pivots : the recession directions, and the term that measures each.
    null : for each aliased term, the slopes of a combination that is constant.
    counts : the events and the rows at which each column is 1; NaN unless it is 0/1.
    has_profiles : False for smooth terms, and for a model of format 1. There only
        diverging terms have nodes, and a prior gives them a covariance.
    sampled : whether sampling weights have left the model's variance no meaning.
    references : the levels against which a factor is shown, if a ridge kept them all.
    predicting : the terms that predict, unless those are the ``reported`` ones.
    trial_profiles : with groups or sampling weights, the diverging terms' profiles once
        their rows are counted in trials.
    likelihood_ratios : for each of a design's terms, its deviance above its df.
    factors : a number for each column, shared by the dummies of one factor.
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
    leverages: GroupLeverages | None = None
    sampled: bool = False
    references: References | None = None
    predicting: Array | None = None
    trial_profiles: Profiles | None = None
    likelihood_ratios: Array | None = None
    factors: Array | None = None

    @property
    def terms(self) -> Array:
        """The combination of ``theta`` that gives each term, as rows."""
        return self.as_terms(np.eye(len(self.theta)))

    def as_terms(self, theta: Array) -> Array:
        """Map parameters, or columns of them, to the terms."""
        return against_references(self.coordinates.raw(theta), self.references)

    def center(self, kind: str) -> Array:
        return self.limit if kind == "conditional" else self.theta

    def shown(self, kind: str) -> Array:
        """Return the terms to show. The conditional interval has its own, of β*."""
        own = kind == "conditional" and (self.limit != self.theta).any()
        return self.as_terms(self.limit) if own else self.reported

    def reads_profiles(self, kind: str) -> bool:
        """Say whether a likelihood's shape guides the intervals of finite terms.

        That of dependent or unequally sampled rows does not.
        """
        independent = self.leverages is None and not self.sampled
        return self.has_profiles and (
            kind == "model" or (kind == "population" and independent)
        )

    def covariance(self, kind: str) -> Array:
        """Return the asymptotic covariance of the terms."""
        matrix = self.model if kind == "model" else getattr(self, kind).asymptotic
        matrix = self.as_terms(self.as_terms(matrix).T)
        unknown = (self.status == "diverging") & self.has_profiles
        matrix[unknown] = np.nan
        return (matrix + matrix.T) / 2

    def covariances(self, kind: str) -> list[tuple[Array, float]]:
        """Return a kind's covariances of ``theta``, each with its degrees of freedom.

        An interval is the widest that they give, and a p-value the largest.
        """
        if kind == "conditional":
            return [(self.conditional.corrected, self.df)]
        if kind == "model":
            return [(self.model, np.inf)]
        if self.sampled:
            return [(self.population.corrected, self.df)]
        model = self.model.copy() if self.count_variance else self.model
        if self.count_variance:
            model[0, 0] -= self.count_variance
        return [(model, np.inf), (self.population.corrected, self.df)]

    def errors(self, combinations: Matrix, kind: str) -> Errors:
        """Return the standard errors of each row of ``combinations @ theta``."""
        matrices, df = zip(*self.covariances(kind), strict=True)
        variances = [row_dots(combinations, combinations @ m) for m in matrices]
        degrees = np.array(df)[:, None]
        if self.leverages is not None and kind != "model":
            own = np.clip(self.leverages.of_each(combinations), 1, self.df)
            degrees = np.where(np.isinf(degrees), degrees, own)
        return Errors(np.sqrt(np.maximum(variances, 0)), degrees)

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
        profiled = diverging | (method == "profile" and self.reads_profiles(kind))
        # The root of the deviance stands where Wald's ratio to the model's error did.
        unit = self.errors(terms, "model").largest
        boundary = self.boundary.plain() if kind == "model" else self.boundary
        profiles = (
            self.profiles if kind == "model" else self.trial_profiles or self.profiles
        )
        goals = np.where(
            diverging,
            boundary.root(level),
            errors.half_width(level) / unit,
        )
        for column, sign in ((table.lower, -1), (table.upper, 1)):
            column[profiled] = profiles.value_at(sign * goals)[profiled]
        if with_p_values:
            roots = profiles.root_at_zero()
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

    def pivot_ranges(self, level: float, kind: str) -> Array:
        """Return how far down and up each recession direction may be taken."""
        if not len(self.pivots):
            return np.empty((2, 0))
        table = self.coefficients(level, kind, "profile", False)
        ends = np.array([table.lower, table.upper]) - self.coordinates.raw(self.theta)
        return ends[:, self.pivots]

    def score_ranges(self, rows: Matrix, ranges: Array) -> Array:
        """Return how far down and up those ranges may move each row's score."""
        moves = np.zeros((rows.shape[0], 2))
        if ranges.size:
            drift = self.drift(rows)
            index, direction = np.nonzero(drift)
            each = np.sort(drift[index, direction] * ranges[:, direction], axis=0)
            np.add.at(moves, index, each.T)
        return moves

    def score_intervals(
        self, batches: Iterable[Matrix], level: float
    ) -> Iterator[tuple[Matrix, Array]]:
        """Yield each batch, with an interval for each row's log-odds.

        A row that diverging terms move gets their intervals added to Wald's. An
        interval is stretched, if need be, to hold the score that predicts.
        """
        ranges = self.pivot_ranges(level, "population")
        return ((X, self._score_intervals(X, level, ranges)) for X in batches)

    def _score_intervals(self, X: Matrix, level: float, ranges: Array) -> Array:
        rows, divisor = shrunk(self.rows(X), _LARGEST_ENTRY)
        half = self.errors(rows, "population").half_width(level)
        intervals = (rows @ self.theta)[:, None] + half[:, None] * [-1, 1]
        intervals += self.score_ranges(rows, ranges)
        with np.errstate(over="ignore", invalid="ignore"):
            intervals *= np.reshape(divisor, (-1, 1))
            if self.predicting is not None:
                scores = linear_scores(X, self.predicting[1:], self.predicting[0])
                np.fmin(intervals[:, 0], scores, out=intervals[:, 0])
                np.fmax(intervals[:, 1], scores, out=intervals[:, 1])
        return intervals


def against_references(terms: Array, references: References | None) -> Array:
    """Move raw terms, or columns of them, until each reference level's is zero."""
    if references is None:
        return terms
    return terms - references.null @ terms[references.levels]
