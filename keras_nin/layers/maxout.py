"""The maxout activation (Goodfellow et al. 2013)."""

import functools
from typing import Any

import keras
from keras import ops

from keras_nin.layers.base import Layer
from keras_nin.layers.types import Shape, Tensor
from keras_nin_lite.checks import check_count


def piece_major(values: Tensor, pieces: int) -> Tensor:
    """Put every unit's first piece first, then every second: with two pieces, `abcdef` becomes `acebdf`."""
    if pieces in (1, values.shape[-1]):
        return values
    table = ops.reshape(values, (-1, values.shape[-1] // pieces, pieces))
    return ops.reshape(ops.transpose(table, (0, 2, 1)), ops.shape(values))


def max_over_pieces(maps: Tensor, pieces: int) -> Tensor:
    """`Maxout` of maps whose channels are in `piece_major` order, where it is one max pool."""
    batch, height, width, channels = ops.shape(maps)
    table = ops.reshape(maps, (-1, width, pieces, channels // pieces))
    with keras.name_scope("maxout"):  # Profiles tell it from spatial pooling by this.
        largest = ops.max_pool(table, (1, pieces), (1, pieces), data_format="channels_last")
    return ops.reshape(largest, (batch, height, width, channels // pieces))


class Maxout(Layer):
    """Keeps the largest of every `pieces` adjacent channels, of dense or convolutional features.

    Args:
        pieces: how many channels make one unit.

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
