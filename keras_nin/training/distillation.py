"""Learning from a teacher: its softened answers (Hinton et al. 2015), and its feature maps (Romero et al. 2015)."""

import math

import keras
import numpy as np
import tensorflow as tf

from keras_nin import layers
from keras_nin.graph.backbone import OutputKind
from keras_nin.graph.inspection import input_shape_of
from keras_nin.graph.outputs import as_probabilities
from keras_nin.graph.rebuild import retrace
from keras_nin.layers.types import Tensor

# The teacher's share of the loss on the answers, how much both sides are softened for it, and each hint's weight.
TEACHER_SHARE = 0.8
SOFTENING = 2.0
HINT_WEIGHT = 6.0


def with_hints(model: keras.Model, kind: OutputKind, columns: list[int] | None = None) -> keras.Model:
    """The same layers, giving probabilities, then the maps of the last mlpconv and of that two thirds of the way in.

    `columns` puts the classes in another order.
    """
    maps = []

    def call(layer: keras.Layer, *args: Tensor, **kwargs: Tensor) -> Tensor:
        outputs = layer(*args, **kwargs)
        if isinstance(layer, layers.MLPConv) and layer in model.layers:  # A nested model has a graph of its own.
            maps.append(outputs)
        return outputs

    traced = retrace(model, call, input_shape_of(model))
    hints = [maps[-1], maps[math.ceil(len(maps) * 2 / 3) - 1]] if len(maps) > 2 else []
    probabilities = as_probabilities(traced.outputs[0], kind)
    if columns:
        probabilities = keras.ops.take(probabilities, np.array(columns), axis=1)
    return keras.Model(traced.inputs[0], {"probabilities": probabilities, "hints": hints})


def answer_loss(log_p: Tensor, teacher_log_p: Tensor) -> Tensor:
    """Each image's cross-entropy against the teacher, scaled so that softening leaves the gradient's size alone."""
    return SOFTENING**2 * tf.nn.softmax_cross_entropy_with_logits(
        tf.nn.softmax(teacher_log_p / SOFTENING), log_p / SOFTENING
    )


def hint_loss(maps: Tensor, teacher_maps: Tensor) -> Tensor:
    """The share of the teacher's variance that no linear function of the student's maps explains.

    That function is solved for in each batch, so it has no weights to train or to save.
    """
    x = _centred_rows(tf.image.resize(maps, tf.shape(teacher_maps)[1:3]))
    y = _centred_rows(teacher_maps)
    gram = tf.matmul(x, x, transpose_a=True)
    width = x.shape[1]
    ridge = (1e-3 * tf.linalg.trace(gram) / width + 1e-6) * tf.eye(width)
    best = tf.linalg.cholesky_solve(tf.linalg.cholesky(gram + ridge), tf.matmul(x, y, transpose_a=True))
    return tf.reduce_sum(tf.square(x @ tf.stop_gradient(best) - y)) / (tf.reduce_sum(tf.square(y)) + 1e-6)


def _centred_rows(maps: Tensor) -> Tensor:
    rows = tf.cast(tf.reshape(maps, (-1, maps.shape[-1])), tf.float32)
    return rows - tf.reduce_mean(rows, 0)
