"""Gives an ONNX model a second input, for uint8 pictures of any size. A caller feeds either of the two."""

from typing import TYPE_CHECKING

import tensorflow as tf

from keras_nin.layers.types import Tensor
from keras_nin.serving.framing import in_frame, scaled_by_products
from keras_nin_lite.checks import require
from keras_nin_lite.engines import INPUT, PICTURES
from keras_nin_lite.pictures.frame import Frame

if TYPE_CHECKING:
    from onnx import GraphProto, ModelProto

OPSET = 18  # The first in which an optional input may be left out.
FRAMED = "framed_images"


def add_pictures_input(model: "ModelProto", frame: Frame) -> None:
    onnx = require("onnx", "export")
    helper = onnx.helper
    graph = model.graph
    for node in graph.node:
        node.input[:] = [FRAMED if name == INPUT else name for name in node.input]

    [images] = graph.input
    as_given = helper.make_graph(
        [helper.make_node("OptionalGetElement", [INPUT], ["given_images"])],
        "as_given",
        [],
        [helper.make_value_info("given_images", images.type)],
    )
    branches = {"then_branch": _resizing(frame), "else_branch": as_given}
    graph.node.insert(0, helper.make_node("If", ["has_pictures"], [FRAMED], **branches))
    graph.node.insert(0, helper.make_node("OptionalHasElement", [PICTURES], ["has_pictures"]))
    graph.value_info.append(helper.make_value_info(FRAMED, images.type))

    pictures = helper.make_tensor_type_proto(onnx.TensorProto.UINT8, ["batch", "height", "width", "channels"])
    graph.input.append(helper.make_value_info(PICTURES, helper.make_optional_type_proto(pictures)))
    images.type.CopyFrom(helper.make_optional_type_proto(images.type))


def _resizing(frame: Frame) -> "GraphProto":
    onnx = require("onnx", "export")

    def resize(pictures: Tensor) -> Tensor:
        with tf.name_scope("resizing"):  # Its names must differ from the network's.
            return tf.map_fn(lambda x: in_frame(x, frame, scaled_by_products), pictures, fn_output_signature=tf.float32)

    spec = tf.TensorSpec((None, None, None, None), tf.uint8, "given_pictures")
    converter = require("tf2onnx", "export").convert
    model, _ = converter.from_function(tf.function(resize, autograph=False), [spec], opset=OPSET)
    graph = onnx.compose.add_prefix_graph(model.graph, "resizing/")
    for loop in (node for node in graph.node if node.op_type == "Loop"):
        # The converter may omit that a loop's counter and condition are scalars, and ONNX Runtime must know.
        for source in onnx.helper.get_node_attr_value(loop, "body").input[:2]:
            source.type.tensor_type.shape.SetInParent()
    graph.node.insert(0, onnx.helper.make_node("OptionalGetElement", [PICTURES], [graph.input.pop().name]))
    return graph
