"""Ten-crop testing (Krizhevsky, Sutskever and Hinton 2012, section 4.1)."""

from typing import Any

from keras import ops

from keras_nin.layers.base import Float32Layer
from keras_nin.layers.types import Shape, Tensor
from keras_nin_lite.checks import check_count
from keras_nin_lite.pictures.frame import ten_crop_corners


class TenCrop(Float32Layer):
    """The four corner crops and the central one, then their mirror images, on a new axis before the height.

    Args:
        height, width: of each crop. The width defaults to the height.

    Example:
        >>> TenCrop(224)(np.zeros((2, 256, 256, 3))).shape
        TensorShape([2, 10, 224, 224, 3])
    """

    def __init__(self, height: int, width: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.height = height
        self.width = height if width is None else width
        check_count("height", self.height)
        check_count("width", self.width)

    def build(self, input_shape: Shape) -> None:
        if any(side and side < crop for side, crop in zip(input_shape[-3:-1], (self.height, self.width), strict=True)):
            raise ValueError(f"The images are smaller than the {self.height}x{self.width} crop: {input_shape}")

    def call(self, inputs: Tensor) -> Tensor:
        rows, columns = ops.shape(inputs)[-3:-1]
        corners = ten_crop_corners(rows - self.height, columns - self.width)
        crops = ops.stack([inputs[..., y : y + self.height, x : x + self.width, :] for y, x in corners], axis=-4)
        return ops.concatenate([crops, ops.flip(crops, -2)], axis=-4)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-3], 10, self.height, self.width, input_shape[-1])
