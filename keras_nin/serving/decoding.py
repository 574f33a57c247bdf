"""`load_image` as TensorFlow operations, so that a server can take encoded pictures."""

from collections.abc import Callable
from functools import partial

import tensorflow as tf

from keras_nin.layers.types import Tensor
from keras_nin.serving.binary import Binary
from keras_nin.serving.colour import Profile
from keras_nin.serving.formats import FORMATS, Header, is_dark_16_bit
from keras_nin.serving.framing import in_frame, scaled
from keras_nin.serving.orientation import orientation_of, upright
from keras_nin_lite.pictures.decoding import MAX_PIXELS, MAX_SIDE, TOO_LARGE
from keras_nin_lite.pictures.frame import Frame

DAMAGED = "it is damaged"
UNKNOWN = "it is empty, damaged, or none of JPEG, PNG, WebP, GIF and BMP"


def decode_pictures(encoded: Tensor, frame: Frame) -> tuple[Tensor, Tensor]:
    """A batch of float32 pictures in the frame, and for each the reason why it could not be read, or an empty text."""
    count = tf.shape(encoded)[0]

    @tf.autograph.experimental.do_not_convert
    def attempt(index: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return index, *_decode(Binary(encoded[index]), frame)

    # A graph has no other way to go on after an operation fails than a dataset that drops the element.
    decoded = tf.data.Dataset.range(tf.cast(count, tf.int64), output_type=tf.int32).map(attempt).ignore_errors()
    # A spare last picture keeps the batch from being empty.
    spare = tf.data.Dataset.from_tensors((count, tf.zeros(frame.shape), ""))
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    batch = decoded.concatenate(spare).batch(tf.cast(count + 1, tf.int64)).with_options(options)
    indices, pictures, causes = batch.get_single_element()

    pictures = tf.scatter_nd(indices[:, None], pictures, (count + 1, *frame.shape))[:-1]
    causes = tf.tensor_scatter_nd_update(tf.fill([count + 1], DAMAGED), indices[:, None], causes)[:-1]
    errors = tf.where(causes == "", "", "Cannot read the picture: " + causes)
    return tf.ensure_shape(pictures, (None, *frame.shape)), errors


def _decline(cause: Tensor, frame: Frame) -> tuple[Tensor, Tensor]:
    return tf.zeros(frame.shape), tf.convert_to_tensor(cause)


def _decode(data: Binary, frame: Frame) -> tuple[Tensor, Tensor]:
    nothing = (tf.zeros((1, 1, 1), tf.uint8), tf.constant(""), tf.constant(""), tf.constant(""))

    def read(reader: Callable[[Binary, int], Header]) -> tuple[Tensor, ...]:
        header = reader(data, frame.decoded_side or MAX_SIDE)
        too_large = (tf.maximum(header.height, header.width) > MAX_SIDE) | (header.height * header.width > MAX_PIXELS)
        cause = tf.where(too_large, TOO_LARGE, tf.where(tf.minimum(header.height, header.width) < 1, DAMAGED, ""))
        cause = tf.where(cause == "", header.declined, cause)
        return tf.cond(
            cause == "",
            lambda: (cause, header.decode(), tf.identity(header.exif), tf.identity(header.xmp), header.profile()),
            lambda: (cause, *nothing),
        )

    marks = [data.has(at, mark) for at, mark in FORMATS.values()]
    branches = [*(partial(read, reader) for reader in FORMATS), lambda: (tf.constant(UNKNOWN), *nothing)]
    cause, pixels, exif, xmp, icc = tf.switch_case(tf.argmax([*marks, True], output_type=tf.int32), branches)
    pixels = tf.ensure_shape(pixels, (None, None, None))

    profile = Profile(icc, is_grey=tf.shape(pixels)[-1] < 3)
    cause = tf.where(profile.is_declined, "its colour profile is not of curves and a matrix. Send it as sRGB", cause)
    is_dark = (cause == "") & is_dark_16_bit(data, pixels)
    cause = tf.where(is_dark, "its 16-bit values are all dark, so it may have fewer bits. Send it in 8 bits", cause)

    def finish() -> tuple[Tensor, Tensor]:
        opaque = tf.cond(tf.shape(pixels)[-1] % 2 == 0, lambda: _over_white(pixels), lambda: pixels)
        turned = upright(opaque, orientation_of(exif, xmp))
        shown = tf.cond(profile.applies, lambda: _in_srgb(turned, profile, frame), lambda: turned)
        return in_frame(shown, frame, scaled), cause

    return tf.cond(cause == "", finish, lambda: _decline(cause, frame))


def _over_white(pixels: Tensor) -> Tensor:
    """In 16 bits, because floats would take gigabytes at full size."""
    darkness = tf.cast(tf.bitwise.invert(pixels[..., :-1]), tf.uint16) * tf.cast(pixels[..., -1:], tf.uint16)
    return tf.bitwise.invert(tf.cast(tf.truncatediv(darkness, 255), tf.uint8))


def _in_srgb(pixels: Tensor, profile: Profile, frame: Frame) -> Tensor:
    """At no more than a few times the frame's size, because this works in floats."""
    shape = tf.cast(tf.shape(pixels)[:2], tf.float32)
    shrink = tf.maximum(tf.sqrt(tf.reduce_prod(shape)) / (2 * (frame.decoded_side or MAX_SIDE)), 1)
    height, width = tf.unstack(tf.cast(tf.math.ceil(shape / shrink), tf.int32))
    return tf.cast(tf.round(profile.to_srgb(scaled(pixels, 0 * shape, shape, (height, width)))), tf.uint8)
