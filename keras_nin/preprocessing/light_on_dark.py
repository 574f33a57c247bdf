"""Makes a written character look as MNIST's do."""

from keras import ops

from keras_nin.layers.base import Float32Layer
from keras_nin.layers.types import Shape, Tensor


class LightOnDark(Float32Layer):
    """Turns ink on any plain background into 255 on 0.

    The background is the mean of the border, and the ink is whichever of lighter and darker strays further from it.
    People photograph dark ink on grey paper, and without this an MNIST model misreads them with confidence.

    Example:
        >>> paper = np.full((1, 3, 3, 1), 200.0)
        >>> paper[0, 1, 1] = 60
        >>> LightOnDark()(paper).numpy()[0, 1, :, 0].round().tolist()
        [0.0, 255.0, 0.0]
    """

    def call(self, inputs: Tensor) -> Tensor:
        x = ops.cast(inputs, "float32")
        image = (-3, -2, -1)
        edges = (x[..., :1, :, :], x[..., -1:, :, :], x[..., :, :1, :], x[..., :, -1:, :])
        x = x - sum(ops.mean(edge, image, keepdims=True) for edge in edges) / 4
        lighter = ops.max(x, image, keepdims=True)
        darker = ops.max(-x, image, keepdims=True)
        polarity = ops.cast(lighter >= darker, "float32") * 2 - 1
        return ops.relu(x * (polarity * 255 / ops.maximum(ops.maximum(lighter, darker), 1.0)))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
