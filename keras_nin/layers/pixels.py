"""The first layer of every model."""

import json
from typing import Any

from keras import ops

from keras_nin.layers.base import Float32Layer
from keras_nin.layers.types import Shape, Tensor
from keras_nin_lite.files import Json


class Pixels(Float32Layer):
    """Repeats grey input for a colour network, and keeps in the saved model what its graph does not say.

    Args:
        channels: what the network takes.
        size: the height and width that picture files are brought to where the input size is free.
        crop: if set, pictures are cut to this share of their central square. Otherwise they are scaled whole.
        blueprint: JSON of the family, variant and options, from which a constructor can build the network again.

    Example:
        >>> Pixels(3, (8, 8))(np.zeros((1, 8, 8, 1))).shape
        TensorShape([1, 8, 8, 3])
    """

    def __init__(
        self, channels: int, size: tuple[int, int], crop: float | None = None, blueprint: str = "{}", **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.channels = channels
        self.size = list(size)
        self.crop = crop
        self.blueprint = blueprint

    @property
    def built_from(self) -> Json:
        return dict(json.loads(self.blueprint))

    def call(self, inputs: Tensor) -> Tensor:
        inputs = ops.cast(inputs, "float32")
        return inputs if inputs.shape[-1] == self.channels else ops.concatenate([inputs] * self.channels, -1)

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.channels)
