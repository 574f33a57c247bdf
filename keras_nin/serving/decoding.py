"""`load_image` as TensorFlow operations, so that a server can take encoded pictures."""

import tensorflow as tf

from keras_nin.common import Tensor
from keras_nin.data.images import Frame


def decode_picture(encoded: Tensor, frame: Frame) -> Tensor:
    """One encoded picture as float32 pixels in the frame, over white where it is transparent."""
    assert frame.size
    pixels = tf.ensure_shape(tf.io.decode_image(encoded, expand_animations=False), (None, None, None))
    pixels, channels = tf.cast(pixels, tf.float32), tf.shape(pixels)[-1]

    def over_white() -> Tensor:
        return 255 + (pixels[..., :-1] - 255) * (pixels[..., -1:] / 255)

    opaque = tf.cond(tf.equal(channels % 2, 0), over_white, lambda: pixels)
    shape = tf.cast(tf.shape(opaque)[:2], tf.float32)
    size = tf.constant(frame.size, tf.float32)
    kept = size * frame.crop * tf.reduce_min(shape / size) if frame.crop else shape
    # This is `tf.image.resize(antialias=True)`, with a crop that need not fall on whole pixels.
    scaled = tf.raw_ops.ScaleAndTranslate(
        images=opaque[None],
        size=frame.size,
        scale=size / kept,
        translation=(kept - shape) / 2 * size / kept,
        kernel_type="triangle",
    )
    colour = tf.broadcast_to(scaled[0], (*frame.size, 3))
    return tf.round(colour if frame.channels == 3 else tf.reduce_sum(colour * [0.299, 0.587, 0.114], -1, keepdims=True))
