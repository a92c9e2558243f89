"""Imports run one way."""

import ast
from pathlib import Path

import pytest

import sklearn_imbalance_logit

ROOT = Path(sklearn_imbalance_logit.__file__).parent
LAYERS = [
    "_linalg",
    "_data",
    "_dask",
    "_glm",
    "_inference",
    "_design",
    "_validation",
    "_base",
]
FOR_ALL = {"_typing", "_extras", "_text", "exceptions"}


def imported(package):
    """Return the top-level parts of the package that one of them imports."""
    found = set()
    for path in (ROOT / package).rglob("*.py"):
        depth = len(path.relative_to(ROOT).parts)
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.level == depth:
                found.add(node.module.partition(".")[0])
    return found


@pytest.mark.parametrize("package", [*LAYERS, "_owen", "_minimax"])
def test_a_layer_imports_only_those_below_it(package):
    below = LAYERS[: LAYERS.index(package)] if package in LAYERS else LAYERS
    assert "_typing" in imported(package)
    assert imported(package) <= FOR_ALL.union(below)


def test_one_package_imports_dask():
    users = {
        path.relative_to(ROOT).parts[0]
        for path in ROOT.rglob("*.py")
        if 'import_extra("dask' in path.read_text(encoding="utf-8")
    }
    assert users == {"_dask"}
