"""How much each smooth term matters."""

from functools import partial

import numpy as np
from scipy import sparse

from .._data.blocks import Block
from .._data.rows import Rows
from .._design.design import Design, Term
from .._design.features import Tabulated
from .._inference.summary import Summary
from .._linalg.matrices import dense
from .._typing import Array, Matrix


def importances(design: Design, rows: Rows, slopes: Array) -> Array:
    """Return the standard deviation of each term's part in the rows' log-odds."""
    ends = [0, *(term.columns.stop for term in design.terms)]
    by_term = sparse.csc_array(
        (slopes, np.arange(len(slopes)), ends), (len(slopes), len(ends) - 1)
    )
    total, first, second = rows.reduce(
        partial(_moments, by_term if design.is_sparse else by_term.toarray())
    )
    return np.sqrt(np.maximum(second / total - (first / total) ** 2, 0))


def _moments(by_term: Matrix, block: Block) -> tuple[float, Array, Array]:
    parts, weights = dense(block.X @ by_term), block.weights
    return weights.sum(), weights @ parts, weights @ parts**2


def importance_table(design: Design, sizes: Array, header: dict[str, str]) -> Summary:
    """List the variables and the pairs, with those that matter most at the top."""
    order = np.argsort(-sizes, kind="stable")
    terms = [design.terms[i] for i in order]
    kinds = list(map(_kind, terms))
    return Summary(
        header,
        [term.name for term in terms],
        {"importance": sizes[order], "status": np.array(kinds)},
    )


def _kind(term: Term) -> str:
    first, *others = term.features
    if others or not isinstance(first, Tabulated):
        return "pair" if others else "factor" if term.factor else "offset"
    # A basis has a row for each bin, and one more.
    return (
        "curve" if len(first.basis) > 3 else "flag" if first.basis.any() else "constant"
    )
