"""LiteRT files."""

import dataclasses
import io
import math
import tempfile
import zipfile
from typing import Any

import flatbuffers
import keras
import numpy as np
import tensorflow as tf

from keras_nin.layers.types import Tensor
from keras_nin.serving import mediapipe
from keras_nin.serving.servable import Servable
from keras_nin_lite.card import ModelCard
from keras_nin_lite.checks import require
from keras_nin_lite.engines import CLASS_MAPS, FAMILIAR
from keras_nin_lite.exported import LITERT_CARD, LITERT_LABELS

SCHEMA = "ai_edge_litert.schema_py_generated"


def convert(servable: Servable, calibration: np.ndarray | None = None) -> bytes:
    """The file's content. With images to calibrate on, it is int8."""
    shapes = {}

    def serve(images: Tensor) -> dict[str, Tensor]:
        """MediaPipe refuses a file unless every output is a row of floats for each picture."""
        outputs = servable.outputs(images)
        shapes.update({name: tuple(x.shape[1:]) for name, x in outputs.items()})
        return {name: tf.reshape(tf.cast(x, tf.float32), (-1, math.prod(shapes[name]))) for name, x in outputs.items()}

    archive = keras.export.ExportArchive()
    archive.track(servable.model)
    archive.add_endpoint("serving_default", serve, [servable.spec])
    with tempfile.TemporaryDirectory() as folder:
        archive.write_out(folder, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        content = converter.convert()
        if calibration is not None:
            content = _quantised(converter, content, calibration)
    card = dataclasses.replace(servable.card, map_size=list(shapes.get(CLASS_MAPS, ())[:2]) or None)
    file = io.BytesIO(_described(content, card))
    with zipfile.ZipFile(file, "a") as attachments:
        attachments.writestr(zipfile.ZipInfo(LITERT_LABELS), servable.labels_text)
        attachments.writestr(zipfile.ZipInfo(LITERT_CARD), card.to_json())
    return file.getvalue()


def _quantised(converter: tf.lite.TFLiteConverter, in_float32: bytes, calibration: np.ndarray) -> bytes:
    """Only the converter's debugger can leave some operations in float32."""
    names = [tensor.name.decode() for tensor in _parsed(in_float32).subgraphs[0].tensors]
    options = tf.lite.experimental.QuantizationDebugOptions(denylisted_nodes=[x for x in names if f"{FAMILIAR}/" in x])
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([image[None]] for image in calibration)
    debugger = tf.lite.experimental.QuantizationDebugger(
        converter=converter, debug_dataset=converter.representative_dataset, debug_options=options
    )
    return bytes(debugger.get_nondebug_quantized_model())


def _parsed(content: bytes) -> Any:
    return require(SCHEMA, "export").ModelT.InitFromPackedBuf(content, 0)


def _described(content: bytes, card: ModelCard) -> bytes:
    """With MediaPipe's metadata, and the outputs in the card's order, because apps read the first."""
    schema = require(SCHEMA, "export")
    model = _parsed(content)
    tensors = {output.name.decode(): output.tensorIndex for output in model.signatureDefs[0].outputs}
    model.subgraphs[0].outputs = [tensors[name] for name in card.outputs]

    entry = schema.MetadataT()
    entry.name = mediapipe.NAME
    entry.buffer = len(model.buffers)
    model.metadata = [*(model.metadata or ()), entry]
    model.buffers.append(schema.BufferT())
    model.buffers[-1].data = np.frombuffer(mediapipe.metadata(card), "uint8")

    builder = flatbuffers.Builder(len(content) + 65_536)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())
