"""Prediction in Python and in each exported format's runtime."""

import os
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import tensorflow as tf
from ai_edge_litert.interpreter import Interpreter
from peers import pytorch_nin, stock_nin
from timing import race
from training import NOISE

import keras_nin


def runner(path: Path) -> Callable[[np.ndarray], object]:
    if path.suffix == ".tflite":
        signature = Interpreter(model_content=path.read_bytes(), num_threads=os.cpu_count()).get_signature_runner()
        return lambda images: signature(images=images)
    if path.suffix == ".onnx":
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # It would slow the next rival.
        session = onnxruntime.InferenceSession(path, options)
        return lambda images: session.run(None, {"images": images})
    loaded = tf.saved_model.load(str(path))
    return lambda images: loaded.signatures["serving_default"](images=tf.constant(images))["probabilities"].numpy()


def prediction() -> None:
    stock = stock_nin()
    runners: dict[str, Callable[[np.ndarray], object]] = {"stock NIN, predict_on_batch": stock.predict_on_batch}
    with tempfile.TemporaryDirectory() as folder:
        for name in ("nin", "fastnin"):
            model = keras_nin.load_model(f"{name}:cifar10")
            runners[f"{name}, keras_nin.predict"] = partial(keras_nin.predict, model)
            runners[f"{name}, keras_nin.class_maps"] = partial(keras_nin.class_maps, model)
            for file in ("savedmodel", "float32.tflite", "int8.tflite", "float32.onnx", "int8.onnx"):
                done = keras_nin.export(model, Path(folder, f"{name}-{file}"), int8="int8" in file, data=NOISE)
                runners[f"{name}, {file}"] = runner(done.path)
    for count in (100, 1):
        images = np.random.default_rng(0).uniform(0, 255, (count, 32, 32, 3)).astype("float32")
        rivals = {name: partial(call, images) for name, call in runners.items()}
        race(f"Prediction, batch {count} (images)", {**rivals, **pytorch_nin(images)}, count, seconds=0.6)
    model = keras_nin.NIN()
    from_file: dict[str, Callable[[], object]] = {
        "load_image and model.predict": lambda: model.predict(
            keras_nin.load_image(keras_nin.SAMPLE_IMAGE, model)[None], verbose=0
        ),
        "keras_nin.predict": lambda: keras_nin.predict(model, keras_nin.SAMPLE_IMAGE),
        "keras_nin.explain": lambda: keras_nin.explain(model, keras_nin.SAMPLE_IMAGE),
    }
    race("The sample JPEG through NIN (pictures)", from_file, 1)
