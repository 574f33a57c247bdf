"""Local response normalisation (Krizhevsky, Sutskever and Hinton 2012, section 3.3)."""

from typing import Any, Literal

import numpy as np
from keras import ops

from keras_nin.layers.base import Layer
from keras_nin.layers.types import Shape, Tensor
from keras_nin_lite.checks import check_choice, check_count


class LRN(Layer):
    """Divides each channel by `(k + c * the sum of squares over n neighbouring channels) ** beta`.

    Args:
        n, k, alpha, beta: the defaults are the paper's.
        convention: `"paper"` takes `c = alpha`. `"caffe"` takes `c = alpha / n`, as PyTorch does too.

    Example:
        >>> LRN(k=1.0, convention="caffe")(np.ones((1, 4, 4, 96))).shape
        TensorShape([1, 4, 4, 96])
    """

    def __init__(
        self,
        n: int = 5,
        k: float = 2.0,
        alpha: float = 1e-4,
        beta: float = 0.75,
        convention: Literal["paper", "caffe"] = "paper",
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_count("n", n)
        if n % 2 == 0:
            raise ValueError(f"`n` must be odd, so that the window is centred. Received: n={n}")
        check_choice("convention", convention, ("paper", "caffe"))
        self.n = n
        self.k = k
        self.alpha = alpha
        self.beta = beta
        self.convention = convention

    def call(self, inputs: Tensor) -> Tensor:
        x = ops.cast(inputs, "float32")  # The squares overflow float16.
        channels = np.arange(x.shape[-1])
        c = self.alpha / self.n if self.convention == "caffe" else self.alpha
        # One product with a banded matrix is faster than n shifted additions.
        band = (c * (np.abs(channels[:, None] - channels) <= self.n // 2)).astype("float32")
        energy = self.k + ops.conv(x * x, band[None, None], data_format="channels_last")
        if self.beta == 0.75:  # Roots are several times faster than a general power.
            root = ops.rsqrt(energy)
            factor = root * ops.sqrt(root)
        else:
            factor = ops.power(energy, -self.beta)
        return ops.cast(x * factor, inputs.dtype)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
