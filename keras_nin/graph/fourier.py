"""Convolution through the Fourier transform, which is several times faster on a CPU for wide layers on small maps.

Every stage is a real matrix product, so it runs in bfloat16 too, and its gradient is as cheap as it is.
"""

import functools

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from keras_nin import layers
from keras_nin.graph.counting import layer_macs
from keras_nin.graph.rebuild import rebuild
from keras_nin.graph.steps import Graph
from keras_nin.layers.convolution import Convolution
from keras_nin.layers.types import Shape, Tensor

# Below these, a whole float32 step measures less than 1.2 times as fast. `benchmarks/run.py fourier` shows it.
LEAST_SAVING = 1.13
LEAST_BATCH = 64


def fourier_copy(
    model: keras.Model, batch_shape: Shape, precision: str = "float32", input_shape: Shape | None = None
) -> keras.Model | None:
    """A copy whose convolutions go through the transform where they gain, or `None` if the whole would gain little.

    A cost model chooses, not a timing, so that runs repeat. A copy of the result has ordinary convolutions again.
    """
    if not _gaining(model, batch_shape):
        return None
    copy = rebuild(model, precision=precision, input_shape=input_shape)
    for convolution in _gaining(copy, batch_shape):
        convolution.method = functools.partial(fourier_conv, padding=convolution.padding)
    return copy


def _gaining(model: keras.Model, batch_shape: Shape) -> list[Convolution]:
    count, *image_shape = batch_shape
    if count < LEAST_BATCH:
        return []
    total = 0
    savings = {}
    for layer, shape, output_shape in Graph(model).shapes(image_shape):
        total += layer_macs(layer, shape, output_shape)
        if isinstance(layer, layers.MLPConv) and layer.strides == 1:
            spatial = layer.convolutions[0]
            if max(layer.pieces) > 1:  # A 1x1 maxout's many maps take as long again as its products.
                total += layer.macs(shape) - spatial.macs(shape)
            savings[spatial] = max(spatial.macs(shape) - _cost(spatial, count, shape), 0)
    if total < LEAST_SAVING * (total - sum(savings.values())):
        return []
    return [convolution for convolution, saving in savings.items() if saving]


def _cost(convolution: Convolution, count: int, shape: Shape) -> float:
    """For one image, in multiply-adds. The constants price memory traffic, and are fitted to timings."""
    size, _, channels, filters = convolution.kernel.shape
    filters //= convolution.groups
    rows, columns = (_period(side, size, _lost(size, convolution.padding)) for side in shape[1:3])
    products = 3 * (rows // 2 + 1) * columns * channels * filters * (1.3 + 60 / count)
    transforms = rows * columns * (channels + filters) * (170 + 3 * columns)
    return float(convolution.groups * (products + transforms))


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
