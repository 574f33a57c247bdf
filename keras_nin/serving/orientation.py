"""Turns a picture upright by its EXIF or XMP orientation, in the graph."""

import tensorflow as tf

from keras_nin.layers.types import Tensor
from keras_nin.serving.binary import Binary
from keras_nin_lite.pictures.decoding import ORIENTATION_TAG

# TIFF's codes for the types of a field.
TEXT = 2
SHORT = 3
LONGS = (4, 9)
FRACTIONS = (5, 10)


def orientation_of(exif: Tensor, xmp: Tensor) -> Tensor:
    """From 1 to 8, as Pillow reads it: XMP's counts only where EXIF has none."""
    whole = Binary(exif)
    data = Binary(whole.part(tf.where(whole.has(0, b"Exif\0\0"), 6, 0), whole.end))
    big_endian = data.has(0, b"MM")
    directory = data.number(4, 4, big_endian)
    is_tiff = data.has(0, b"MM\0*") | data.has(0, b"II*\0")
    fields = directory + 2 + 12 * tf.range(data.number(directory, 2, big_endian) * tf.cast(is_tiff, tf.int64))
    field = data.first(fields, data.number(fields, 2, big_endian) == ORIENTATION_TAG)

    kind = data.number(field + 2, 2, big_endian)
    long = data.number(field + 8, 4, big_endian)
    value = data.number(field + 8, 2, big_endian)
    value = tf.where(kind == TEXT, data.number(field + 8, 1) - ord("0"), value)
    value = tf.where(tf.reduce_any(kind == LONGS), long, value)
    fraction = data.number(long, 4, big_endian) // tf.maximum(data.number(long + 4, 4, big_endian), 1)
    value = tf.where(tf.reduce_any(kind == FRACTIONS), fraction, value)

    in_xmp = tf.strings.regex_replace(xmp, r'\C*?tiff:Orientation(?:="|>)([0-9])\C*|\C*', r"\1", replace_global=False)
    value = tf.where(field < data.end, value, Binary(in_xmp).number(0, 1) - ord("0"))
    return tf.cast(tf.where((value >= 1) & (value <= 8), value, 1), tf.int32)


def upright(pixels: Tensor, orientation: Tensor) -> Tensor:
    """Orientations 5 to 8 are 1 to 4 with the rows and columns swapped first."""
    swapped = tf.cond(orientation > 4, lambda: tf.transpose(pixels, (1, 0, 2)), lambda: pixels)
    turns = [lambda: swapped, lambda: tf.reverse(swapped, [1]), lambda: tf.reverse(swapped, [0, 1])]
    return tf.switch_case((orientation - 1) % 4, [*turns, lambda: tf.reverse(swapped, [0])])
