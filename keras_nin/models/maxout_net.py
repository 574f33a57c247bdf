"""Maxout networks (Goodfellow et al. 2013), from the pylearn2 files."""

from typing import Any, NamedTuple

import keras

from keras_nin import layers
from keras_nin.common import Tensor
from keras_nin.models import family
from keras_nin.models.constructor import constructor
from keras_nin.models.family import Family, Options, Variant


class Conv(NamedTuple):
    units: int
    pieces: int
    pad: int
    pool: int
    max_norm: float = 1.9365


class Dense(NamedTuple):
    units: int
    pieces: int
    max_norm: float = 1.9


MNIST = [Conv(48, 2, 0, 4, 0.9), Conv(48, 2, 3, 4), Conv(24, 4, 3, 2)]
MNIST_DENSE = [Dense(240, 5, 1.9365), Dense(240, 5, 1.9365)]
CIFAR = [Conv(96, 2, 4, 4, 0.9), Conv(192, 2, 3, 4), Conv(192, 2, 3, 2), Dense(500, 5)]
SVHN = [Conv(64, 2, 4, 3, 0.9), Conv(128, 2, 3, 3), Conv(128, 2, 3, 3), Dense(400, 5)]

VARIANTS = {
    "mnist": Variant((28, 28, 1), 10, MNIST, {"preprocessing": "digits"}),
    "mnist_dense": Variant((28, 28, 1), 10, MNIST_DENSE, {"preprocessing": "digits", "kernel_sizes": ()}),
    "cifar10": Variant((32, 32, 3), 10, CIFAR),
    "svhn": Variant((32, 32, 3), 10, SVHN, {"kernel_sizes": (5, 5, 5)}),
}
OPTIONS = {
    "kernel_sizes": (8, 8, 5),
    "dropout": 0.5,
    "input_dropout": 0.2,
    "max_norm": True,
    "kernel_initializer": "glorot_uniform",
}


def _limit(norm: float, options: Options, axis: int | list[int] = 0) -> Options:
    return {"kernel_constraint": keras.constraints.MaxNorm(norm, axis) if options["max_norm"] else None}


def _dropout(x: Tensor, number: int, options: Options) -> Tensor:
    return family.dropout(x, options["input_dropout" if number == 1 else "dropout"], f"dropout{number}")


def body(x: Tensor, variant: Variant, options: Options) -> Tensor:
    for number, (conv, kernel_size) in enumerate(zip(variant.blocks, options["kernel_sizes"], strict=False), 1):
        x = _dropout(x, number, options)
        if conv.pad:
            x = keras.layers.ZeroPadding2D(conv.pad, data_format="channels_last", name=f"pad{number}")(x)
        unit = {"pieces": conv.pieces, "padding": "valid", **_limit(conv.max_norm, options, [0, 1, 2])}
        x = family.mlpconv([conv.units], kernel_size, options, f"conv{number}", **unit)(x)
        x = layers.CeilMaxPooling2D(conv.pool, 2, name=f"pool{number}")(x)
    return x


def top(x: Tensor, variant: Variant, options: Options, **classifier: Any) -> Tensor:
    x = family.flatten(x)
    kernel = family.kernel_options(options)
    for number, dense in enumerate(variant.blocks, 1):
        if isinstance(dense, Dense):
            [units] = family.scaled([dense.units], options)
            limit = _limit(dense.max_norm, options)
            x = _dropout(x, number, options)
            x = layers.DropConnect(units * dense.pieces, 0.0, name=f"dense{number}", **kernel, **limit)(x)
            x = layers.Maxout(dense.pieces, name=f"maxout{number}")(x)
    x = _dropout(x, len(variant.blocks) + 1, options)
    return layers.DenseClassifier(**kernel, **_limit(1.9365, options), **classifier)(x)


FAMILY = Family("maxoutnet", "MaxoutNet", VARIANTS, OPTIONS, body, top, lambda options: False)
MaxoutNet = constructor(
    FAMILY,
    None,
    """The Maxout paper's networks, with their max-norm constraints.

    Variants: `mnist`, `mnist_dense`, `cifar10`, `svhn`. Options: `kernel_sizes`, `dropout`, `input_dropout`,
    `max_norm`. The one checkpoint is `mnist`.

    Example:
        >>> keras_nin.MaxoutNet(weights=None, variant="mnist").count_params()
        418714
    """,
)
