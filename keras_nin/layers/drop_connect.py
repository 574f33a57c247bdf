"""DropConnect (Wan et al. 2013)."""

from typing import Any

import keras
from keras import ops

from keras_nin.layers.base import Layer, add_bias, fresh_activation, fresh_initializer
from keras_nin.layers.types import Activation, Constraint, Initializer, Regularizer, Shape, Tensor
from keras_nin_lite.checks import check_count, check_rate


class DropConnect(Layer):
    """A dense layer that drops a share `rate` of its weights in training.

    The paper draws a mask for each example; this draws one for each batch, so it costs no more than `Dense`.
    At `rate=0` it is `Dense`.

    Args:
        units, activation, kernel_initializer, bias_initializer, kernel_regularizer, kernel_constraint: as in `Dense`.
        rate: the share of the weights to drop.
        seed: for the masks.

    Example:
        >>> DropConnect(10, rate=0.5)(np.ones((2, 64)), training=True).shape
        TensorShape([2, 10])
    """

    def __init__(
        self,
        units: int,
        rate: float = 0.5,
        activation: Activation = None,
        kernel_initializer: Initializer = "glorot_uniform",
        bias_initializer: Initializer = "zeros",
        kernel_regularizer: Regularizer = None,
        kernel_constraint: Constraint = None,
        seed: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_count("units", units)
        check_rate("rate", rate)
        self.units = units
        self.rate = rate
        self.seed = seed
        self.activation = fresh_activation(activation, self.inherited())
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        if rate:
            self.seed_generator = keras.random.SeedGenerator(seed)

    def build(self, input_shape: Shape) -> None:
        self.kernel = self.add_weight(
            name="kernel",
            shape=(input_shape[-1], self.units),
            initializer=fresh_initializer(self.kernel_initializer),
            regularizer=self.kernel_regularizer,
            constraint=self.kernel_constraint,
            aggregation="only_first_replica",  # Lets a constraint assign from inside a replica.
        )
        self.bias = self.add_weight(name="bias", shape=(self.units,), initializer=self.bias_initializer)
        if isinstance(self.activation, keras.Layer):
            self.activation.build((None, self.units))

    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        kernel = ops.convert_to_tensor(self.kernel, self.compute_dtype)
        if training and self.rate:
            kernel = keras.random.dropout(kernel, self.rate, seed=self.seed_generator)
        return self.activation(add_bias(ops.matmul(inputs, kernel), self.bias))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)
