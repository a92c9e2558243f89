"""Each variable's part in a row's log-odds."""

from typing import Any

import numpy as np
from scipy import sparse

from .._design.design import Design, Values
from .._extras import import_extra
from .._linalg.matrices import beside, dense
from .._typing import Array
from .._validation.features import name_variables


def explained(model: Any, X: Any) -> Any:
    """Return what a fitted classifier's ``explain`` does."""
    (slopes, _), design = model._linear_part, model._design_
    typical: Any = None if model._means_ is None else model._means_ * slopes
    if design is not None:
        names = [variable.name for variable in design.variables]
        parts = _by_variable(design, model._values(X), slopes, typical)
    else:
        names, parts = name_variables(model), model._term_matrix(X) * slopes
        parts = parts if typical is None else dense(parts) - typical
    if model._remainder:
        rest = model.decision_function(X) - model.baseline_ - parts.sum(axis=1)
        names, parts = [*names, model._remainder], beside(parts, rest[:, None])
    if not hasattr(X, "iloc"):
        return sparse.csr_array(parts) if sparse.issparse(parts) else parts
    frame = import_extra("pandas", "pandas").DataFrame(dense(parts), X.index, names)
    frame.attrs["baseline"] = model.baseline_
    return frame


def _by_variable(
    design: Design, values: Values, slopes: Array, typical: Array
) -> Array:
    parts = {each.name: np.zeros(len(values[0])) for each in design.variables}
    for term, scores in zip(design.terms, design.scores(values, slopes), strict=True):
        for name in term.variables:
            parts[name] += (scores - typical[term.columns].sum()) / len(term.variables)
    return np.column_stack(list(parts.values()))
