"""Fitted state: how it is replaced by ``fit``, saved and loaded."""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast

from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator

from ..exceptions import ModelFormatError

# Raise this, and migrate in __setstate__, whenever a saved name or meaning changes.
FORMAT_VERSION = 1

_Fit = TypeVar("_Fit", bound=Callable[..., Any])
_Class = TypeVar("_Class", bound=type)


def public(cls: _Class) -> _Class:
    """Make pickles name a class by its public path, so its module is free to move."""
    cls.__module__ = "sklearn_imbalance_logit"
    return cls


def atomic(fit: _Fit) -> _Fit:
    """Run ``fit`` on a blank twin, and adopt its state in one step if it succeeds."""

    @functools.wraps(fit)
    def atomic_fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        twin = object.__new__(type(self))
        vars(twin).update(
            (name, value)
            for name, value in vars(self).items()
            if not name.endswith("_")
        )
        fit(twin, *args, **kwargs)
        self.__dict__ = vars(twin)
        return self

    return cast(_Fit, atomic_fit)


class SavedEstimator(BaseEstimator):
    """An estimator that is saved as plain containers, arrays and a format number.

    A subclass lists in ``_records`` each dataclass that its fitted state uses,
    under the name by which saved models know it.
    """

    _records: ClassVar[dict[str, type]] = {}

    def __getstate__(self) -> dict[str, Any]:
        state = {
            name: self._pack(value) if name.startswith("_") else value
            for name, value in vars(self).items()
        }
        if state.pop("_metadata_request", None) is not None:
            routing = self.get_metadata_routing()
            state["_requests"] = {
                method: dict(getattr(routing, method).requests)
                for method in ("fit", "score", "predict")
                if hasattr(self, f"set_{method}_request")
            }
        return {**state, "_format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = dict(state)
        version = state.pop("_format_version")
        if version > FORMAT_VERSION:
            raise ModelFormatError(
                f"This {type(self).__name__} was saved in format {version}, and this "
                f"release reads formats up to {FORMAT_VERSION}. "
                "Upgrade sklearn-imbalance-logit to load it."
            )
        requests = state.pop("_requests", {})
        for name, value in state.items():
            setattr(self, name, self._unpack(value) if name.startswith("_") else value)
        with config_context(enable_metadata_routing=True):
            for method, aliases in requests.items():
                getattr(self, f"set_{method}_request")(**aliases)

    def _pack(self, value: Any) -> Any:
        if sparse.issparse(value):
            parts = (value.data, value.indices, value.indptr)
            return {"record": "csr", "parts": parts, "shape": value.shape}
        if isinstance(value, tuple):
            return tuple(map(self._pack, value))
        for name, record in self._records.items():
            if type(value) is record:
                fields = {
                    field.name: self._pack(getattr(value, field.name))
                    for field in dataclasses.fields(cast(Any, value))
                }
                return {"record": name, "fields": fields}
        return value

    def _unpack(self, value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(self._unpack, value))
        if not (isinstance(value, dict) and "record" in value):
            return value
        if value["record"] == "csr":
            return sparse.csr_array(value["parts"], shape=value["shape"])
        fields = {name: self._unpack(item) for name, item in value["fields"].items()}
        return self._records[value["record"]](**fields)
