"""Import of optional packages."""

from importlib import import_module
from types import ModuleType


def import_extra(module: str, extra: str) -> ModuleType:
    """Import ``module``, or say which extra provides it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"This needs {module.partition('.')[0]}. Install the {extra!r} extra of "
            f'sklearn-imbalance-logit: in its source folder, pip install ".[{extra}]".',
            name=error.name,
        ) from error
