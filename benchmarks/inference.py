"""Prediction in Python and in each exported format's runtime."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tensorflow as tf
from peers import pytorch_nin, pytorch_resnet18, stock_nin
from timing import race
from training import NOISE

import keras_nin
import keras_nin_lite


def runner(path: Path) -> Callable[[np.ndarray], object]:
    if path.is_file():
        return keras_nin_lite.open_predictor(path).predict
    loaded = tf.saved_model.load(str(path))
    return lambda images: loaded.signatures["serving_default"](images=tf.cast(images, tf.float32))[
        "probabilities"
    ].numpy()


def prediction() -> None:
    stock = stock_nin()
    runners: dict[str, Callable[[np.ndarray], object]] = {"stock NIN, predict_on_batch": stock.predict_on_batch}
    with tempfile.TemporaryDirectory() as folder:
        for name in ("nin", "fastnin"):
            model = keras_nin.load_model(f"{name}:cifar10")
            runners[f"{name}, predict by name"] = partial(keras_nin.predict, name)
            runners[f"{name}, predict, live model"] = partial(keras_nin.predict, model)
            runners[f"{name}, class_maps by name"] = partial(keras_nin.class_maps, name)
            runners[f"{name}, class_maps, live model"] = partial(keras_nin.class_maps, model)
            for file in ("savedmodel", "int8.tflite", "float32.onnx", "int8.onnx"):
                done = keras_nin.export(model, Path(folder, f"{name}-{file}"), int8="int8" in file, data=NOISE)
                runners[f"{name}, {file}"] = runner(done.path)
    for count in (100, 1):
        images = np.random.default_rng(0).integers(0, 256, (count, 32, 32, 3), "uint8")
        rivals = {name: partial(call, images) for name, call in runners.items()}
        race(
            f"Prediction, batch {count} (images)",
            {**pytorch_nin(images.astype("float32")), **rivals},
            count,
            seconds=0.6,
        )
    model = keras_nin.NIN()
    from_file: dict[str, Callable[[], object]] = {
        "load_image and model.predict": lambda: model.predict(
            keras_nin.load_image(keras_nin.SAMPLE_IMAGE, model)[None], verbose=0
        ),
        "keras_nin.predict": lambda: keras_nin.predict("nin", keras_nin.SAMPLE_IMAGE),
        "keras_nin.explain": lambda: keras_nin.explain("nin", keras_nin.SAMPLE_IMAGE),
    }
    race("The sample JPEG through NIN (pictures)", from_file, 1)


def photos() -> None:
    """The rival needs `pip install torch`."""
    size = keras_nin_lite.open_predictor("fastnin:photos").card.frame.shape
    model = keras_nin.load_model("fastnin:photos")
    for count in (1, 32):
        images = np.random.default_rng(0).integers(0, 256, (count, *size), "uint8")
        ours = {
            "photos, by name": partial(keras_nin.predict, "fastnin:photos", images),
            "photos, live model": partial(keras_nin.predict, model, images),
        }
        race(f"{size[0]} pixels, batch {count} (images)", {**pytorch_resnet18(images), **ours}, count, seconds=3)
