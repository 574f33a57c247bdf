"""The cost of a forward pass."""

import math
from collections.abc import Sequence

import keras

from keras_nin import layers
from keras_nin.graph.inspection import input_shape_of
from keras_nin.graph.steps import Graph
from keras_nin.layers.types import Shape


def count_macs(model: keras.Model, image_shape: Sequence[int] | None = None) -> int:
    """The multiply-adds of the convolutions and dense layers for one image, by default of the model's own size."""
    image_shape = image_shape or input_shape_of(model)
    if None in image_shape:
        raise ValueError(f"{model.name} takes any input size, so its cost depends on the image's.")
    return sum(layer_macs(*found) for found in Graph(model).shapes(image_shape))


def layer_macs(layer: keras.Operation, input_shape: Shape, output_shape: Shape) -> int:
    if isinstance(layer, layers.GlobalAvgPoolClassifier):
        return layer.maps.macs(input_shape) if layer.maps else 0
    if isinstance(layer, layers.MLPConv):
        return layer.macs(input_shape)
    if not isinstance(layer, keras.Layer):
        return 0
    # Every other layer uses each of its kernels once at each position.
    kernels = sum(math.prod(weight.shape) for weight in layer.weights if weight.name.endswith("kernel"))
    if not kernels or isinstance(layer, layers.LocallyConnected2D):  # Its kernel already has an axis of positions.
        return kernels
    positions = input_shape if isinstance(layer, keras.layers.Conv2DTranspose) else output_shape
    return int(kernels * math.prod(positions[1:-1]))
