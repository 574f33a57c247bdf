"""One convolution of an mlpconv, with everything that folds into it."""

import functools
import math
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_nin.layers.base import Layer, add_bias, fresh_activation, fresh_initializer
from keras_nin.layers.batch_norm import BatchNorm
from keras_nin.layers.maxout import piece_major
from keras_nin.layers.types import Activation, Constraint, Initializer, Regularizer, Shape, Tensor


class Convolution(Layer):
    """A convolution and its optional batch norm and max pool. `MLPConv` documents the arguments."""

    def __init__(
        self,
        filters: int,
        kernel_size: int = 1,
        strides: int = 1,
        padding: str = "same",
        groups: int = 1,
        pool_size: int = 1,
        activation: Activation = None,
        batch_norm: bool | str = False,
        whiten: bool = False,
        kernel_initializer: Initializer = "he_normal",
        bias_initializer: Initializer = "zeros",
        kernel_regularizer: Regularizer = None,
        kernel_constraint: Constraint = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.kernel_size = kernel_size
        self.strides = strides
        self.padding = padding
        self.groups = groups
        self.pool_size = pool_size
        self.batch_norm = batch_norm
        self.whiten = whiten
        self.kernel_initializer = kernel_initializer
        self.bias_initializer = bias_initializer
        self.kernel_regularizer = kernel_regularizer
        self.kernel_constraint = kernel_constraint
        # `graph.fourier` puts a faster way to the same result into copies of its own.
        self.method: Callable[[Tensor, Tensor], Tensor] = functools.partial(
            ops.conv, strides=strides, padding=padding, data_format="channels_last"
        )
        self.activation = fresh_activation(activation, self.inherited())
        self.norm = BatchNorm(scale=batch_norm is True, name="norm", **self.inherited()) if batch_norm else None

    def build(self, input_shape: Shape) -> None:
        channels = input_shape[-1]
        if channels % self.groups or self.filters % self.groups:
            raise ValueError(f"groups={self.groups} must divide {channels} channels and {self.filters} filters.")
        self.kernel = self.add_weight(
            name="kernel",
            shape=(self.kernel_size, self.kernel_size, channels // self.groups, self.filters),
            initializer=fresh_initializer(self.kernel_initializer),
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
            autocast=False,
            aggregation="only_first_replica",  # Lets a constraint assign from inside a replica.
        )
        self.bias: keras.Variable = None
        if self.batch_norm != "offset":
            initializer = fresh_initializer(self.bias_initializer)
            self.bias = self.add_weight(name="bias", shape=(self.filters,), initializer=initializer)
        if self.whiten:
            patch = int(np.prod(self.kernel.shape[:3]))
            self.whitening = self.add_weight(
                name="whitening", shape=(patch, patch), initializer="identity", trainable=False, autocast=False
            )
        if self.norm:
            self.norm.build(self._convolved_shape(input_shape))
        if isinstance(self.activation, keras.Layer):
            self.activation.build((None, 1, 1, self.filters))  # One learnt slope a channel, whatever the map size.

    def call(self, inputs: Tensor, training: bool | None = False, pieces: int = 1) -> Tensor:
        """With `pieces`, the output's channels are in `piece_major` order."""
        x = self.convolve(inputs, pieces)
        # Batch norm without a scale is increasing, so pooling first gives the same network on a quarter of the values.
        early = self.batch_norm == "offset" and self.activation is keras.activations.relu
        if early:
            x = self._pool(x)
        if self.norm:
            x = self.norm(x, training=training, pieces=pieces)
        x = self.activation(x)
        return x if early else self._pool(x)

    def convolve(self, inputs: Tensor, pieces: int = 1) -> Tensor:
        """The convolution and its bias alone."""
        kernel = ops.cast(self._whole_kernel(), inputs.dtype)
        if self.groups == 1:
            x = self.method(inputs, piece_major(kernel, pieces))
        else:  # Keras sends grouped convolutions through XLA, which a stock TF Serving refuses.
            parts = map(self.method, ops.split(inputs, self.groups, -1), ops.split(kernel, self.groups, -1))
            x = piece_major(ops.concatenate(list(parts), -1), pieces)
        return x if self.bias is None else add_bias(x, piece_major(self.bias, pieces))

    def _whole_kernel(self) -> Tensor:
        if not self.whiten:
            return self.kernel
        return ops.reshape(ops.matmul(self.whitening, ops.reshape(self.kernel, (-1, self.filters))), self.kernel.shape)

    def _pool(self, x: Tensor) -> Tensor:
        return x if self.pool_size == 1 else ops.max_pool(x, self.pool_size, self.pool_size, "same", "channels_last")

    def _convolved_shape(self, input_shape: Shape) -> Shape:
        lost = self.kernel_size - 1 if self.padding == "valid" else 0
        if any(side is not None and side <= lost for side in input_shape[1:3]):
            raise ValueError(f"The input is too small: a {self.kernel_size}-wide kernel meets maps of {input_shape}.")
        sides = (side and -(-(side - lost) // self.strides) for side in input_shape[1:3])
        return (input_shape[0], *sides, self.filters)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        batch, *sides, filters = self._convolved_shape(input_shape)
        return (batch, *(side and -(-side // self.pool_size) for side in sides), filters)

    def macs(self, input_shape: Shape) -> int:
        return math.prod(self.kernel.shape) * math.prod(self._convolved_shape(input_shape)[1:3])

    def folded(self) -> tuple[np.ndarray, np.ndarray]:
        """The kernel and bias of the plain convolution that equals this one at inference."""
        kernel = ops.convert_to_numpy(self._whole_kernel())
        bias = np.zeros(self.filters, "float32") if self.bias is None else self.bias.numpy()
        factor, shift = self.norm.affine() if self.norm else (1, 0)
        return kernel * factor, bias * factor + shift
