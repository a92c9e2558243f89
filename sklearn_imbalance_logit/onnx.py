"""Importing this module lets skl2onnx export the Owen model, alone or in a pipeline.

It needs the ``onnx`` extra. The score is summed in double precision, whatever the
input's type, so columns that lie far from zero lose nothing more in the export.
Factors, missing values and smooth terms are exported, and a formula's transforms and
interactions are refused.
"""

from typing import Any

import numpy as np

from ._extras import import_extra
from ._owen.estimator import OwenLimitLogisticRegression
from ._owen.graph import Graph

__all__: list[str] = []

_skl2onnx = import_extra("skl2onnx", "onnx")
_ops = import_extra("skl2onnx.algebra.onnx_ops", "onnx")
_types = import_extra("skl2onnx.common.data_types", "onnx")


def _convert(scope: Any, operator: Any, container: Any) -> None:
    model, (label, probabilities) = operator.raw_operator, operator.outputs

    def node(name: str, *inputs: Any, **settings: Any) -> Any:
        build = getattr(_ops, f"Onnx{name}")
        version = 2 if name == "LabelEncoder" else container.target_opset
        return build(*inputs, op_version=version, **settings)

    def cast(value: Any, kind: Any, **settings: Any) -> Any:
        return node("Cast", value, to=_types.guess_proto_type(kind), **settings)

    signs = np.array([-1.0, 1.0])
    graph = Graph(node, operator.inputs, model.n_features_in_)
    scores = node("Mul", graph.linear_scores(model), signs)
    scores = result = node("Add", scores, model.intercept_ * signs)
    if not container.get_options(model, {"raw_scores": False})["raw_scores"]:
        # onnxruntime's Sigmoid has little relative accuracy near zero.
        result = node(
            "Reciprocal", node("Add", node("Exp", node("Neg", scores)), signs**2)
        )
    cast(result, probabilities.type, output_names=[probabilities]).add_to(
        scope, container
    )
    text = isinstance(label.type, _types.StringTensorType)
    classes = model.classes_.astype(str if text else np.int64)
    best = node("ArgMax", scores, axis=1, keepdims=0)
    node("Gather", classes, best, output_names=[label]).add_to(scope, container)


def _set_shapes(operator: Any) -> None:
    n_rows = operator.inputs[0].get_first_dimension()
    label, probabilities = operator.outputs
    probabilities.type.shape = [n_rows, 2]
    # As in skl2onnx's own converters, labels come out as integers or as text.
    text = operator.raw_operator.classes_.dtype.kind not in "biuf"
    label.type = (_types.StringTensorType if text else _types.Int64TensorType)([n_rows])


_skl2onnx.update_registered_converter(
    OwenLimitLogisticRegression,
    "OwenLimitLogisticRegression",
    _set_shapes,
    _convert,
    options={
        "zipmap": [True, False, "columns"],
        "nocl": [True, False],
        "output_class_labels": [False, True],
        "raw_scores": [True, False],
    },
)
