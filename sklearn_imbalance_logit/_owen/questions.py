"""The Owen model's tests, contrasts and effects."""

from typing import Any

import numpy as np

from .._dask.pairing import in_memory
from .._data.blocks import Block
from .._design.features import refuse_unseen
from .._inference.anova import Hypothesis, adjusted, profiled_ratios
from .._inference.estimates import Estimates
from .._inference.hypotheses import WaldTest, contrast, joint_test, undetermined_terms
from .._inference.inference import Inference
from .._inference.risks import UnboundedError, compare_rows
from .._inference.summary import INTERCEPT, Summary, table_columns
from .._text import list_names
from .._typing import Array
from .._validation.features import name_terms, row_batches
from .._validation.frames import read_queries
from .._validation.parameters import check_choice
from .._validation.terms import read_contrasts, read_hypothesis
from .._validation.weights import check_weights
from .header import describe_fit, describe_odds, describe_risk
from .margins import Margins
from .results import hypotheses_of
from .tables import TableMethods


class QuestionMethods(TableMethods):
    """The methods that ask about several terms at once."""

    def anova(self, *, kind: str = "population") -> Summary:
        """Test each variable, or each term of the formula, by its likelihood ratio.

        A term is tested after all the others that do not contain it (type II).

        Parameters
        ----------
        kind : {"population", "model"}, default="population"
            ``"population"`` applies Rao and Scott's adjustment, for groups, sampling
            weights and a wrong model. ``"model"`` is the plain chi-squared test.

        Returns
        -------
        Summary
            A row for each term, with ``statistic``, ``df``, ``design_effect`` and
            ``p_value``. The statistic is the rise in deviance without the term.
        """
        check_choice("kind", kind, ("population", "model"))
        self._refuse_smooth_tests()
        inference, design = self._prepared(kind), self._design_
        if (
            self._settings_["C"] != np.inf
            or not inference.has_profiles
            or not inference.model.any()
        ):
            raise ValueError(
                "A likelihood-ratio test needs a finite fit without a ridge. Use "
                "wald_test, or refit at C=np.inf: with firth=True, if the classes are "
                "separated."
            )
        if design is None:
            names = name_terms(self)
            hypotheses = [
                Hypothesis(np.array([i + 1]), np.empty(0, int))
                for i in range(len(names))
            ]
            ratios = profiled_ratios(inference)
        else:
            names, hypotheses = (
                [term.name for term in design.terms],
                hypotheses_of(design),
            )
            assert inference.likelihood_ratios is not None
            ratios = inference.likelihood_ratios
        shown = [
            i
            for i, h in enumerate(hypotheses)
            if "offset" not in inference.status[h.tested]
        ]
        deviances, df = ratios[:, shown]
        tests = [
            adjusted(inference, hypotheses[i], ratios[0, i], ratios[1, i], kind)
            for i in shown
        ]
        effects, p_values = np.reshape(tests, (-1, 2)).T
        header = describe_fit(self, 0.95, kind, "likelihood ratio, type II")
        header["Tests"] = header.pop("Intervals").partition(", ")[2]
        columns = {
            "statistic": deviances,
            "df": df.astype(int),
            "design_effect": effects,
            "p_value": p_values,
        }
        return Summary(
            header,
            [names[i] for i in shown],
            columns | {"status": np.where(df, "ok", "aliased")},
        )

    def wald_test(
        self, terms: Any, *, kind: str = "population", feature_names: Any = None
    ) -> WaldTest:
        """Test that several slopes, or combinations of them, are all zero.

        Parameters
        ----------
        terms : list of str or int, or array-like of shape (n_contrasts, n_terms)
            Slopes by name or position, of which any that is aliased is passed over. A
            variable's name stands for all its terms. Or a row of weights for each
            combination.
        kind : {"population", "conditional", "model"}, default="population"
            As in :meth:`conf_int`.
        feature_names : array-like of str, default=None
            Names for the columns, as in :meth:`summary`.

        Returns
        -------
        WaldTest
            It has ``statistic``, ``df`` and ``p_value``.
        """
        self._refuse_smooth_tests()
        inference, names = self._prepared(kind), name_terms(self, feature_names)
        weights, listed = read_hypothesis(terms, names, self._design_)
        estimated = weights @ (inference.status != "aliased") > 0
        if listed and estimated.any():
            weights = weights[estimated]
        _require_determined(inference, undetermined_terms(inference, weights), names)
        return joint_test(inference, weights, kind)

    def contrast(
        self,
        weights: Any,
        confidence_level: float = 0.95,
        kind: str = "population",
        event: Any = None,
        *,
        feature_names: Any = None,
    ) -> Summary:
        """Estimate weighted sums of the slopes, such as one level against another.

        Parameters
        ----------
        weights : dict, or array-like of shape (n_contrasts, n_terms)
            A weight for each of some names or positions, or a row for each sum.
        confidence_level : float, default=0.95
            Between 0 and 1.
        kind : {"population", "conditional", "model"}, default="population"
            As in :meth:`conf_int`.
        event : label, default=None
            The class whose odds are shown. By default ``classes_[1]``.
        feature_names : array-like of str, default=None
            Names for the columns, as in :meth:`summary`.

        Returns
        -------
        Summary
            A row for each sum, with Wald's interval and its odds ratio.
        """
        inference, sign = self._prepared(kind, confidence_level), self._orient(event)
        names = name_terms(self, feature_names)
        matrix = read_contrasts(weights, names)
        _require_determined(inference, undetermined_terms(inference, matrix), names)
        table = contrast(inference, matrix, confidence_level, kind).times(sign)
        return Summary(
            describe_odds(self, sign)
            | describe_fit(self, confidence_level, kind, "Wald"),
            [_spell(row, [INTERCEPT, *names]) for row in matrix],
            table_columns(table, np.full(len(matrix), "ok"), odds_ratios=True),
        )

    def marginal_effects(
        self,
        X: Any,
        confidence_level: float = 0.95,
        kind: str = "population",
        event: Any = None,
        *,
        sample_weight: Any = None,
        feature_names: Any = None,
    ) -> Summary:
        """Return each variable's effect on the probability, averaged over some rows.

        A level gets its change from the reference, a 0/1 variable its change from 0 to
        1, and any other its derivative. All of a variable's terms move with it. In a
        bare matrix, dummies that exclude each other count as one factor, and a visible
        product or power of other columns is refused.

        Parameters
        ----------
        X : {array-like, sparse matrix} of shape (n_rows, n_features)
            The rows to average over.
        confidence_level : float, default=0.95
            Between 0 and 1.
        kind : {"population", "conditional", "model"}, default="population"
            As in :meth:`conf_int`.
        event : label, default=None
            The class whose probability is meant. By default ``classes_[1]``.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights in the average.
        feature_names : array-like of str, default=None
            Names for the columns, as in :meth:`summary`.

        Returns
        -------
        Summary
            A row for each number, and for each level but a reference.
        """
        inference, sign = self._prepared(kind, confidence_level), self._orient(event)
        X, sample_weight = in_memory(X, sample_weight=sample_weight)
        margins, design = (
            Margins(inference, confidence_level, kind, sign, self._undetermined_rows),
            self._design_,
        )
        if design is None:
            rows = margins.of_columns(
                self._blocks(X, sample_weight), name_terms(self, feature_names)
            )
        else:
            table = read_queries(self, design, X)
            weight = check_weights(sample_weight, len(next(iter(table.values()))))
            rows = list(margins.of_variables(design, table, weight))
        names, tables, status = zip(*rows, strict=True)
        header = describe_risk(self, sign, "average marginal effect")
        header |= describe_fit(self, confidence_level, kind, "Wald")
        columns = table_columns(
            Estimates(*np.hstack(tables)), np.array(status), odds_ratios=False
        )
        return Summary(header, list(names), columns)

    def compare(
        self,
        X1: Any,
        X0: Any,
        scale: str = "difference",
        confidence_level: float = 0.95,
        kind: str = "population",
        event: Any = None,
        *,
        sample_weight: Any = None,
        feature_names: Any = None,
    ) -> Summary:
        """Compare the mean probabilities of two sets of rows.

        Parameters
        ----------
        X1, X0 : {array-like, sparse matrix} of shape (n_rows, n_features)
            Often the same rows, with and without an exposure. Their lengths may differ.
        scale : {"difference", "ratio"}, default="difference"
            The risk difference or the risk ratio, of ``X1`` against ``X0``.
        confidence_level : float, default=0.95
            Between 0 and 1.
        kind : {"population", "conditional", "model"}, default="population"
            As in :meth:`conf_int`.
        event : label, default=None
            The class whose probability is meant. By default ``classes_[1]``.
        sample_weight : array-like of shape (n_rows,), default=None
            The rows' weights in both means.
        feature_names : array-like of str, default=None
            Names for the columns, for the sake of an error's message.

        Returns
        -------
        Summary
            One row. A ratio's ``std_error`` is that of its logarithm.
        """
        inference, sign = self._prepared(kind, confidence_level), self._orient(event)
        check_choice("scale", scale, ("difference", "ratio"))
        names = name_terms(self, feature_names)
        sets = [
            self._compared(*in_memory(X, sample_weight=sample_weight)) for X in (X1, X0)
        ]
        ratio = scale == "ratio"
        try:
            table = compare_rows(inference, sets, ratio, confidence_level, kind, sign)
        except UnboundedError:
            culprits = np.flatnonzero(inference.status == "diverging")
            raise _undetermined(inference, culprits, names) from None
        header = describe_risk(self, sign, f"risk {scale}")
        if ratio:
            with np.errstate(over="ignore"):
                estimate, lower, upper = np.exp(
                    [table.estimate, table.lower, table.upper]
                )
            table = table._replace(estimate=estimate, lower=lower, upper=upper)
            header["Std err"] = "on the log scale"
        method = "Wald, on the log scale" if ratio else "Wald, on the logit scale"
        header |= describe_fit(self, confidence_level, kind, method)
        status = np.where(np.isnan(table.std_error), "diverging", "ok")
        return Summary(
            header, [f"risk {scale}"], table_columns(table, status, odds_ratios=False)
        )

    def _refuse_smooth_tests(self) -> None:
        if (design := getattr(self, "_design_", None)) is not None and design.smooth:
            raise ValueError(
                "Smooth terms have no tests, as the same rows chose and shrank them. "
                "Read summary() and effect_curve(), or fit a formula with splines."
            )

    def _compared(self, X: Any, sample_weight: Any) -> list[Block]:
        """Refuse rows about which the training data say nothing."""
        if (design := self._design_) is not None:
            for feature, values in zip(design.features, self._values(X), strict=True):
                refuse_unseen(feature, values)
        blocks = self._blocks(X, sample_weight)
        if any(self._undetermined_rows(block.X).any() for block in blocks):
            aliased = self.term_names_[self._prepared("model").status[1:] == "aliased"]
            raise ValueError(
                f"The answer would rest on {list_names(aliased.tolist())} (aliased): "
                "no training row was like some of these, as in an empty cell. Leave "
                "such rows out, or drop the redundant terms."
            )
        return blocks

    def _blocks(self, X: Any, sample_weight: Any) -> list[Block]:
        X = self._term_matrix(X)
        weight = check_weights(sample_weight, X.shape[0])
        return [
            Block(X[batch], weight=None if weight is None else weight[batch])
            for batch in row_batches(X.shape[0], 64 * X.shape[1], 4096)
        ]


def _require_determined(
    inference: Inference, culprits: Array, names: list[str]
) -> None:
    if len(culprits):
        raise _undetermined(inference, culprits, names)


def _undetermined(
    inference: Inference, culprits: Array, names: list[str]
) -> ValueError:
    status = inference.status[culprits[-1]]
    terms = [[INTERCEPT, *names][i] for i in culprits if inference.status[i] == status]
    advice = {
        "aliased": "which other columns make redundant. Name those, or all levels.",
        "offset": "whose slope is fixed as an offset.",
        "diverging": (
            "for which no finite estimate exists. Use anova() to test them, "
            "merge rare levels, or refit with firth=True."
        ),
    }
    return ValueError(
        f"The answer would rest on {list_names(terms)} ({status}), {advice[status]}"
    )


def _spell(weights: Array, names: list[str]) -> str:
    """Write a row of weights as a sum, with its positive parts first."""
    parts = [
        ("- " if weights[i] < 0 else "+ ")
        + (f"{abs(weights[i]):g} × " * (abs(float(weights[i])) != 1))
        + names[i]
        for i in sorted(np.flatnonzero(weights), key=lambda i: weights[i] < 0)
    ]
    return " ".join(parts).removeprefix("+ ")
