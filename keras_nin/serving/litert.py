"""LiteRT files."""

import io
import tempfile
import zipfile

import keras
import numpy as np
import tensorflow as tf

from keras_nin.serving.servable import Servable
from keras_nin_lite.checks import require
from keras_nin_lite.exported import LITERT_CARD, LITERT_LABELS


def convert(servable: Servable, calibration: np.ndarray | None = None) -> bytes:
    """The file's content. With images to calibrate on, it is int8."""
    archive = keras.export.ExportArchive()
    archive.track(servable.model)
    archive.add_endpoint("serving_default", servable.outputs, [servable.spec])
    with tempfile.TemporaryDirectory() as folder:
        archive.write_out(folder, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if calibration is not None:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: ([image[None]] for image in calibration)
        file = io.BytesIO(_with_probabilities_first(converter.convert()))
    with zipfile.ZipFile(file, "a") as attachments:
        attachments.writestr(zipfile.ZipInfo(LITERT_LABELS), servable.labels_text)
        attachments.writestr(zipfile.ZipInfo(LITERT_CARD), servable.card.to_json())
    return file.getvalue()


def _with_probabilities_first(content: bytes) -> bytearray:
    """Apps read the first output, and the converter puts the class maps there."""
    schema = require("ai_edge_litert.schema_py_generated", "export")
    editable = bytearray(content)
    graph = schema.Model.GetRootAs(editable).Subgraphs(0)
    outputs = graph.OutputsAsNumpy()
    outputs[:] = sorted(outputs, key=lambda index: graph.Tensors(index).ShapeLength())
    return editable
