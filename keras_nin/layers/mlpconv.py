"""The mlpconv layer (Lin, Chen and Yan 2013, section 3.1)."""

from collections.abc import Sequence
from typing import Any

import keras

from keras_nin.layers.base import Layer
from keras_nin.layers.convolution import Convolution
from keras_nin.layers.maxout import max_over_pieces
from keras_nin.layers.stochastic_depth import StochasticDepth
from keras_nin.layers.types import Activation, Constraint, Initializer, Regularizer, Shape, Tensor
from keras_nin_lite.checks import check_choice, check_count


class MLPConv(Layer):
    """A micro-network slid over the image: one spatial convolution, then any number of 1x1 convolutions.

    Args:
        filters: the width of each convolution. A single width gives an ordinary convolution.
        kernel_size, strides, padding, groups: those of the spatial convolution.
        activation: follows every convolution that has one piece. Anything that Keras accepts.
        pieces: maxout pieces, for all the convolutions or for each. Above 1, maxout replaces the activation.
        pool_size: max pool after the spatial convolution, so that the 1x1s work on smaller maps.
        residual: add the input to the output.
        stochastic_depth: the chance that training drops a residual branch for an image.
        batch_norm: `True` for batch norm after every convolution; `"offset"` for the cheaper kind that learns no
            scale and needs no bias. `keras_nin.fold` removes both.
        whiten: multiply the spatial kernel by a fixed whitening matrix, which the trainer fits.
        kernel_initializer, bias_initializer, kernel_regularizer, kernel_constraint: as in `Conv2D`.
        last_activation: `False` leaves the last convolution linear, for a sum that is activated afterwards.

    Example:
        >>> MLPConv([192, 160, 96], kernel_size=5)(np.zeros((1, 32, 32, 3))).shape
        TensorShape([1, 32, 32, 96])
    """

    def __init__(
        self,
        filters: int | Sequence[int],
        kernel_size: int = 3,
        strides: int = 1,
        padding: str = "same",
        groups: int = 1,
        activation: Activation = "relu",
        pieces: int | Sequence[int] = 1,
        pool_size: int = 1,
        residual: bool = False,
        stochastic_depth: float = 0.0,
        batch_norm: bool | str = False,
        whiten: bool = False,
        kernel_initializer: Initializer = "he_normal",
        bias_initializer: Initializer = "zeros",
        kernel_regularizer: Regularizer = None,
        kernel_constraint: Constraint = None,
        last_activation: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters = list(filters) if isinstance(filters, Sequence) else [filters]
        self.pieces = list(pieces) if isinstance(pieces, Sequence) else [pieces] * len(self.filters)
        if not self.filters or len(self.pieces) != len(self.filters):
            raise ValueError(f"`filters` needs a width, and `pieces` one value a width. Received: {filters}, {pieces}")
        sizes = {"kernel_size": kernel_size, "strides": strides, "groups": groups, "pool_size": pool_size}
        for name, value in [*sizes.items(), *(("filters", width) for width in self.filters)]:
            check_count(name, value)
        for count in self.pieces:
            check_count("pieces", count)
        check_choice("padding", padding, ("same", "valid"))
        check_choice("batch_norm", batch_norm, (False, True, "offset"))
        self.kernel_size = kernel_size
        self.strides = strides
        self.padding = padding
        self.groups = groups
        self.pool_size = pool_size
        self.residual = residual
        self.stochastic_depth = stochastic_depth
        self.batch_norm = batch_norm
        self.whiten = whiten
        self.last_activation = last_activation
        self.kernel_initializer = keras.initializers.get(kernel_initializer)
        self.bias_initializer = keras.initializers.get(bias_initializer)
        self.kernel_regularizer = keras.regularizers.get(kernel_regularizer)
        self.kernel_constraint = keras.constraints.get(kernel_constraint)
        # Kept as a config: a layer here would count as a part of the network.
        self.activation = keras.activations.serialize(keras.activations.get(activation))

        spatial: dict[str, Any] = {**sizes, "padding": padding, "whiten": whiten}
        like = self.inherited()
        self.convolutions = [
            Convolution(
                width * count,
                **(spatial if index == 0 else {}),
                activation=activation if count == 1 and (last_activation or index < len(self.filters) - 1) else None,
                batch_norm=batch_norm,
                kernel_initializer=self.kernel_initializer,
                bias_initializer=self.bias_initializer,
                kernel_regularizer=self.kernel_regularizer,
                kernel_constraint=self.kernel_constraint,
                name=f"conv{index + 1}",
                **like,
            )
            for index, (width, count) in enumerate(zip(self.filters, self.pieces, strict=True))
        ]
        self.branch_drop = StochasticDepth(stochastic_depth, **like) if residual and stochastic_depth else None
        self.input_spec = keras.InputSpec(ndim=4)

    def build(self, input_shape: Shape) -> None:
        shape = input_shape
        for convolution, width in zip(self.convolutions, self.filters, strict=True):
            convolution.build(shape)
            shape = (*convolution.compute_output_shape(shape)[:-1], width)
        if self.residual and tuple(shape[1:]) != tuple(input_shape[1:]):
            raise ValueError(f"A residual mlpconv must keep its input's shape. It turns {input_shape} into {shape}.")

    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        x = inputs
        for convolution, count in zip(self.convolutions, self.pieces, strict=True):
            # Reordering the small kernel saves reordering the large maps.
            x = convolution(x, training=training, pieces=count)
            if count > 1:
                x = max_over_pieces(x, count)
        if self.branch_drop:
            x = self.branch_drop(x, training=training)
        return x + inputs if self.residual else x

    def macs(self, input_shape: Shape) -> int:
        """The multiply-adds for one image."""
        spatial, *pointwise = self.convolutions
        pooled = spatial.compute_output_shape(input_shape)
        return spatial.macs(input_shape) + sum(convolution.macs(pooled) for convolution in pointwise)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*self.convolutions[0].compute_output_shape(input_shape)[:-1], self.filters[-1])
