"""Reads numbers and tags out of a file's bytes, as TensorFlow operations."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from keras_nin.layers.types import Tensor

# A file of countless empty chunks must not hold the server.
MOST_CHUNKS = 5000


class Binary:
    """Offsets are int64, one or many. Everything past the `end` reads as zeros, so no read can fail."""

    def __init__(self, content: Tensor) -> None:
        self.content = content
        self.end = tf.cast(tf.strings.length(content), tf.int64)
        self._bytes = tf.io.decode_raw(tf.strings.join([content, b"\0"]), tf.uint8)

    def values(self, at: Tensor, count: int) -> Tensor:
        offsets = tf.cast(at, tf.int64)[..., None] + np.arange(count, dtype="int64")
        return tf.cast(tf.gather(self._bytes, tf.clip_by_value(offsets, 0, self.end)), tf.int64)

    def number(self, at: Tensor, size: int, big_endian: Tensor = True) -> Tensor:
        places = 256 ** np.arange(size, dtype="int64")
        return tf.reduce_sum(self.values(at, size) * tf.where(big_endian, places[::-1].copy(), places), -1)

    def signed(self, at: Tensor, big_endian: Tensor = True) -> Tensor:
        """Of four bytes."""
        return (self.number(at, 4, big_endian) + 2**31) % 2**32 - 2**31

    def has(self, at: Tensor, tag: bytes) -> Tensor:
        return tf.reduce_all(self.values(at, len(tag)) == np.array(list(tag), "int64"), -1)

    def part(self, at: Tensor, size: Tensor) -> Tensor:
        start = tf.clip_by_value(tf.cast(at, tf.int64), 0, self.end)
        return tf.strings.substr(self.content, start, tf.clip_by_value(tf.cast(size, tf.int64), 0, self.end))

    def first(self, offsets: Tensor, chosen: Tensor) -> Tensor:
        """The first of the chosen offsets, or the end."""
        return tf.reduce_min(tf.concat([tf.where(chosen, offsets, self.end), [self.end]], 0))

    def chain(self, start: Tensor, following: Callable[[Tensor], Tensor], most: int = MOST_CHUNKS) -> Tensor:
        """The offsets of chunks that each say where the next begins."""

        def step(at: Tensor, found: tf.TensorArray) -> tuple[Tensor, tf.TensorArray]:
            return following(at), found.write(found.size(), at)

        begin = (tf.cast(start, tf.int64), tf.TensorArray(tf.int64, 0, dynamic_size=True, element_shape=()))
        return tf.while_loop(lambda at, _: at < self.end, step, begin, maximum_iterations=most)[1].stack()
