"""Where a model finds the evidence for each class."""

import weakref
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_nin import layers
from keras_nin.common import Tensor
from keras_nin.data.images import UnreadablePicture
from keras_nin.inference.pictures import Images, picture_batches
from keras_nin.models.inspection import find_layer, input_shape_of, last_weighted_layer, walk
from keras_nin.models.rebuild import retrace
from keras_nin.models.registry import ModelLike, load_model
from keras_nin.models.running import outputs_of
from keras_nin.models.scores import output_kind

POOLS = (keras.layers.GlobalAveragePooling2D, keras.layers.GlobalMaxPooling2D, layers.GlobalAvgPoolClassifier)

_map_models: weakref.WeakKeyDictionary[keras.Model, keras.Model] = weakref.WeakKeyDictionary()


def class_maps(model: ModelLike, images: Images) -> np.ndarray:
    """The evidence for each class at each place, shaped (pictures, height, width, classes), from one forward pass.

    A map's average is its class's logit. `images` is as for `predict`. The model must end in global pooling, which
    may be followed by dense layers of your own.

    Example:
        >>> keras_nin.class_maps(keras_nin.NIN(), keras_nin.SAMPLE_IMAGE).shape
        (1, 8, 8, 10)
    """
    model = load_model(model)
    maps = []
    for _, batch in picture_batches(model, images):
        if isinstance(batch, UnreadablePicture):
            raise batch
        maps.append(maps_of(model, batch))
    if len({part.shape[1:] for part in maps}) != 1:
        raise ValueError("`class_maps` needs at least one picture, and pictures of one size.")
    return np.concatenate(maps)


def maps_of(model: keras.Model, batch: np.ndarray) -> np.ndarray:
    if model not in _map_models:
        _map_models[model] = _map_model(model)
    maps = np.asarray(outputs_of(_map_models[model], batch), "float32")
    return np.concatenate([-maps, maps], -1) / 2 if maps.shape[-1] == 1 else maps


def _map_model(model: keras.Model) -> keras.Model:
    """The same layers without the pooling and the softmax, so that the head scores every position."""
    output_kind(model)
    pool = find_layer(model, POOLS)
    last = last_weighted_layer(model)
    order = list(walk(model))
    if pool is None:
        raise ValueError(f"{model.name} has a fully connected head, so it has no class maps.")
    after = order[order.index(pool) + 1 :]

    def call(layer: keras.Layer, x: Tensor, *args: Any, **kwargs: Any) -> Tensor:
        if layer is pool:
            return pool.maps(x) if getattr(pool, "maps", None) else keras.layers.Identity()(x)
        if layer not in after:
            return layer(x, *args, **kwargs)
        if layer is last:
            return _at_each_position(lambda rows: _logits(layer, rows), x, model.outputs[0].shape[-1])
        past_logits = order.index(layer) > order.index(last)
        return x if past_logits else _at_each_position(layer, x, layer.output.shape[-1])

    return retrace(model, call, input_shape_of(model))


def _logits(layer: keras.Layer, rows: Tensor) -> Tensor:
    if isinstance(layer, layers.Classifier):
        return layer.logits(rows, False)
    return ops.add(ops.matmul(rows, layer.kernel), 0 if layer.bias is None else layer.bias)


def _at_each_position(function: Any, maps: Tensor, width: int) -> Tensor:
    def apply(x: Tensor) -> Tensor:
        return ops.reshape(function(ops.reshape(x, (-1, x.shape[-1]))), (*ops.shape(x)[:3], width))

    return keras.layers.Lambda(apply, output_shape=(*maps.shape[1:3], width))(maps)
