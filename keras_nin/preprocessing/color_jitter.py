"""PCA colour jitter (Krizhevsky, Sutskever and Hinton 2012, section 4.1)."""

from typing import Any

import keras
from keras import ops

from keras_nin.layers.base import Float32Layer
from keras_nin.layers.types import Shape, Tensor
from keras_nin.preprocessing.batching import as_batch
from keras_nin.preprocessing.moments import ImageData, image_batches, principal_components


class PCAColorJitter(Float32Layer):
    """In training, adds to each 0-255 image its colours' principal components times eigenvalue times N(0, stddev^2).

    The eigenvalues are those of pixels scaled to 0-1. Call `adapt` first. In `tf.data`, pass `training=True`.

    Args:
        stddev: of the draws. The default is the paper's.
        seed: for the draws.

    Example:
        >>> images = np.random.rand(10, 8, 8, 3) * 255
        >>> layer = PCAColorJitter()
        >>> layer.adapt(images)
        >>> layer(images, training=True).shape
        TensorShape([10, 8, 8, 3])
    """

    def __init__(self, stddev: float = 0.1, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.stddev = stddev
        self.seed = seed
        self.seed_generator = keras.random.SeedGenerator(seed)

    def build(self, input_shape: Shape) -> None:
        self.components = self.add_weight((input_shape[-1],) * 2, "zeros", trainable=False, name="components")

    def adapt(self, data: ImageData) -> None:
        """Fit to an array, or in one pass to any iterable of batches such as a `tf.data.Dataset`."""
        _, variances, vectors = principal_components(x.reshape(-1, x.shape[-1]) / 255 for x in image_batches(data))
        if not self.built:
            self.build(variances.shape)
        self.components.assign(255 * (vectors * variances).T)

    def offsets(self, draws: Tensor) -> Tensor:
        """What to add to each image, given standard normal draws shaped (batch, channels)."""
        return ops.matmul(draws * self.stddev, self.components)[:, None, None]

    @as_batch
    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        if not training:
            return inputs
        shape = (ops.shape(inputs)[0], inputs.shape[-1])
        return inputs + self.offsets(keras.random.normal(shape, seed=self.seed_generator))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return input_shape
