"""The locally connected layer, which Keras 3 lacks."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_nin.layers.base import Layer, fresh_activation, fresh_initializer
from keras_nin.layers.types import Activation, Initializer, Regularizer, Shape, Tensor
from keras_nin_lite.checks import check_choice, check_count


class LocallyConnected2D(Layer):
    """A convolution with its own kernel and bias at every position.

    The kernel is shaped (positions, kernel_size * kernel_size * channels, filters), so the input size is fixed.

    Args:
        filters, kernel_size, strides, padding, activation, kernel_initializer, kernel_regularizer: as in `Conv2D`.

    Example:
        >>> LocallyConnected2D(16, 3, padding="same")(np.ones((1, 4, 4, 64))).shape
        TensorShape([1, 4, 4, 16])
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int,
        strides: int = 1,
        padding: str = "valid",
        activation: Activation = None,
        kernel_initializer: Initializer = "glorot_uniform",
        kernel_regularizer: Regularizer = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        for name, value in {"filters": filters, "kernel_size": kernel_size, "strides": strides}.items():
            check_count(name, value)
        check_choice("padding", padding, ("same", "valid"))
        self.filters = filters
        self.kernel_size = kernel_size
        self.strides = strides
        self.padding = padding
        self.activation = fresh_activation(activation, self.inherited())
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)

    def build(self, input_shape: Shape) -> None:
        self.map_shape = self.compute_output_shape(input_shape)
        _, rows, columns, _ = self.map_shape

        def initializer(shape: Shape, dtype: str | None = None) -> Tensor:
            # Drawn as a matrix, so that an initialiser does not count the positions into its fan-in.
            drawn = fresh_initializer(self.kernel_initializer)((shape[1], shape[0] * shape[2]), dtype=dtype)
            return ops.transpose(ops.reshape(drawn, (shape[1], shape[0], shape[2])), (1, 0, 2))

        shape = (rows * columns, self.kernel_size**2 * input_shape[-1], self.filters)
        self.kernel = self.add_weight(shape, initializer, regularizer=self.kernel_regularizer, name="kernel")
        self.bias = self.add_weight((rows, columns, self.filters), "zeros", name="bias")
        if isinstance(self.activation, keras.Layer):
            self.activation.build((None, 1, 1, self.filters))

    def call(self, inputs: Tensor) -> Tensor:
        size = self.kernel_size
        step = self.strides
        _, rows, columns, _ = self.map_shape
        spans = [(count - 1) * step + 1 for count in (rows, columns)]
        missing = [max(span + size - 1 - side, 0) for span, side in zip(spans, inputs.shape[1:3], strict=True)]
        # Positions lead, so that the gather copies long runs and the product is one batched matrix multiplication.
        x = ops.pad(ops.transpose(inputs, (1, 2, 0, 3)), [*((n // 2, n - n // 2) for n in missing), (0, 0), (0, 0)])
        height, width, _, channels = x.shape
        places = np.arange(height * width, dtype="int32").reshape(height, width)
        windows = np.lib.stride_tricks.sliding_window_view(places, (size, size))[::step, ::step]
        taps = ops.take(ops.reshape(x, (height * width, -1, channels)), windows.ravel(), axis=0)
        products = ops.matmul(taps, ops.reshape(self.kernel, (-1, channels, self.filters)))
        maps = ops.sum(ops.reshape(products, (rows * columns, size * size, -1, self.filters)), axis=1)
        maps = ops.reshape(ops.transpose(maps, (1, 0, 2)), (-1, rows, columns, self.filters))
        return self.activation(ops.add(maps, self.bias))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        lost = self.kernel_size - 1 if self.padding == "valid" else 0
        if len(input_shape) != 4 or any(side is None or side <= lost for side in input_shape[1:3]):
            raise ValueError(f"The input needs a fixed size, no smaller than the kernel. Received: {input_shape}")
        return (input_shape[0], *(-(-(side - lost) // self.strides) for side in input_shape[1:3]), self.filters)
