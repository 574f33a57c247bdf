"""The papers' special layers beside the obvious way to write each, and ZCA's `adapt`."""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from timing import race

from keras_nin import layers, preprocessing


def both_ways(function: Callable[[Any], Any], x: Any) -> Callable[[], object]:
    @tf.function
    def step(x: Any) -> Any:
        with tf.GradientTape() as tape:
            tape.watch(x)
            y = function(x)
        return y, tape.gradient(y, [x, *tape.watched_variables()], y)

    return lambda: step(x)


def compare(title: str, shape: tuple[int, ...], rivals: dict[str, Callable[[Any], Any]]) -> None:
    x = tf.random.normal(shape)
    race(f"{title}, forward and backward on {shape}", {k: both_ways(f, x) for k, f in rivals.items()}, shape[0])


def special_layers() -> None:
    def reshape_and_reduce(x: Any) -> Any:
        return tf.reduce_max(tf.reshape(x, (*x.shape[:-1], -1, 5)), -1)

    def shifted_sums(x: Any) -> Any:
        squares = tf.pad(x * x, [(0, 0)] * 3 + [(2, 2)])
        return x / (2 + 1e-4 * sum(squares[..., i : i + x.shape[-1]] for i in range(5))) ** 0.75

    local = layers.LocallyConnected2D(16, 3)
    local.build((None, 10, 10, 64))

    def patches_and_einsum(x: Any) -> Any:
        patches = tf.image.extract_patches(x, (1, 3, 3, 1), (1,) * 4, (1,) * 4, "VALID")
        return tf.einsum("bpk,pkf->bpf", tf.reshape(patches, (-1, 64, 576)), local.kernel.value)

    compare("Maxout", (32, 16, 16, 960), {"reshape and reduce_max": reshape_and_reduce, "Maxout": layers.Maxout(5)})
    lrn: dict[str, Any] = {
        "shifted sums": shifted_sums,
        "tf.nn.lrn": lambda x: tf.nn.lrn(x, 2, 2.0, 1e-4, 0.75),
        "LRN": layers.LRN(),
    }
    compare("LRN", (16, 55, 55, 96), lrn)
    compare("Local", (128, 10, 10, 64), {"patches and einsum": patches_and_einsum, "LocallyConnected2D": local})


def zca() -> None:
    for side in (16, 32):
        race_zca(np.random.default_rng(0).normal(size=(10_000, side, side, 3)).astype("float32"))


def race_zca(images: np.ndarray) -> None:
    def whole_array() -> object:
        variances, vectors = np.linalg.eigh(np.cov(images.reshape(len(images), -1).T))
        return vectors / np.sqrt(variances + 0.1) @ vectors.T

    rivals = {"np.cov and eigh": whole_array, "ZCAWhitening.adapt": lambda: preprocessing.ZCAWhitening().adapt(images)}
    race(f"Fitting ZCA to {images.shape} (images)", rivals, len(images))
