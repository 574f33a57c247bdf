"""Batch norm's statistics for inference.

Those that training leaves are of the last few batches, which were augmented, and not of averaged weights.
"""

import math

import keras
import numpy as np

from keras_nin import layers
from keras_nin.graph.engine import keras_predictor
from keras_nin.graph.inspection import convolutions, walk
from keras_nin.graph.rebuild import rebuild
from keras_nin_lite.data.dataset import Split
from keras_nin_lite.files import Json

BATCH_PIXELS = 500_000
NORMS = (layers.BatchNorm, keras.layers.BatchNormalization)


def _norms(network: keras.Model) -> list[keras.Layer]:
    candidates = [*(unit.norm for unit in convolutions(network)), *walk(network)]
    return [layer for layer in candidates if isinstance(layer, NORMS) and layer.trainable]


def has_statistics(network: keras.Model) -> bool:
    return bool(_norms(network))


def plain_copy(network: keras.Model, precision: str = "float32") -> keras.Model:
    """A copy that drops nothing in training, so that its batch norm meets what it will at inference."""

    def edit(layer: keras.Layer) -> Json:
        if isinstance(layer, keras.layers.Dropout | layers.StochasticDepth):
            return {"rate": 0.0}
        return {"stochastic_depth": 0.0} if isinstance(layer, layers.MLPConv) else {}

    return rebuild(network, edit, precision=precision)


def settle(copy: keras.Model, images: np.ndarray) -> None:
    """Give a `plain_copy` the statistics of `images`."""
    norms = _norms(copy)
    batches = np.array_split(images, math.ceil(math.prod(images.shape[:3]) / BATCH_PIXELS)) if norms else []
    for seen, batch in enumerate(batches):
        for norm in norms:
            norm.momentum = seen / (seen + 1)
        copy(batch.astype("float32"), training=True)


def probabilities_of(model: keras.Model, split: Split) -> np.ndarray:
    predictor = keras_predictor(model)
    return np.concatenate([predictor.probabilities(images) for images, _ in split.batches()])
