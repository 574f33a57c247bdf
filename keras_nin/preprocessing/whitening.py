"""ZCA and PCA whitening of whole images."""

import math
from typing import Any

import numpy as np
from keras import ops

from keras_nin.layers.base import Float32Layer
from keras_nin.layers.types import Shape, Tensor
from keras_nin.preprocessing.batching import as_batch
from keras_nin.preprocessing.moments import ImageData, image_batches, principal_components
from keras_nin_lite.checks import check_count

# The covariance of a 64x64 colour image takes 1.2 GB, and it grows with the fourth power of the side.
MAX_VALUES = 64 * 64 * 3


class PCAWhitening(Float32Layer):
    """Projects images on their principal components and scales each by `1 / sqrt(variance + epsilon)`.

    The output is a vector. Call `adapt` first: until then the matrix is the identity.

    Args:
        epsilon: added to each variance.
        components: keep only this many of the largest.

    Example:
        >>> images = np.random.rand(100, 4, 4, 3)
        >>> layer = PCAWhitening(components=8)
        >>> layer.adapt(images)
        >>> layer(images).shape
        TensorShape([100, 8])
    """

    def __init__(self, epsilon: float = 0.1, components: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        if components is not None:
            check_count("components", components)
        self.epsilon = epsilon
        self.components = components

    def build(self, input_shape: Shape) -> None:
        image = input_shape[-3:]
        if None in image or not (self.components or 1) <= math.prod(image) <= MAX_VALUES:
            raise ValueError(
                f"Whitening needs images of one fixed size, with no fewer values than `components` and at most "
                f"{MAX_VALUES:,}. Received: shape={image}, components={self.components}"
            )
        values = math.prod(image)
        outputs = math.prod(self.compute_output_shape(image))
        self.mean = self.add_weight((values,), "zeros", trainable=False, name="mean")
        self.matrix = self.add_weight((values, outputs), "identity", trainable=False, name="matrix")

    def adapt(self, data: ImageData) -> None:
        """Fit to an array, or in one pass to any iterable of batches such as a `tf.data.Dataset`."""

        def flat(images: np.ndarray) -> np.ndarray:
            if not self.built:
                self.build(images.shape)
            return images.reshape(len(images), -1)

        mean, variances, vectors = principal_components(map(flat, image_batches(data)))
        kept = np.ascontiguousarray(vectors[:, : self.components], "float32")
        scales = (variances[: self.components] + self.epsilon).astype("float32") ** -0.5
        self.mean.assign(mean)
        self.matrix.assign(self._matrix(kept * scales, kept))

    def _matrix(self, scaled: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return scaled

    @as_batch
    def call(self, inputs: Tensor) -> Tensor:
        white = ops.matmul(ops.reshape(inputs, (-1, self.mean.shape[0])) - self.mean, self.matrix)
        return ops.reshape(white, (-1, *self.compute_output_shape(inputs.shape[1:])))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-3], self.components or math.prod(input_shape[-3:]))


class ZCAWhitening(PCAWhitening):
    """`PCAWhitening` rotated back, so that the output is still an image. The papers apply it after GCN.

    Args:
        epsilon, components: as in `PCAWhitening`.

    Example:
        >>> images = GlobalContrastNormalization()(np.random.rand(100, 4, 4, 3))
        >>> layer = ZCAWhitening()
        >>> layer.adapt(images)
        >>> layer(images).shape
        TensorShape([100, 4, 4, 3])
    """

    def _matrix(self, scaled: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        return scaled @ vectors.T

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return tuple(input_shape)
