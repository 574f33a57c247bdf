"""What can be read off any Keras model, ours or one that a user built on ours."""

import hashlib
import math
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_nin import layers
from keras_nin.common import PathLike
from keras_nin.data.images import Frame
from keras_nin.layers.convolution import Convolution
from keras_nin.preprocessing import PCAWhitening

FIXED_SIZE = (
    keras.layers.Flatten,
    keras.layers.Reshape,
    layers.FractionalMaxPooling2D,
    layers.LocallyConnected2D,
    PCAWhitening,
)


def walk(layer: keras.Layer) -> Iterator[keras.Layer]:
    """A model's layers in order, through nested models."""
    if not isinstance(layer, keras.Model):
        yield layer
        return
    for inner in layer.layers:
        yield from walk(inner)


def find_layer(model: keras.Model, kind: type | tuple[type, ...]) -> Any:
    """The last layer of a kind, or `None`."""
    return next((layer for layer in reversed(list(walk(model))) if isinstance(layer, kind)), None)


def blueprint_of(model: keras.Model) -> dict[str, Any]:
    """The `family`, `variant` and `options` of one of our models, or nothing."""
    pixels = find_layer(model, layers.Pixels)
    return pixels.built_from if pixels else {}


def convolutions(layer: keras.Layer) -> list[Convolution]:
    """The convolutions inside the mlpconvs of a model or a layer."""
    blocks = (x.maps if isinstance(x, layers.GlobalAvgPoolClassifier) else x for x in walk(layer))
    return [convolution for x in blocks if isinstance(x, layers.MLPConv) for convolution in x.convolutions]


def last_weighted_layer(model: keras.Model) -> keras.Layer:
    return [layer for layer in walk(model) if layer.weights][-1]


def class_names_of(model: keras.Model) -> list[str] | None:
    """The names that the model carries for its own outputs. A classifier that others follow does not count."""
    for layer in reversed(list(walk(model))):
        if isinstance(layer, layers.Classifier):
            return layer.class_names and list(layer.class_names)
        if layer.weights:
            break
    return None


def input_shape_of(model: keras.Model) -> tuple[Any, ...]:
    inputs = getattr(model, "inputs", None) or []
    if len(inputs) != 1 or len(inputs[0].shape) != 4:
        raise ValueError(f"{model.name} must have one `keras.Input` shaped (height, width, channels).")
    return tuple(inputs[0].shape[1:])


def any_size(model: keras.Model) -> bool:
    """Whether a model's layers would take another input size."""
    return not any(isinstance(layer, FIXED_SIZE) for layer in walk(model))


def frame_of(model: keras.Model) -> Frame:
    """How picture files are sized and coloured for a model."""
    height, width, channels = input_shape_of(model)
    if channels not in (1, 3):
        raise ValueError(f"Picture files have 1 or 3 channels, and {model.name} takes {channels}.")
    pixels = find_layer(model, layers.Pixels)
    if pixels:
        return Frame((height or pixels.size[0], width or pixels.size[1]), channels, pixels.crop)
    return Frame((height, width) if height and width else None, channels)


def sized_frame_of(model: keras.Model, otherwise: tuple[int, int] | None = None) -> Frame:
    """`frame_of`, for work that needs one size. A model that takes any is given `otherwise`."""
    frame = frame_of(model)
    if not (size := frame.size or otherwise):
        raise ValueError(f"{model.name} takes any input size. Fix one with `keras_nin.fold(model, input_shape)`.")
    return Frame(size, frame.channels, frame.crop)


def named_weights(model: keras.Model) -> dict[str, np.ndarray]:
    return {f"{layer.name}/{i}": weight.numpy() for layer in model.layers for i, weight in enumerate(layer.weights)}


def weights_digest(model: keras.Model) -> str:
    return hashlib.sha256(b"".join(weight.tobytes() for weight in model.get_weights())).hexdigest()[:12]


def count_macs(model: keras.Model) -> int:
    """The multiply-adds of the convolutions and dense layers for one image. The input size must be fixed."""
    total = sum(math.prod(unit.kernel.shape) * math.prod(unit.map_shape[1:3]) for unit in convolutions(model))
    for layer in walk(model):
        layer = layer.dense if isinstance(layer, layers.DenseClassifier) else layer
        if isinstance(layer, keras.layers.Dense | layers.DropConnect | layers.LocallyConnected2D):
            total += math.prod(layer.kernel.shape)
        elif isinstance(layer, keras.layers.Conv2D):
            total += math.prod(layer.kernel.shape) * math.prod(layer.output.shape[1:3])
    return total


def read_keras_file(path: PathLike) -> keras.Model:
    if not Path(path).is_file():
        raise FileNotFoundError(f"There is no file {path}.")
    try:
        return keras.saving.load_model(path, compile=False)
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError) as error:
        cause = str(error).partition("\n")[0] if zipfile.is_zipfile(path) else "it is damaged, or not a .keras file."
        raise ValueError(f"Cannot load {path}: {cause}") from error
