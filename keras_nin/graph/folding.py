"""Train rich, ship plain."""

from collections.abc import Sequence

import keras

from keras_nin import layers
from keras_nin.graph.inspection import convolutions
from keras_nin.graph.rebuild import copy_weights, rebuild, with_options
from keras_nin_lite.files import Json


def folded(model: keras.Model, input_shape: Sequence[int | None] | None = None) -> keras.Model:
    """A float32 copy with each mlpconv's batch norm and whitening multiplied into its convolutions."""
    return rebuild(model, _edit, _transfer, input_shape=input_shape)


def _edit(layer: keras.Layer) -> Json:
    if isinstance(layer, layers.MLPConv):
        return {"batch_norm": False, "whiten": False}
    if isinstance(layer, layers.GlobalAvgPoolClassifier):
        return {"batch_norm": False}
    return with_options(layer, batch_norm=False) if isinstance(layer, layers.Pixels) else {}


def _transfer(old: keras.Layer, new: keras.Layer) -> None:
    if not convolutions(old):
        copy_weights(old, new)
    for rich, plain in zip(convolutions(old), convolutions(new), strict=True):
        kernel, bias = rich.folded()
        plain.kernel.assign(kernel)
        plain.bias.assign(bias)
        if isinstance(plain.activation, keras.Layer):
            copy_weights(rich.activation, plain.activation)
