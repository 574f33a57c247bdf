"""The maxout activation (Goodfellow et al. 2013)."""

import functools
from typing import Any

from keras import ops

from keras_nin.common import Shape, Tensor, check_count
from keras_nin.layers.base import Layer


class Maxout(Layer):
    """Keeps the largest of every `pieces` adjacent channels, of dense or convolutional features.

    Example:
        >>> Maxout(pieces=5)(keras.layers.Dense(240 * 5)(np.ones((1, 784)))).shape
        TensorShape([1, 240])
    """

    def __init__(self, pieces: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("pieces", pieces)
        self.pieces = pieces

    def build(self, input_shape: Shape) -> None:
        self.compute_output_shape(input_shape)

    def call(self, inputs: Tensor) -> Tensor:
        # A reduction over a short last axis is not vectorised, and its gradient is worse. Long rows are.
        rows = ops.unstack(ops.transpose(ops.reshape(inputs, (-1, self.pieces))))
        units = inputs.shape[-1] // self.pieces
        return ops.reshape(functools.reduce(ops.maximum, rows), (*ops.shape(inputs)[:-1], units))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        if input_shape[-1] % self.pieces:
            raise ValueError(f"The channels must be a multiple of pieces={self.pieces}. Received: shape={input_shape}")
        return (*input_shape[:-1], input_shape[-1] // self.pieces)
