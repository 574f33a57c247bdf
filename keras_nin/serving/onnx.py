"""ONNX files."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import tensorflow as tf

from keras_nin.common import require
from keras_nin.serving.servable import Servable


def write(servable: Servable, path: Path, calibration: np.ndarray | None) -> None:
    onnx = require("onnx", "export")
    tf2onnx = require("tf2onnx", "export")
    function = tf.function(servable.outputs, autograph=False)
    model, _ = tf2onnx.convert.from_function(function, [servable.spec], opset=17)
    if calibration is not None:
        quantization = require("onnxruntime.quantization", "export")
        feeds = ({"images": batch} for batch in np.array_split(calibration, -(-len(calibration) // 10)))
        reader = SimpleNamespace(get_next=lambda: next(feeds, None))
        # Preprocessing and the softmax stay in float32. Unsigned activations are what x86's fast kernels take.
        quantized = ["Conv", "Relu", "MaxPool", "Add", "MatMul", "Gemm"]
        unsigned = quantization.QuantType.QUInt8
        quantization.quantize_static(
            model, path, reader, op_types_to_quantize=quantized, per_channel=True, activation_type=unsigned
        )
        model = onnx.load(path, format="protobuf")
    onnx.helper.set_model_props(model, {"class_names": json.dumps(servable.names)})
    path.write_bytes(model.SerializeToString())


def run(path: Path, images: np.ndarray) -> np.ndarray:
    session = require("onnxruntime", "export").InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    return np.asarray(session.run(["probabilities"], {"images": images})[0])
