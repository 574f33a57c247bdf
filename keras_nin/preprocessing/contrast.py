"""Contrast normalisation, as pylearn2 defines it for the Maxout and NIN papers."""

from typing import Any

import numpy as np
from keras import ops

from keras_nin.layers.base import Float32Layer
from keras_nin.layers.types import Shape, Tensor
from keras_nin.preprocessing.batching import as_batch
from keras_nin_lite.checks import check_count


class GlobalContrastNormalization(Float32Layer):
    """Subtracts each image's mean and brings its L2 norm, not its standard deviation, to `scale`.

    Args:
        scale: each output image's L2 norm.

    Example:
        >>> round(float(np.linalg.norm(GlobalContrastNormalization()(np.random.rand(1, 8, 8, 3)))))
        55
    """

    def __init__(self, scale: float = 55.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.scale = scale

    def call(self, inputs: Tensor) -> Tensor:
        x = ops.cast(inputs, "float32")
        image = (-3, -2, -1)
        # Removing one pixel first makes a flat image exactly zero. Its mean alone would leave rounding to amplify.
        x = x - x[..., :1, :1, :1]
        x = x - ops.mean(x, image, keepdims=True)
        squares = ops.sum(x * x, image, keepdims=True) / self.scale**2
        return x * ops.rsqrt(ops.where(squares < 1e-16, 1.0, squares))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape


class LocalContrastNormalization(Float32Layer):
    """Subtracts a Gaussian blur from each channel, and divides by the local norm where that is above its mean.

    Args:
        size, sigma: of the zero-padded Gaussian window.
        centered: take the local norm after the subtraction, as the textbook does. pylearn2 takes it before.

    Example:
        >>> LocalContrastNormalization()(np.ones((1, 32, 32, 3))).shape
        TensorShape([1, 32, 32, 3])
    """

    def __init__(self, size: int = 7, sigma: float = 2.0, centered: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("size", size)
        self.size = size
        self.sigma = sigma
        self.centered = centered

    @as_batch
    def call(self, inputs: Tensor) -> Tensor:
        bell = np.exp(-((np.arange(self.size) - self.size // 2) ** 2) / (2 * self.sigma**2))
        window = np.outer(bell, bell) / bell.sum() ** 2
        kernel = np.tile(window[:, :, None, None], (1, 1, inputs.shape[-1], 1)).astype("float32")

        def blur(x: Tensor) -> Tensor:
            return ops.depthwise_conv(x, kernel, padding="same", data_format="channels_last")

        detail = inputs - blur(inputs)
        norm = ops.sqrt(blur(ops.square(detail if self.centered else inputs)) + 1e-20)
        return detail / ops.maximum(ops.maximum(norm, ops.mean(norm, (1, 2), keepdims=True)), 1e-4)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
