"""How far the deviance may rise at the bound of a diverging term."""

from .._data.basis import Basis
from .._glm.fit import Fit
from .estimates import Boundary
from .sandwich import Sandwiches

# With less curvature for each term, the other rows are all but separated, and their
# slopes are inflated. With more, a design effect would show only an odd row.
_LEAST_CURVATURE = 2


def choose_boundary(basis: Basis, fit: Fit, built: Sandwiches) -> Boundary:
    """Widen the rule of three for dependent rows, and for what the other terms add."""
    if fit.solution is None:
        return Boundary(max(len(basis.kept), 2))
    if not len(fit.pivots):
        return Boundary()
    df = _degrees(basis, fit)
    if built.n_groups or not fit.data.frequency:
        return Boundary(df, max(_design_effect(fit, built), 1))
    if fit.hessian[0, 0] < _LEAST_CURVATURE * len(fit.objective.free):
        # Further degrees of freedom have allowed for the same overfitting.
        return Boundary(df, max(_design_effect(fit, built) * 2 / df, 1))
    return Boundary(df)


def _degrees(basis: Basis, fit: Fit) -> float:
    """Count the directions, by the lesser share of a class that they separate.

    A level of one class is left out, since it needs no other term to separate it.
    """
    share = 1 - (fit.data.totals / basis.data.totals).max()
    if len(fit.pivots) * share <= 2:
        return 2
    pure = basis.data.unmixed.two_valued[fit.one_sided - 1].sum()
    return max(float((len(fit.pivots) - pure) * share), 2)


def _design_effect(fit: Fit, built: Sandwiches) -> float:
    """Return Rao and Scott's mean ratio of the sandwich to the model's covariance."""
    ratios = fit.factor.to_white(fit.factor.to_white(built.population.corrected).T)
    return float(ratios.diagonal()[len(ratios) > 1 :].mean())
