"""Converts to sRGB by an ICC profile of curves and a matrix, which cameras and screens have, in the graph."""

import numpy as np
import tensorflow as tf

from keras_nin.layers.types import Tensor
from keras_nin.serving.binary import Binary

# The columns are sRGB's primaries in XYZ under D50, as profiles give theirs.
SRGB_PRIMARIES = [[0.43607, 0.38515, 0.14307], [0.22249, 0.71687, 0.06061], [0.01392, 0.09708, 0.71410]]
XYZ_TO_SRGB = np.linalg.inv(SRGB_PRIMARIES).astype("float32")
LEVELS = np.linspace(0, 1, 256, dtype="float32")
MOST_TAGS = 100


class Profile:
    def __init__(self, content: Tensor, is_grey: Tensor) -> None:
        self.data = Binary(content)
        self._tags = 132 + 12 * tf.range(tf.minimum(self.data.number(128, 4), MOST_TAGS))
        self._is_grey = is_grey
        # Viewers ignore a profile that is damaged, or is for other colours than the picture's.
        suits = self.data.has(36, b"acsp") & tf.where(is_grey, self.data.has(16, b"GRAY"), self.data.has(16, b"RGB "))
        has_tables = self._has(b"A2B0") | (self.data.number(0, 4) > self.data.end)
        self.is_declined = suits & has_tables
        self.applies = suits & ~has_tables & self._has(b"rTRC") & self._has(b"rXYZ") | (suits & self._has(b"kTRC"))

    def _has(self, tag: bytes) -> Tensor:
        return tf.reduce_any(self.data.has(self._tags, tag))

    def _offset(self, tag: bytes) -> Tensor:
        return self.data.number(self.data.first(self._tags, self.data.has(self._tags, tag)) + 4, 4)

    def _fixed_point(self, at: Tensor, count: int) -> Tensor:
        return tf.cast(self.data.signed(at + 4 * np.arange(count, dtype="int64")), tf.float32) / 65536

    def to_srgb(self, pixels: Tensor) -> Tensor:
        """Of float32 0-255 pixels with three channels."""
        starts = tf.stack([self._offset(tag) for tag in (b"rTRC", b"gTRC", b"bTRC")])
        starts = tf.where(self._is_grey, self._offset(b"kTRC"), starts)
        curves = tf.map_fn(self._curve, starts, fn_output_signature=tf.TensorSpec((256,)))
        levels = tf.cast(tf.round(tf.clip_by_value(pixels, 0, 255)), tf.int32)
        linear = tf.gather(tf.reshape(curves, [-1]), levels + np.array([0, 256, 512], "int32"))

        primaries = tf.stack([self._fixed_point(self._offset(tag) + 8, 3) for tag in (b"rXYZ", b"gXYZ", b"bXYZ")])
        mixed = tf.where(self._is_grey, linear, linear @ (primaries @ XYZ_TO_SRGB.T))
        mixed = tf.clip_by_value(tf.where(tf.math.is_finite(mixed), mixed, 0.0), 0, 1)
        return 255 * tf.where(mixed > 0.0031308, 1.055 * mixed ** (1 / 2.4) - 0.055, 12.92 * mixed)

    def _curve(self, at: Tensor) -> Tensor:
        """The light that each of the 256 levels stands for."""
        return tf.where(self.data.has(at, b"para"), self._formula(at), self._table(at))

    def _table(self, at: Tensor) -> Tensor:
        """A table of one entry holds an exponent, and an empty one changes nothing."""

        def entries(index: Tensor) -> Tensor:
            return tf.cast(self.data.number(at + 12 + 2 * tf.cast(index, tf.int64), 2), tf.float32)

        count = self.data.number(at + 8, 4)
        places = LEVELS * tf.cast(count - 1, tf.float32)
        below = tf.floor(places)
        between = entries(below) + (places - below) * (entries(tf.math.ceil(places)) - entries(below))
        exponent = tf.where(count == 1, entries(0) / 256, 1.0)
        return tf.where(count > 1, between / 65535, tf.pow(LEVELS, exponent))

    def _formula(self, at: Tensor) -> Tensor:
        """The five parametric curves of the ICC's specification, with its letters."""
        g, a, b, c, d, e, f = tf.unstack(self._fixed_point(at + 12, 7))
        power = tf.maximum(a * LEVELS + b, 0) ** g
        kinds = [
            tf.pow(LEVELS, g),
            power,
            power + c,
            tf.where(d <= LEVELS, power, c * LEVELS),
            tf.where(d <= LEVELS, power + e, c * LEVELS + f),
        ]
        return tf.gather(tf.stack(kinds), tf.minimum(self.data.number(at + 8, 2), 4))
