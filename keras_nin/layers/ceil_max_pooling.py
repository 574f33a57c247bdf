"""Max pooling that rounds its output size up, as Caffe, cuda-convnet and pylearn2 do."""

from typing import Any

from keras import ops

from keras_nin.layers.base import Layer
from keras_nin.layers.types import Shape, Tensor
from keras_nin_lite.checks import check_count


class CeilMaxPooling2D(Layer):
    """Max pooling whose last window may overhang the edge. Neither Keras padding takes 33 to 16 with a 4/2 pool.

    Args:
        pool_size: the window's side.
        strides: the step between windows.

    Example:
        >>> CeilMaxPooling2D(4, 2)(np.ones((1, 33, 33, 8))).shape
        TensorShape([1, 16, 16, 8])
    """

    def __init__(self, pool_size: int = 3, strides: int = 2, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("strides", strides)
        check_count("pool_size", pool_size, least=strides)
        self.pool_size = pool_size
        self.strides = strides

    def call(self, inputs: Tensor) -> Tensor:
        size = self.pool_size
        step = self.strides
        overhang = [step - 1 if side is None else (size - side) % step for side in inputs.shape[1:3]]
        if any(overhang):
            # Repeating the edge changes no maximum. Padding with -inf would wreck int8 calibration.
            inputs = ops.pad(inputs, [(0, 0), *((0, n) for n in overhang), (0, 0)], mode="symmetric")
        return ops.max_pool(inputs, size, step, "valid", "channels_last")

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        sides = [side and -(-(side - self.pool_size) // self.strides) + 1 for side in input_shape[1:3]]
        if any(side is not None and side < 1 for side in sides):
            raise ValueError(f"The input is too small: a {self.pool_size}-wide pool meets maps of {input_shape}.")
        return (input_shape[0], *sides, input_shape[3])
