"""LiteRT files."""

import tempfile
import zipfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_nin.common import require
from keras_nin.serving.servable import Servable


def write(servable: Servable, path: Path, calibration: np.ndarray | None) -> None:
    require("ai_edge_litert", "export")
    archive = keras.export.ExportArchive()
    archive.track(servable.model)
    archive.add_endpoint("serving_default", servable.outputs, [servable.spec])
    with tempfile.TemporaryDirectory() as folder:
        archive.write_out(folder, verbose=False)
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if calibration is not None:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
            converter.representative_dataset = lambda: ([image[None]] for image in calibration)
        path.write_bytes(converter.convert())
    # LiteRT's convention for labels: the model doubles as a zip archive.
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("labels.txt", servable.labels_text)


def run(path: Path, images: np.ndarray) -> np.ndarray:
    interpreter = require("ai_edge_litert.interpreter", "export").Interpreter(model_content=path.read_bytes())
    return np.asarray(interpreter.get_signature_runner()(images=images)["probabilities"])
