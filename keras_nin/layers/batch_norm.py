"""Batch normalisation on TensorFlow's fused kernel."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_nin.layers.base import Layer
from keras_nin.layers.maxout import piece_major
from keras_nin.layers.types import Shape, Tensor


class BatchNorm(Layer):
    """Batch normalisation of (batch, height, width, channels) maps.

    Keras's own layer is built from a dozen float32 operations, which nearly doubles a bfloat16 training step.

    Args:
        scale: learn a scale as well as an offset.
        momentum: the share of the running statistics that each step keeps.
        epsilon: added to the variance.

    Example:
        >>> BatchNorm()(np.ones((2, 4, 4, 8)), training=True).shape
        TensorShape([2, 4, 4, 8])
    """

    def __init__(self, scale: bool = True, momentum: float = 0.8, epsilon: float = 1e-4, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = scale
        self.momentum = momentum
        self.epsilon = epsilon

    def build(self, input_shape: Shape) -> None:
        like = {"shape": input_shape[-1:], "autocast": False}
        running = {**like, "trainable": False, "aggregation": "mean"}
        self.gamma: keras.Variable = self.add_weight(name="gamma", initializer="ones", **like) if self.scale else None
        self.beta = self.add_weight(name="beta", initializer="zeros", **like)
        self.moving_mean = self.add_weight(name="moving_mean", initializer="zeros", **running)
        self.moving_variance = self.add_weight(name="moving_variance", initializer="ones", **running)

    def call(self, inputs: Tensor, training: bool | None = False, pieces: int = 1) -> Tensor:
        """With `pieces`, the channels come in `piece_major` order."""
        learning = bool(training and self.trainable)
        gamma = ops.convert_to_tensor(self.gamma) if self.scale else ops.ones(self.beta.shape, "float32")
        normalise = _fused if keras.backend.backend() == "tensorflow" else _portable
        running = (self.moving_mean, self.moving_variance)
        mean, variance = (None if learning else piece_major(variable, pieces) for variable in running)
        outputs, *found = normalise(
            inputs, piece_major(gamma, pieces), piece_major(self.beta, pieces), mean, variance, self.epsilon
        )
        if learning:
            for variable, value in zip(running, found, strict=True):
                unit_major = piece_major(value, variable.shape[0] // pieces)
                variable.assign(variable * self.momentum + unit_major * (1 - self.momentum))
        return outputs

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def affine(self) -> tuple[np.ndarray, np.ndarray]:
        """The factor and the shift that this layer applies at inference."""
        factor = (self.gamma.numpy() if self.scale else 1) / np.sqrt(self.moving_variance.numpy() + self.epsilon)
        return factor, self.beta.numpy() - factor * self.moving_mean.numpy()


def _fused(x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, variance: Tensor, epsilon: float) -> Tensor:
    import tensorflow as tf

    return tf.compat.v1.nn.fused_batch_norm(x, gamma, beta, mean, variance, epsilon, is_training=mean is None)


def _portable(x: Tensor, gamma: Tensor, beta: Tensor, mean: Tensor, variance: Tensor, epsilon: float) -> Tensor:
    wide = ops.cast(x, "float32")
    if mean is None:
        mean, variance = ops.moments(wide, axes=[0, 1, 2])
    return ops.cast((wide - mean) * ops.rsqrt(variance + epsilon) * gamma + beta, x.dtype), mean, variance
