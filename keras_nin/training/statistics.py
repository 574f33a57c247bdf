"""Batch norm's statistics for inference."""

import math

import keras
import numpy as np

from keras_nin.models.inspection import convolutions
from keras_nin.models.rebuild import rebuild

BATCH_PIXELS = 500_000


def with_settled_statistics(network: keras.Model, images: np.ndarray) -> keras.Model:
    """A copy whose batch norm has the statistics of `images`.

    Those that training leaves are of the last few batches, which were augmented, and not of averaged weights.
    """
    if not any(unit.norm and unit.trainable for unit in convolutions(network)):
        return network
    network = rebuild(network, lambda layer: {"rate": 0.0} if isinstance(layer, keras.layers.Dropout) else {})
    batches = np.array_split(images, math.ceil(math.prod(images.shape[:3]) / BATCH_PIXELS))
    for seen, batch in enumerate(batches):
        for unit in convolutions(network):
            if unit.norm:
                unit.norm.momentum = seen / (seen + 1)
        network(batch.astype("float32"), training=True)
    return network
