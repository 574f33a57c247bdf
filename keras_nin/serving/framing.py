"""`Frame.fit` as TensorFlow operations, for SavedModels and ONNX files."""

from collections.abc import Callable
from typing import TypeAlias

import tensorflow as tf
from keras import ops

from keras_nin.layers.types import Tensor
from keras_nin_lite.pictures import ink
from keras_nin_lite.pictures.frame import Frame

Scaler: TypeAlias = Callable[[Tensor, Tensor, Tensor, tuple[int, int]], Tensor]

GREY_WEIGHTS = [0.299, 0.587, 0.114]


def in_frame(pixels: Tensor, frame: Frame, scaled: Scaler) -> Tensor:
    """One grey or RGB picture in uint8, as float32 of the frame's shape."""
    colour = _in_colour(pixels, frame, scaled)
    return tf.reshape(tf.round(colour if frame.channels == 3 else _grey(colour)), frame.shape)


def _grey(colour: Tensor) -> Tensor:
    return tf.reduce_sum(colour * GREY_WEIGHTS, -1, keepdims=True)


def _in_colour(pixels: Tensor, frame: Frame, scaled: Scaler) -> Tensor:
    size = frame.shape[:2]
    shape = tf.cast(tf.shape(pixels)[:2], tf.float32)
    kept = size * (frame.crop * tf.reduce_min(shape / size)) if frame.crop else shape
    if not frame.centre_ink:
        return scaled(pixels, (shape - kept) / 2, kept, size)
    page = tf.round(_grey(scaled(pixels, 0 * shape, shape, (ink.SIDE, ink.SIDE))))[:, :, 0]
    found = ink.locate(ops, page, shape[0], shape[1])

    # It chooses between values and does not branch, because a process can convert a branch in a loop to ONNX only once.
    cuts = found.found & tf.reduce_any(shape != size)
    side = tf.maximum(tf.round(found.side), 1)
    corner = tf.where(cuts, tf.round(tf.stack([found.row, found.column]) - side / 2), (shape - kept) / 2)
    seen = scaled(pixels, corner, tf.where(cuts, tf.stack([side, side]), kept), size)
    rows, columns = (
        corner[axis] + (tf.range(size[axis], dtype=tf.float32) + 0.5) * side / size[axis] for axis in (0, 1)
    )
    inside = ((rows >= 0) & (rows <= shape[0]))[:, None] & (columns >= 0) & (columns <= shape[1])
    return tf.where(cuts, tf.where(tf.expand_dims(inside, 2), _grey(seen), [found.paper] * 3), seen)


def scaled(pixels: Tensor, corner: Tensor, extent: Tensor, size: tuple[Tensor, Tensor]) -> Tensor:
    """`tf.image.resize(antialias=True)` of a box that need not fall on whole pixels, in three channels."""
    scale = tf.cast(size, tf.float32) / extent
    scaled = tf.raw_ops.ScaleAndTranslate(
        images=pixels[None], size=size, scale=scale, translation=-corner * scale, kernel_type="triangle"
    )
    return tf.broadcast_to(scaled[0], (*size, 3))


def scaled_by_products(pixels: Tensor, corner: Tensor, extent: Tensor, size: tuple[int, int]) -> Tensor:
    """The same by two matrix products, because ONNX has no operation that scales such a box."""
    height, width, channels = tf.unstack(tf.shape(pixels))
    down = _triangles(height, corner[0], extent[0], size[0])
    across = _triangles(width, corner[1], extent[1], size[1])
    rows = down @ tf.reshape(tf.cast(pixels, tf.float32), (height, width * channels))
    columns = tf.transpose(tf.reshape(rows, (size[0], width, channels)), (1, 0, 2))
    small = across @ tf.reshape(columns, (width, -1))
    return tf.transpose(tf.reshape(small, (size[1], size[0], -1)), (1, 0, 2)) + tf.zeros((*size, 3))


def _triangles(side: Tensor, start: Tensor, extent: Tensor, count: int) -> Tensor:
    """A row of weights for each new pixel, from a triangle that widens as the picture shrinks."""
    step = extent / count
    centres = start + (tf.range(count, dtype=tf.float32) + 0.5) * step
    distances = tf.abs(tf.cast(tf.range(side), tf.float32) + 0.5 - centres[:, None])
    weights = tf.maximum(1 - distances / tf.maximum(step, 1), 0)
    return weights / tf.maximum(tf.reduce_sum(weights, 1, keepdims=True), 1e-6)
