"""Convolution through the Fourier transform, which is several times faster on a CPU for wide layers on small maps.

Every stage is a real matrix product, so it runs in bfloat16 too, and its gradient is as cheap as it is.
"""

import functools
import math
from collections.abc import Iterator
from contextlib import contextmanager

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_nin.common import Shape, Tensor
from keras_nin.layers.convolution import Convolution
from keras_nin.models.inspection import convolutions
from keras_nin.models.rebuild import rebuild


def use_fourier(network: keras.Model, batch_shape: Shape) -> None:
    """Switch the convolutions that gain from it on such batches. A copy or a saved file has ordinary ones again."""
    sized = rebuild(network, transfer=lambda old, new: None, input_shape=batch_shape[1:])
    for unit, twin in zip(convolutions(network), convolutions(sized), strict=True):
        if _gains(unit, (batch_shape[0], *twin.source_shape[1:])):
            unit.method = functools.partial(fourier_conv, padding=unit.padding)


@contextmanager
def fourier_where_it_gains(network: keras.Model) -> Iterator[None]:
    """For a while, each convolution chooses by the shape of its input."""

    def either(unit: Convolution, images: Tensor, kernel: Tensor) -> Tensor:
        if images.shape.is_fully_defined() and _gains(unit, images.shape):
            return fourier_conv(images, kernel, unit.padding)
        return methods[unit](images, kernel)

    methods = {unit: unit.method for unit in convolutions(network)}
    for unit in methods:
        unit.method = functools.partial(either, unit)
    try:
        yield
    finally:
        for unit, method in methods.items():
            unit.method = method


def _gains(unit: Convolution, shape: Shape) -> bool:
    """Compares costs for one image, in multiply-adds. The constants price memory traffic, and are fitted to timings."""
    (count, *sides, _) = shape
    (size, _, channels, filters) = unit.kernel.shape
    filters = filters // unit.groups
    lost = _lost(size, unit.padding)
    rows, columns = (_period(side, size, lost) for side in sides)
    products = 3 * (rows // 2 + 1) * columns * channels * filters * (1.3 + 60 / count)
    transforms = rows * columns * (channels + filters) * (170 + 3 * columns)
    ordinary = math.prod(side - lost for side in sides) * size**2 * channels * filters
    return bool(unit.strides == 1 and products + transforms < ordinary)


def _lost(size: int, padding: str) -> int:
    return 0 if padding == "same" else size - 1


def _period(side: int, size: int, lost: int) -> int:
    """Zeros on one side keep the circular convolution from wrapping round."""
    return side + (size - lost) // 2


def fourier_conv(images: Tensor, kernel: Tensor, padding: str) -> Tensor:
    """What `ops.conv` gives at stride 1, to rounding."""
    count, height, width, channels = ops.shape(images)
    size = kernel.shape[0]
    filters = kernel.shape[-1]
    lost = _lost(size, padding)

    def make(*sides: Tensor) -> list[np.ndarray]:
        return _matrices(*map(int, sides), size, lost)

    known = images.shape[1:3].is_fully_defined()
    matrices = make(height, width) if known else tf.numpy_function(make, [height, width], [tf.float32] * 5, False)
    down, across, spread, back_across, back_down = (
        tf.cast(tf.ensure_shape(matrix, (None, None)), images.dtype) for matrix in matrices
    )
    half = tf.shape(down)[0] // 2

    x = down @ tf.reshape(tf.transpose(images, (1, 2, 0, 3)), (height, -1))
    x = across @ tf.reshape(x, (half, 2 * width, -1))
    spectra = spread @ tf.reshape(kernel, (size * size, -1))
    x = tf.reshape(x, (-1, count, channels)) @ tf.reshape(spectra, (-1, channels, filters))
    x = back_across @ tf.reshape(x, (half, tf.shape(across)[0], -1))
    x = back_down @ tf.reshape(x, (2 * half, -1))
    return tf.transpose(tf.reshape(x, (height - lost, width - lost, count, filters)), (2, 0, 1, 3))


@functools.lru_cache(64)
def _matrices(height: int, width: int, size: int, lost: int) -> list[np.ndarray]:
    """The transforms of columns, rows and the kernel, then the inverses for rows and columns.

    The images are real, so half of the vertical frequencies are enough. Each complex product (a + bi)(c + di) is made
    of three real ones, (a + b)c, a(d - c) and b(c + d), whose sums and differences are folded into the transforms.
    """
    rows = _period(height, size, lost)
    columns = _period(width, size, lost)
    vertical = np.arange(rows // 2 + 1) / rows
    horizontal = np.arange(columns) / columns

    def waves(frequencies: np.ndarray, places: np.ndarray) -> np.ndarray:
        return np.exp(-2j * np.pi * np.outer(frequencies, places))

    def down(side: int, weights: np.ndarray | float = 1.0) -> np.ndarray:
        wave = waves(vertical, np.arange(side)) * weights
        return np.stack([wave.real, wave.imag], 1).reshape(-1, side)

    def across(side: int, mixes: list[list[int]]) -> np.ndarray:
        wave = waves(horizontal, np.arange(side))
        parts = [np.hstack([wave.real, -wave.imag]), np.hstack([wave.imag, wave.real])]
        return np.asarray(np.einsum("mp,pfx->fmx", mixes, parts).reshape(-1, 2 * side))

    offsets = (size - 1 - lost) // 2 - np.arange(size)
    taps = np.kron(waves(vertical, offsets), waves(horizontal, offsets))
    # The other frequencies also stand for their mirror images.
    weights = np.where(vertical % 0.5, 2, 1)[:, None] / rows
    matrices = (
        down(height),
        across(width, [[1, 1], [1, 0], [0, 1]]),
        np.stack([taps.real, taps.imag - taps.real, taps.real + taps.imag], 1).reshape(-1, size * size),
        across(width - lost, [[1, 1], [0, 1], [-1, 0]]).T / columns,
        down(height - lost, weights).T,
    )
    return [np.ascontiguousarray(matrix, "float32") for matrix in matrices]
