"""Pixel scaling."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from keras import ops

from keras_nin.layers.base import Float32Layer
from keras_nin.layers.types import Shape, Tensor


class Standardize(Float32Layer):
    """Computes `(pixels - mean) / std`.

    Args:
        mean, std: each is one number, or one for each channel.

    Example:
        >>> float(Standardize(mean=128.0, std=64.0)(np.zeros((1, 1, 1, 3)))[0, 0, 0, 0])
        -2.0
    """

    def __init__(self, mean: float | Sequence[float] = 0.0, std: float | Sequence[float] = 1.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.mean = mean
        self.std = std

    def call(self, inputs: Tensor) -> Tensor:
        return (ops.cast(inputs, "float32") - np.asarray(self.mean, "float32")) * (1 / np.asarray(self.std)).astype(
            "float32"
        )

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
