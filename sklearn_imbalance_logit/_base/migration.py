"""Bring the state of an earlier release to the current format.

A migration renames and rearranges numbers, and fits nothing.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import linalg, sparse

from .._linalg.matrices import dense, scale_rows, shifted, stack
from .._linalg.precision import HALF_PRECISION
from .._linalg.rank import null_components
from .._typing import Array, Matrix

State = dict[str, Any]

# The value of each later parameter that keeps the behaviour of a file without it.
_LATER_PARAMETERS: dict[str, State] = {
    "minimax": {
        "formula": None,
        "smooth": False,
        "calibrate": False,
        "offset": None,
        "warm_start": False,
    },
    "owen": {
        "formula": None,
        "smooth": False,
        "offset": None,
        "firth": False,
        "intervals": "auto",
        "warm_start": False,
    },
}


def migrate(schema: str, version: int, state: State) -> State:
    """Return the state of the estimator that ``schema`` names, in the current form."""
    if version == 1:
        state = {k: _decode(v) if k.startswith("_") else v for k, v in state.items()}
        marker, convert = _FROM_FORMAT_1[schema]
        if marker in state:
            state["_fitted"] = convert(state)
    if version <= 2 and "_fitted" in state and schema in _FROM_FORMAT_2:
        state = _FROM_FORMAT_2[schema](state)
    return _LATER_PARAMETERS.get(schema, {}) | state


def _owen_from_format_2(state: State) -> State:
    fitted, facts = state["_fitted"], state["diagnostics_"]
    later = {
        "leverages": None,
        "sampled": False,
        "references": None,
        "predicting": None,
        "trial_profiles": None,
        "likelihood_ratios": None,
        "factors": None,
    }
    inference = fitted["inference"] and later | fitted["inference"]
    chosen = fitted["settings"]["C"] == np.inf and np.isfinite(state["C_"])
    return state | {
        "_fitted": fitted | {"inference": inference} | _NO_DESIGN,
        "diagnostics_": facts | {"ridge_share": float(chosen)},
    }


def _minimax_from_format_2(state: State) -> State:
    return state | {"_fitted": state["_fitted"] | {"imputation": None} | _NO_DESIGN}


_NO_DESIGN = {"design": None, "medians": None, "means": None}
_FROM_FORMAT_2 = {"owen": _owen_from_format_2, "minimax": _minimax_from_format_2}


def _decode(value: Any) -> Any:
    """Turn the records of format 1 into dicts of their fields, and sparse arrays."""
    if type(value) is tuple:
        return tuple(map(_decode, value))
    if not (isinstance(value, dict) and "record" in value):
        return value
    if value.keys() == {"record", "parts", "shape"}:
        # A subclass's CSC matrix was marked as CSR too.
        by_rows = len(value["parts"][2]) == value["shape"][0] + 1
        layout = sparse.csr_array if by_rows else sparse.csc_array
        return layout(value["parts"], shape=value["shape"])
    if value.keys() == {"record", "fields"}:
        return {name: _decode(item) for name, item in value["fields"].items()}
    return value


# Each of the following takes its private attributes out of a fitted state, adds any
# public attribute that is new, and returns what ``_export`` would.


def _owen(state: State) -> State:
    old, sign, settings = (
        state.pop(f"_{n}_") for n in ("inference", "sign", "settings")
    )
    facts = state["diagnostics_"] = {"reason": None} | state["diagnostics_"]
    is_limit = state["regime_"] == "limit" and facts["limit_exists"]
    plain = np.isinf(settings["C"]) and not facts["weak_prior"]
    state["limit_coef_"] = state["coef_"].copy() if is_limit and plain else None
    state |= {"C_": float(settings["C"]), "log_likelihood_": np.nan}
    if old is not None:
        # Only now is it known to be narrow enough that a refit will not be refused.
        state["intervals"] = True
    return {
        "inference": old and _owen_inference(old, sign, facts),
        "settings": settings
        | {"firth": False, "intervals": True, "ambiguous_weights": False},
    }


def _owen_inference(old: State, sign: int, facts: State) -> State:
    sampling, divergence = old["sampling"], old["divergence"]
    inverse, theta = sampling["inverse_bread"], sign * old["theta"]
    upper, first = np.triu_indices(len(theta)), np.eye(len(theta))[0]
    count = (
        np.outer(first, sampling["count"]) + np.outer(sampling["count"], first)
    ) / 2

    def sandwich(extra: Array | float, *meats: str) -> State:
        return {
            key: (inverse @ sum(sampling[prefix + m] for m in meats) @ inverse + extra)[
                upper
            ]
            for key, prefix in (("asymptotic", ""), ("corrected", "adjusted_"))
        }

    raw = np.append(theta[0] - old["shift"] @ theta[1:], theta[1:])
    status = np.where(old["aliased"], "aliased", "ok").astype("U9")
    directions = divergence["escape"]
    status[divergence["terms"]] = "diverging" if directions.size else "penalized"
    # Let each direction move one term of its own by 1.
    moves = np.vstack([directions[0] - old["shift"] @ directions[1:], directions[1:]])
    pivots = linalg.qr(moves.T, mode="r", pivoting=True)[1][: moves.shape[1]]
    known_rate = not sampling["count"].any()
    events = (
        min(facts["event_weight"], facts["n_events"])
        if facts["weights"] == "sampling"
        else facts["event_weight"]
    )
    return {
        "reported": raw,
        "status": status,
        "coordinates": {"shift": old["shift"] if old["shift"].any() else None},
        "theta": theta,
        "limit": theta,
        "model": inverse[upper],
        "population": sandwich(count, "majority", "events"),
        "conditional": sandwich(0.0, "majority"),
        "count_variance": known_rate / events,
        "n_groups": 0,
        "df": np.inf,
        "profiles": _owen_bounds(divergence, sign * raw, sign),
        "boundary": {"df": 2, "design_effect": 1.0},
        "directions": np.linalg.solve(moves[pivots].T, directions.T).T,
        "pivots": pivots,
        "null": np.zeros((len(theta) - 1, np.count_nonzero(status == "aliased"))),
        "counts": None,
        "has_profiles": False,
    }


def _owen_bounds(divergence: State, estimates: Array, sign: int) -> State:
    """Turn the table of bounds, which had a fixed grid, into nodes of profiles."""
    roots = np.sqrt(2 * np.log(20) * 2.0 ** (np.arange(-24, 21) / 8))
    table, sides = (
        np.full((3, len(estimates), len(roots)), np.nan),
        np.zeros(len(estimates), int),
    )
    for term, side, bounds in zip(
        divergence["terms"], divergence["side"], divergence["table"], strict=True
    ):
        known = np.isfinite(bounds)
        if side and known.sum() > 1:
            # A bound never left its estimate out.
            values = (
                sign * side * np.minimum(side * bounds[known], side * estimates[term])
            )
            signed = -sign * side * roots[known]
            nodes = np.array([signed, values, np.gradient(values, signed)])
            table[:, term, : len(signed)] = nodes[:, :: -sign * side]
            sides[term] = sign * side
    return {"roots": table[0], "values": table[1], "slopes": table[2], "sides": sides}


def _minimax(state: State) -> State:
    model, _ = state.pop("_model_"), state.pop("_sign_")
    base = model["base"]
    parts = [base] if model["frontier"] is None else [base, model["frontier"]]
    # Each row was [1, x - shift], negated for the majority.
    signed = stack([part["rows"] for part in parts])
    sign = dense(signed[:, [0]]).ravel()
    X = scale_rows(signed[:, 1:], sign)
    X = X if model["shift"] is None else shifted(X, -model["shift"])
    weights = [
        np.ones(part["rows"].shape[0]) if part["weight"] is None else part["weight"]
        for part in parts
    ]
    # The parameter fit_intercept may have been set since the fit.
    has_intercept = any(0 in part["free"] for part in parts)
    state |= {"caution_": 1.0, "shift_": 0.0}
    return {
        "X": _unembedded(X, model["embedding"]),
        "is_event": sign > 0,
        "weight": np.concatenate(weights),
        "slope_precision": 1 / state["C_"],
        "intercept_precision": float(base["penalty"][0]) if has_intercept else np.inf,
        "offset": None,
        "start": None,
        "added_weight": 1.0,
        "penalty_share": model["penalty_share"],
        "log_odds_shift": state.pop("_offset_"),
    }


def _unembedded(X: Matrix, embedding: State | None) -> Matrix:
    """Return embedded rows on their raw columns. Their last coordinate is zero."""
    if embedding is None:
        return X
    if "used" in embedding:
        columns = np.flatnonzero(embedding["used"])[X.indices]
        shape = X.shape[0], len(embedding["used"])
        return sparse.csr_array((X.data, columns, X.indptr), shape=shape)
    shares: Array = X[:, :-1] @ embedding["mixing"].T
    if sparse.issparse(embedding["rows"]):
        # Most rows are themselves in the basis, and rounding must not fill them in.
        lengths = sparse.linalg.norm(embedding["rows"], axis=1)
        sizes = np.abs(shares) * lengths
        shares[sizes < HALF_PRECISION * sizes.max(axis=1, keepdims=True)] = 0
        shares = sparse.csr_array(shares)
    return shares @ embedding["rows"]


def _regressor(state: State) -> State:
    fit, embedding = state.pop("_fit_"), state.pop("_embedding_") or {}
    columns = None
    if "used" in embedding:
        columns = {
            "used": np.flatnonzero(embedding["used"]),
            "width": len(embedding["used"]),
        }
    # The intercept was held apart, by centring the rows.
    center, slopes, null = fit["center"], fit["slopes"], fit["escape"]
    inverse = np.pad(fit["inverse"], (1, 0))
    inverse[0, 1:] = inverse[1:, 0] = -center @ fit["inverse"]
    inverse[0, 0] = fit["base_leverage"] - center @ inverse[0, 1:]
    return {
        "columns": columns,
        "span": embedding if "rows" in embedding else None,
        "coordinates": {"shift": fit["shift"], "mixing": None},
        "theta": np.append(fit["level"] - center @ slopes, slopes),
        "inverse": inverse,
        "null_directions": np.vstack([-null_components(center[None], null), null]),
        "penalty_share": fit["share"],
    }


def _gaussian(state: State) -> State:
    for derived in ("_whitener_", "_escape_", "_peak_"):
        del state[derived]
    return _density(state)


def _density(state: State) -> State:
    return {"risk_bound": state.pop("_bound_")}


def _meta(state: State) -> State:
    return dict(zip(("X", "y", "weight"), state.pop("_training_"), strict=True))


# For each estimator, an attribute that shows that it was fitted, and its conversion.
_FROM_FORMAT_1: dict[str, tuple[str, Callable[[State], State]]] = {
    "owen": ("_inference_", _owen),
    "minimax": ("_model_", _minimax),
    "regressor": ("_fit_", _regressor),
    "gaussian": ("_bound_", _gaussian),
    "categorical": ("_bound_", _density),
    "meta": ("_training_", _meta),
}
