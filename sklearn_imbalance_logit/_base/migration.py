"""Bring the state of an earlier release to the current format.

A migration renames and rearranges numbers, and fits nothing.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from .._linalg.matrices import dense, scale_rows, shifted, stack
from .._linalg.precision import HALF_PRECISION
from .._linalg.rank import null_components
from .._typing import Array, Matrix

State = dict[str, Any]

# The value of each later parameter that keeps the behaviour of a file without it.
_LATER_PARAMETERS: dict[str, State] = {
    "minimax": {"calibrate": False, "offset": None, "warm_start": False},
    "owen": {},
}


def migrate(schema: str, version: int, state: State) -> State:
    """Return the state of the estimator that ``schema`` names, in the current form."""
    if version == 1:
        state = {k: _decode(v) if k.startswith("_") else v for k, v in state.items()}
        marker, convert = _FROM_FORMAT_1[schema]
        if marker in state:
            state["_fitted"] = convert(state)
    return _LATER_PARAMETERS.get(schema, {}) | state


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
    names = "inference", "sign", "settings"
    return {name: state.pop(f"_{name}_") for name in names}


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
