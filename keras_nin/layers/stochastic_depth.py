"""Stochastic depth (Huang et al. 2016)."""

from typing import Any

import keras
from keras import ops

from keras_nin.layers.base import Layer
from keras_nin.layers.types import Shape, Tensor
from keras_nin_lite.checks import check_rate


class StochasticDepth(Layer):
    """In training, zeroes a whole residual branch for a share `rate` of the images and scales up the rest.

    Args:
        rate: the chance that an image's branch is dropped.
        seed: for that draw.

    Example:
        >>> x = keras.Input((8, 8, 16))
        >>> y = x + StochasticDepth(0.1)(MLPConv([32, 16])(x))
    """

    def __init__(self, rate: float, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_rate("rate", rate)
        self.rate = rate
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)
        self.built = True

    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        if not training or not self.rate:
            return inputs
        per_image = (ops.shape(inputs)[0], *[1] * (len(inputs.shape) - 1))
        kept = keras.random.uniform(per_image, dtype="float32", seed=self.seed_generator) >= self.rate
        return inputs * ops.cast(kept, inputs.dtype) / (1 - self.rate)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
