"""1x1 convolutions as matrix products, whose float32 gradients a CPU works out much sooner."""

import keras
import tensorflow as tf

from keras_nin.graph.inspection import convolutions
from keras_nin.layers.types import Tensor


def use_products(model: keras.Model) -> None:
    """Changes the model itself, so give it a copy. A copy of the result has ordinary convolutions again."""
    for convolution in convolutions(model):
        if convolution.kernel_size == 1 and convolution.strides == 1:
            convolution.method = _product


def _product(images: Tensor, kernel: Tensor) -> Tensor:
    _, _, channels, filters = kernel.shape
    rows = tf.reshape(images, (-1, channels)) @ tf.reshape(kernel, (channels, filters))
    return tf.reshape(rows, (*keras.ops.shape(images)[:3], filters))
