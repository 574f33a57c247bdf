"""Fractional max pooling (Graham 2014)."""

import math
from typing import Any

import keras
from keras import ops

from keras_nin.layers.base import Layer
from keras_nin.layers.types import Shape, Tensor


class FractionalMaxPooling2D(Layer):
    """Shrinks maps by a `ratio` between 1 and 2, with overlapping 2x2 windows at pseudo-random steps of 1 or 2.

    Training draws new steps for each batch. Inference uses fixed, evenly spread ones. The input size is fixed.

    Args:
        ratio: the input's side over the output's.
        seed: for the steps in training.

    Example:
        >>> FractionalMaxPooling2D(1.5)(np.ones((1, 12, 12, 8))).shape
        TensorShape([1, 8, 8, 8])
    """

    def __init__(self, ratio: float = math.sqrt(2), seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if not 1 < ratio <= 2:
            raise ValueError(f"`ratio` must be above 1 and at most 2. Received: ratio={ratio}")
        self.ratio = ratio
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        x = inputs
        for axis in (1, 2):
            side = inputs.shape[axis]
            count = self.compute_output_shape(inputs.shape)[axis]
            # The first window starts at 0 and the last ends at the edge, whatever the phase.
            phase = keras.random.uniform((), 0.01, 0.99, "float32", self.seed_generator) if training else 0.5
            step = (side - 2) / max(count - 1, 1)
            starts = ops.cast(ops.floor(ops.arange(count, dtype="float32") * step + phase), "int32")
            x = ops.maximum(ops.take(x, starts, axis), ops.take(x, starts + 1, axis))
        return x

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        if any(side is None or side < 2 for side in input_shape[1:3]):
            raise ValueError(f"Fractional pooling needs a fixed size of at least 2x2. Received: {input_shape}")
        sides = (min(math.ceil(side / self.ratio), side - 1) for side in input_shape[1:3])
        return (input_shape[0], *sides, input_shape[3])
