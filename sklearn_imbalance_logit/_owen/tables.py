"""The Owen model's covariances, intervals and table of coefficients."""

from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from .._base.classifier import RareEventClassifier
from .._base.lazy import score_lazily
from .._dask.pieces import is_lazy
from .._inference.inference import KINDS, METHODS, Inference
from .._inference.summary import INTERCEPT, Summary, table_columns
from .._linalg.matrices import with_ones
from .._linalg.rank import null_components
from .._typing import Array, Matrix
from .._validation.features import name_terms, row_batches
from .._validation.labels import position_of
from .._validation.limits import check_interval_width
from .._validation.parameters import check_choice, check_flag, check_fraction
from ..exceptions import SizeLimitError
from .header import describe_fit, describe_model, describe_odds
from .importance import importance_table
from .layout import lay_out
from .penalized import BANDED_WIDTH, MODERATE_WIDTH


class TableMethods(RareEventClassifier):
    """The methods that read a fitted model's ``Inference`` term by term."""

    coef_: Array
    diagnostics_: dict[str, Any]
    _inference_: Inference | None
    _settings_: dict[str, Any]

    def _prepared(self, kind: str, confidence_level: float = 0.5) -> Inference:
        check_is_fitted(self)
        check_fraction("confidence_level", confidence_level)
        check_choice("kind", kind, KINDS)
        if self._inference_ is not None:
            return self._inference_
        if not (self.diagnostics_["n_events"] and self.diagnostics_["n_majority"]):
            raise ValueError("One class had no weight, so there are no intervals.")
        if self._settings_["ambiguous_weights"]:
            raise ValueError(
                "The weights were whole numbers, which could be counts of repeated "
                "rows or sampling weights, and the intervals of the two differ. Refit "
                "with weight_type='frequency' or weight_type='sampling'."
            )
        check_interval_width(self.coef_.shape[1])
        setting = self._settings_["intervals"]
        error = SizeLimitError if setting else ValueError
        most = (
            BANDED_WIDTH if self._design_ and self._design_.smooth else MODERATE_WIDTH
        )
        scope = f", which stops at {most} columns" if setting else ""
        raise error(
            f"No intervals were prepared, as the fit had intervals={setting!r}{scope}. "
            "Refit with intervals=True."
        )

    def _undetermined_rows(self, X: Matrix, origin: float = 1.0) -> Array:
        """Mark the rows whose scores depend on which of some terms was aliased.

        An empty cell of an interaction has such rows. At an ``origin`` of zero, the
        rows are changes.
        """
        inference, means = self._inference_, self._means_
        if self._design_ is None or self._settings_["C"] != np.inf:
            return np.zeros(X.shape[0], dtype=bool)
        assert inference is not None
        assert means is not None
        constants = -origin * null_components(means[None], inference.null)
        drift = null_components(with_ones(X), np.vstack([constants, inference.null]))
        return np.count_nonzero(drift, axis=1) > 0

    def _orient(self, event: Any) -> int:
        """Return +1 if a table is to speak of ``classes_[1]``, and otherwise -1."""
        return 1 if event is None or position_of(event, self.classes_, "event") else -1

    def covariance(self, kind: str = "population", *, intercept: bool = False) -> Array:
        """Return the asymptotic covariance of the slopes.

        Parameters
        ----------
        kind : {"population", "conditional", "model"}, default="population"
            ``"population"`` is the sandwich, which counts the sampling of both classes.
            ``"conditional"`` holds the events fixed, as Goldman and Zhang's theorem
            does. ``"model"`` is the inverse of the Hessian.
        intercept : bool, default=False
            Whether to put the intercept first, in a row and a column of its own.

        Returns
        -------
        ndarray of shape (n_terms, n_terms), or one more with ``intercept``
            Zero for aliased terms and an offset, which are held fixed. NaN for a
            diverging term.
        """
        inference = self._prepared(kind)
        check_flag("intercept", intercept)
        covariance = inference.covariance(kind)
        return covariance if intercept else covariance[1:, 1:]

    def conf_int(
        self,
        confidence_level: float = 0.95,
        kind: str = "population",
        *,
        method: str = "profile",
    ) -> Array:
        """Return a confidence interval for each slope. Read more in :ref:`intervals`.

        Parameters
        ----------
        confidence_level : float, default=0.95
            Between 0 and 1.
        kind : {"population", "conditional", "model"}, default="population"
            ``"population"`` covers the population's slope, even if the model is wrong.
            ``"model"`` trusts the model: at ``regime="finite"`` it is R's ``confint``.
            ``"conditional"`` covers the limit for these very events, as Wald's.
        method : {"profile", "wald"}, default="profile"
            From the profile likelihood, or symmetric. A diverging term has only the
            first.

        Returns
        -------
        ndarray of shape (n_terms, 2)
            Lower and upper ends, in the order of ``coef_[0]``. An aliased term and an
            offset have NaN. A diverging term is infinite on the side to which it runs.
        """
        inference = self._prepared(kind, confidence_level)
        check_choice("method", method, METHODS)
        table = inference.coefficients(confidence_level, kind, method, False)
        return np.column_stack([table.lower, table.upper])[1:]

    def predict_proba_interval(self, X: Any, confidence_level: float = 0.95) -> Array:
        """Return a confidence interval for each row's probability of ``classes_[1]``.

        Parameters
        ----------
        X : {array-like, sparse matrix, Dask collection} of shape (n_rows, n_features)
            The rows to score. Dask input gives a lazy Dask array.
        confidence_level : float, default=0.95
            Between 0 and 1.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            Lower and upper ends. A row that a diverging term moves reaches 0 or 1. One
            in an empty cell of an interaction reaches both.
        """
        inference = self._prepared("population", confidence_level)
        if is_lazy(X):
            method, template = "predict_proba_interval", np.empty((0, 2))
            return score_lazily(self, method, X, template, confidence_level)
        batches = (
            rows[each]
            for rows in self._term_batches(X)
            for each in row_batches(rows.shape[0], 64 * rows.shape[1], 4096)
        )
        unknown = [-np.inf, np.inf]
        ends = (
            np.where(self._undetermined_rows(rows)[:, None], unknown, each)
            for rows, each in inference.score_intervals(batches, confidence_level)
        )
        return expit(np.concatenate(list(ends)))

    def summary(
        self,
        confidence_level: float = 0.95,
        kind: str = "population",
        event: Any = None,
        *,
        method: str = "profile",
        feature_names: Any = None,
    ) -> Summary:
        """Return the table of coefficients, intervals, p-values and odds ratios.

        With ``smooth=True`` it lists the variables and pairs by importance instead.

        Parameters
        ----------
        confidence_level : float, default=0.95
            Between 0 and 1.
        kind : {"population", "conditional", "model"}, default="population"
            As in :meth:`conf_int`.
        event : label, default=None
            The class whose odds are shown. By default ``classes_[1]``, as in ``coef_``.
        method : {"profile", "wald"}, default="profile"
            As in :meth:`conf_int`. The p-values agree with the intervals.
        feature_names : array-like of str, default=None
            Names for the columns. In a pipeline, pass
            ``pipeline[:-1].get_feature_names_out()``.

        Returns
        -------
        Summary
            It prints as text and renders in a notebook, and has ``to_pandas()``,
            ``to_markdown()`` and ``to_latex()``.
        """
        check_is_fitted(self)
        if self._design_ is not None and "importances" in self._settings_:
            header = describe_odds(self, self._orient(event)) | describe_model(self)
            return importance_table(
                self._design_, self._settings_["importances"], header
            )
        inference = self._prepared(kind, confidence_level)
        check_choice("method", method, METHODS)
        sign, names = self._orient(event), name_terms(self, feature_names)
        table = inference.coefficients(confidence_level, kind, method).times(sign)
        counts = np.full((2, len(names) + 1), np.nan)
        if inference.counts is not None:
            counts[:, 1:] = inference.counts
        columns = table_columns(table, inference.status.copy(), odds_ratios=True)
        columns |= {"events": counts[0], "rows": counts[1]}
        if inference.predicting is not None:
            columns["prediction"] = sign * inference.predicting + 0.0
        profiled = method == "profile" and inference.reads_profiles(kind)
        header = describe_odds(self, sign) | describe_fit(
            self, confidence_level, kind, "profile" if profiled else "Wald"
        )
        if self.classes_[::sign][1] != self.rare_class_ and np.isfinite(counts).any():
            header["Events"] = "rows of the rare class, whose odds are not those shown"
        if (design := self._design_) is None:
            return Summary(header, [INTERCEPT, *names], columns)
        columns["status"][[1 + each.start for each in design.rebased_columns]] = (
            "reference"
        )
        lines = lay_out(design, columns, self.diagnostics_)
        return Summary(header, [INTERCEPT, *names], columns, lines)
