"""The start of a vision transformer (Dosovitskiy et al. 2021)."""

from typing import Any

from keras import ops

from keras_nin.layers.base import Layer
from keras_nin.layers.types import Shape, Tensor


class PatchTokens(Layer):
    """Lines up a map of patches behind a class token, and adds a learnt vector for each place.

    Example:
        >>> PatchTokens()(np.ones((1, 4, 4, 8))).shape
        TensorShape([1, 17, 8])
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def build(self, input_shape: Shape) -> None:
        self.places = self.add_weight(self.compute_output_shape(input_shape)[1:], "random_normal", name="places")

    def call(self, inputs: Tensor) -> Tensor:
        count, width = self.places.shape
        # The class token is all in its place's vector.
        return ops.pad(ops.reshape(inputs, (-1, count - 1, width)), [(0, 0), (1, 0), (0, 0)]) + self.places

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, height, width, channels = input_shape
        return (batch, 1 + height * width, channels)
