"""Sphinx settings. The build needs no network, and neither do its pages."""

import sys
from pathlib import Path

from sphinx_gallery.sorting import ExplicitOrder

import sklearn_imbalance_logit

# One example runs the benchmarks in worker processes, which copy this path.
sys.path.append(str(Path(__file__).resolve().parents[1]))

project = "sklearn-imbalance-logit"
copyright = "the sklearn-imbalance-logit developers"
release = sklearn_imbalance_logit.__version__

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
exclude_patterns = ["_build", "_templates", "examples"]
templates_path = ["_templates"]
autodoc_typehints = "none"
toc_object_entries_show_parents = "hide"
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "examples",
    "gallery_dirs": "auto_examples",
    "filename_pattern": r"\.py$",
    "within_subsection_order": ExplicitOrder(
        ["quickstart.py", "coefficients.py", "published_result.py", "*"]
    ),
    "download_all_examples": False,
    "write_computation_times": False,
    "capture_repr": ("_repr_html_",),
}

# The gallery's order is an object, which Sphinx cannot cache.
suppress_warnings = ["config.cache"]

html_theme = "pydata_sphinx_theme"
html_title = project
html_show_sourcelink = False
html_theme_options = {"navbar_align": "left", "show_toc_level": 1}
html_sidebars = {"benchmarks": [], "api": []}
