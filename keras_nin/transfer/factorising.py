"""Starts a NIN from a teacher's filters. An mlpconv is a factorised convolution with a ReLU between the factors."""

import keras
import numpy as np

from keras_nin import layers
from keras_nin.graph.steps import Graph
from keras_nin.layers.convolution import Convolution
from keras_nin.layers.types import Tensor

# The narrow maps start this many standard deviations above zero, so that their ReLU hardly acts at first.
LIFT = 2.0


def start_from(student: keras.Model, teacher: keras.Model, images: np.ndarray) -> None:
    """Each of the student's layers gets the filters of its namesake, or their leading components on `images`."""

    def call(layer: keras.Operation, *args: Tensor, **kwargs: Tensor) -> Tensor:
        if isinstance(layer, layers.MLPConv | layers.Classifier):
            own = student.get_layer(layer.name)
            if len(own.weights) == len(layer.weights):
                own.set_weights(layer.get_weights())
            else:
                [whole] = layer.convolutions
                own.set_weights(_factors(whole, np.asarray(whole.convolve(args[0])), rank=own.filters[0]))
        return layer(*args, **kwargs)

    graph = Graph(teacher)
    graph.replay(keras.ops.convert_to_tensor(images, "float32"), graph.input, graph.output, call)


def _factors(whole: Convolution, outputs: np.ndarray, rank: int) -> list[np.ndarray]:
    """The kernel and bias of a narrow convolution, and of the 1x1 that widens its maps to nearly `outputs`."""
    rows = outputs.reshape(-1, outputs.shape[-1])
    mean = rows.mean(0, "float64").astype("float32")
    variances, vectors = np.linalg.eigh((rows - mean).T @ (rows - mean) / len(rows))
    spread = np.sqrt(np.maximum(variances[-rank:], 1e-8))
    narrow = vectors[:, -rank:] / spread
    widen = (vectors[:, -rank:] * spread).T
    kernel, bias = whole.get_weights()
    return [kernel @ narrow, (bias - mean) @ narrow + LIFT, widen[None, None], mean - LIFT * widen.sum(0)]
