"""What can be read off a model's layers without following its graph."""

import hashlib
import zipfile
from collections.abc import Iterator
from pathlib import Path

import keras
import numpy as np

from keras_nin import layers
from keras_nin.layers.convolution import Convolution
from keras_nin.layers.types import Shape
from keras_nin_lite.files import Json, PathLike
from keras_nin_lite.pictures.frame import Frame


def walk(layer: keras.Layer) -> Iterator[keras.Layer]:
    """A model's layers, through nested models."""
    if not isinstance(layer, keras.Model):
        yield layer
        return
    for inner in layer.layers:
        yield from walk(inner)


def pixels_layer(model: keras.Model) -> layers.Pixels | None:
    return next((layer for layer in walk(model) if isinstance(layer, layers.Pixels)), None)


def blueprint_of(model: keras.Model) -> Json:
    """The `family`, `variant` and `options` of one of our models, or nothing."""
    pixels = pixels_layer(model)
    return pixels.built_from if pixels else {}


def convolutions(layer: keras.Layer) -> list[Convolution]:
    """The convolutions inside the mlpconvs of a model or a layer."""
    blocks = (x.maps if isinstance(x, layers.GlobalAvgPoolClassifier) else x for x in walk(layer))
    return [convolution for x in blocks if isinstance(x, layers.MLPConv) for convolution in x.convolutions]


def input_shape_of(model: keras.Model) -> Shape:
    inputs = getattr(model, "inputs", None) or []
    if len(inputs) != 1 or len(inputs[0].shape) != 4:
        raise ValueError(f"{model.name} must have one `keras.Input` shaped (height, width, channels).")
    return tuple(inputs[0].shape[1:])


def frame_of(model: keras.Model) -> Frame:
    """How picture files are sized and coloured for a model, with or without its top."""
    height, width, channels = input_shape_of(model)
    pixels = pixels_layer(model)
    if not pixels:
        return Frame((height, width) if height and width else None, channels)
    centre_ink = pixels.built_from.get("options", {}).get("centre_ink", False)
    return Frame((height or pixels.size[0], width or pixels.size[1]), channels, pixels.crop, centre_ink)


def named_weights(model: keras.Model) -> dict[str, np.ndarray]:
    return {f"{layer.name}/{i}": weight.numpy() for layer in model.layers for i, weight in enumerate(layer.weights)}


def weights_digest(model: keras.Model) -> str:
    return hashlib.sha256(b"".join(weight.tobytes() for weight in model.get_weights())).hexdigest()[:12]


def read_keras_file(path: PathLike) -> keras.Model:
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        return keras.saving.load_model(path, compile=False)
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0] if zipfile.is_zipfile(path) else "it is damaged, or not a .keras file."
        raise ValueError(f"Cannot load {path}: {cause}") from error
