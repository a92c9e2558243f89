"""Fitted state: how it is replaced by ``fit``, saved and loaded.

The saved format is written down in ``doc/saved_format.rst``.
"""

import copy
import functools
from collections.abc import Callable
from typing import Any, ClassVar, Self, TypeVar, cast

from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator

from ..exceptions import ModelFormatError
from .migration import migrate

# Raise this, and add a step to ``migrate``, whenever a saved name or meaning changes.
FORMAT_VERSION = 3
# A fit on rows without names, or without columns, does not overwrite these.
_OPTIONAL = ("feature_names_in_", "n_features_in_")

_Fit = TypeVar("_Fit", bound=Callable[..., Any])


def atomic(fit: _Fit) -> _Fit:
    """Run ``fit`` on a shallow copy, and adopt its state in one step if it succeeds.

    The copy holds the previous fit, so ``fit`` must assign each of its attributes
    anew, and change none in place.
    """

    @functools.wraps(fit)
    def atomic_fit(self: Any, *args: Any, **kwargs: Any) -> Any:
        twin = copy.copy(self)
        for name in _OPTIONAL:
            vars(twin).pop(name, None)
        fit(twin, *args, **kwargs)
        self.__dict__ = vars(twin)
        return self

    return cast(_Fit, atomic_fit)


class SavedEstimator(BaseEstimator):
    """An estimator whose private fit is saved as plain containers, arrays and numbers.

    ``_export`` stands in for the attributes named in ``_private``. All others, a
    subclass's among them, are saved as they are. ``_schema`` names the estimator to
    the migrations.
    """

    _schema: ClassVar[str]
    _private: ClassVar[tuple[str, ...]]

    def _export(self) -> dict[str, Any]:
        """Return the quantities that define the fit. Dicts may nest, and hold CSR."""
        raise NotImplementedError

    def _restore(self, saved: dict[str, Any]) -> None:
        """Set the private attributes. The public ones are already in place."""
        raise NotImplementedError

    def __copy__(self) -> Self:
        twin = object.__new__(type(self))
        twin.__dict__.update(vars(self))
        return twin

    def __getstate__(self) -> dict[str, Any]:
        state = {k: v for k, v in vars(self).items() if k not in self._private}
        if len(state) < len(vars(self)):
            state["_fitted"] = _pack(self._export())
        if state.pop("_metadata_request", None) is not None:
            state["_requests"] = self._list_requests()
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
        state = migrate(self._schema, version, state)
        fitted, requests = state.pop("_fitted", None), state.pop("_requests", {})
        self.__dict__.update(state)
        if fitted is not None:
            self._restore(_unpack(fitted))
        with config_context(enable_metadata_routing=True):
            for method, aliases in requests.items():
                getattr(self, f"set_{method}_request")(**aliases)

    def _list_requests(self) -> dict[str, dict[str, Any]]:
        routing = self.get_metadata_routing()
        methods = [
            name.removeprefix("set_").removesuffix("_request")
            for name in dir(type(self))
            if name.startswith("set_") and name.endswith("_request")
        ]
        return {method: dict(getattr(routing, method).requests) for method in methods}


class Snapshot:
    """An estimator on its way to workers. Its fit travels whole, and is not rebuilt."""

    def __init__(self, estimator: SavedEstimator) -> None:
        self.shell = copy.copy(estimator)
        self.fit = {name: self.shell.__dict__.pop(name) for name in estimator._private}

    def estimator(self) -> Any:
        """Return an estimator that shares the original's arrays."""
        twin = copy.copy(self.shell)
        twin.__dict__.update(self.fit)
        return twin


def _pack(value: Any) -> Any:
    """Spell sparse arrays out, since SciPy's own pickles name its private modules."""
    if sparse.issparse(value):
        value = value.tocsr()
        return {"csr": (value.data, value.indices, value.indptr), "shape": value.shape}
    if type(value) is dict:
        return {name: _pack(item) for name, item in value.items()}
    return value


def _unpack(value: Any) -> Any:
    if type(value) is not dict:
        return value
    if value.keys() == {"csr", "shape"}:
        return sparse.csr_array(value["csr"], shape=value["shape"])
    return {name: _unpack(item) for name, item in value.items()}
