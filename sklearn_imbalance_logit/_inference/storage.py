"""An ``Inference`` as plain arrays, as ``doc/saved_format.rst`` describes."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from .._data.coordinates import Coordinates
from .._typing import Array
from .estimates import Boundary
from .group_leverage import GroupLeverages
from .inference import Inference, References
from .profiles.table import Profiles
from .sandwich import Sandwich

_SANDWICHES = ("population", "conditional")


def export_inference(inference: Inference) -> dict[str, Any]:
    """Return the fields, with each symmetric matrix as its upper triangle."""
    saved = {each.name: getattr(inference, each.name) for each in fields(inference)}
    upper = np.triu_indices(len(inference.theta))
    saved["boundary"] = inference.boundary._asdict()
    saved["model"] = inference.model[upper]
    for name in _SANDWICHES:
        saved[name] = {key: m[upper] for key, m in saved[name]._asdict().items()}
    saved["leverages"] = inference.leverages and asdict(inference.leverages)
    saved["trial_profiles"] = inference.trial_profiles and asdict(
        inference.trial_profiles
    )
    saved["references"] = inference.references and inference.references._asdict()
    coordinates = inference.coordinates
    saved["coordinates"] = {"shift": coordinates.shift, "mixing": coordinates.mixing}
    return saved | {"profiles": asdict(inference.profiles)}


def restore_inference(saved: dict[str, Any]) -> Inference:
    """Undo ``export_inference``."""
    size = len(saved["theta"])
    upper = np.triu_indices(size)

    def matrix(triangle: Array) -> Array:
        whole = np.empty((size, size))
        whole[upper] = whole[upper[::-1]] = triangle
        return whole

    built: dict[str, Any] = {
        "boundary": Boundary(**saved["boundary"]),
        "model": matrix(saved["model"]),
        "coordinates": Coordinates(**saved["coordinates"]),
        "profiles": Profiles(**saved["profiles"]),
        "leverages": saved["leverages"] and GroupLeverages(**saved["leverages"]),
        "trial_profiles": saved["trial_profiles"]
        and Profiles(**saved["trial_profiles"]),
        "references": saved["references"] and References(**saved["references"]),
    }
    for name in _SANDWICHES:
        built[name] = Sandwich(**{key: matrix(m) for key, m in saved[name].items()})
    return Inference(**(saved | built))
