"""Leave out what needs the ``onnx`` extra, which holds scikit-learn back, if absent."""

from importlib.util import find_spec

NEED_ONNX = [
    "sklearn_imbalance_logit/onnx.py",
    "tests/test_onnx.py",
    "doc/production.rst",
]
collect_ignore = [] if find_spec("skl2onnx") else NEED_ONNX
