"""ONNX files."""

import json
import tempfile
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from keras_nin.serving.onnx_pictures import OPSET, add_pictures_input
from keras_nin.serving.servable import Servable
from keras_nin_lite.checks import require
from keras_nin_lite.engines import FAMILIAR, INPUT
from keras_nin_lite.exported import ONNX_CARD, ONNX_LABELS

if TYPE_CHECKING:
    from onnx import ModelProto
    from tf2onnx.graph import Graph, Node

# Preprocessing and the softmax stay in float32.
QUANTISED = ["Conv", "Relu", "MaxPool", "Add", "MatMul", "Gemm"]


def convert(servable: Servable, calibration: np.ndarray | None = None) -> bytes:
    """The file's content. With images to calibrate on, it is int8."""
    onnx = require("onnx", "export")
    function = tf.function(servable.outputs, autograph=False)
    converter = require("tf2onnx", "export").convert
    model, _ = converter.from_function(function, [servable.spec], opset=OPSET, custom_rewriter=[_without_erfc])
    if calibration is not None:
        model = onnx.load_from_string(_quantised(model, calibration))
    model.graph.output.sort(key=lambda output: servable.card.outputs.index(output.name))
    if servable.card.frame.channels in (1, 3):
        add_pictures_input(model, servable.card.frame)
    metadata = {ONNX_LABELS: json.dumps(servable.card.labels), ONNX_CARD: servable.card.to_json()}
    onnx.helper.set_model_props(model, metadata)
    return bytes(model.SerializeToString())


def _without_erfc(graph: "Graph", nodes: list["Node"]) -> list["Node"]:
    """GELU is made of `Erfc`, which ONNX lacks."""
    for node in [node for node in nodes if node.type == "Erfc"]:
        one = graph.make_const(f"{node.name}/one", np.array(1, "float32"))
        erf = graph.make_node("Erf", node.input)
        graph.replace_all_inputs(node.output[0], graph.make_node("Sub", [*one.output, *erf.output]).output[0])
        graph.remove_node(node.name)
    return list(graph.get_nodes())


def _quantised(model: "ModelProto", calibration: np.ndarray) -> bytes:
    quantization = require("onnxruntime.quantization", "export")
    feeds = ({INPUT: calibration[start : start + 10]} for start in range(0, len(calibration), 10))
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "float32.onnx")
        result = Path(folder, "int8.onnx")
        source.write_bytes(model.SerializeToString())
        quantization.quantize_static(
            source,
            result,
            SimpleNamespace(get_next=lambda: next(feeds, None)),
            op_types_to_quantize=QUANTISED,
            nodes_to_exclude=[node.name for node in model.graph.node if f"{FAMILIAR}/" in node.name],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,  # What x86's fast kernels take.
            # Without VNNI those kernels add two products in 16 bits, which only 7-bit weights cannot overflow.
            reduce_range=True,
        )
        return result.read_bytes()
