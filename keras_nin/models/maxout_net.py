"""Maxout networks (Goodfellow et al. 2013), from the pylearn2 files."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import keras

from keras_nin import layers
from keras_nin.layers.types import Activation, Initializer, Tensor
from keras_nin.models import family
from keras_nin.models.family import ClassLayer, Family, Variant
from keras_nin.models.options import BatchNorm, Options, Pooling, Preprocessing
from keras_nin.models.weights import build_with
from keras_nin_lite.files import Json, PathLike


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


def _limit(norm: float, options: Options, axis: int | list[int] = 0) -> Json:
    return {"kernel_constraint": keras.constraints.MaxNorm(norm, axis) if options.max_norm else None}


def _dropout(x: Tensor, number: int, options: Options) -> Tensor:
    return family.dropout(x, options.input_dropout if number == 1 else options.dropout, f"dropout{number}")


def body(x: Tensor, variant: Variant, options: Options) -> Tensor:
    for number, (conv, kernel_size) in enumerate(zip(variant.blocks, options.kernel_sizes, strict=False), 1):
        x = _dropout(x, number, options)
        if conv.pad:
            x = keras.layers.ZeroPadding2D(conv.pad, data_format="channels_last", name=f"pad{number}")(x)
        unit: Json = {"pieces": conv.pieces, "padding": "valid", **_limit(conv.max_norm, options, [0, 1, 2])}
        x = family.mlpconv([conv.units], kernel_size, options, f"conv{number}", **unit)(x)
        x = layers.CeilMaxPooling2D(conv.pool, 2, name=f"pool{number}")(x)
    return x


def top(x: Tensor, variant: Variant, options: Options, classifier: ClassLayer) -> Tensor:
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


def MaxoutNet(
    include_top: bool = True,
    weights: PathLike | None = "mnist",
    input_tensor: keras.KerasTensor | None = None,
    input_shape: Sequence[int | None] | None = None,
    pooling: Pooling | None = None,
    classes: int | None = None,
    classifier_activation: Activation = "softmax",
    name: str | None = None,
    *,
    variant: Literal["mnist", "mnist_dense", "cifar10", "svhn"] | None = None,
    class_names: Sequence[str] | None = None,
    kernel_sizes: int | Sequence[int] | None = None,
    dropout: float | None = None,
    input_dropout: float | None = None,
    max_norm: bool | None = None,
    width: float | None = None,
    batch_norm: BatchNorm | None = None,
    weight_decay: float | None = None,
    kernel_initializer: Initializer | None = None,
    preprocessing: Preprocessing | None = None,
    crop: float | None = None,
    centre_ink: bool | None = None,
) -> keras.Model:
    """The Maxout paper's networks.

    An argument left at `None` is that of the weights, or else of the variant. `docs/models.md` lists the values.

    Args:
        include_top: `False` cuts the network before its dense layers.
        weights: `"mnist"`, a `.keras` or `.weights.h5` file, or `None`.
        input_tensor: a Keras tensor to build on.
        input_shape: (height, width, channels). With the top, the size must be fixed.
        pooling: pools the features of `include_top=False`.
        classes: their number, where the weights do not fix it.
        classifier_activation: `None` gives logits.
        name: the model's name.
        variant: which dataset's network.
        class_names: saved with the model.
        kernel_sizes: one for each block, or one for all.
        dropout: the rate on every later layer's input.
        input_dropout: the rate on the image.
        max_norm: the paper's limits on the length of each filter.
        width: multiplies every layer's width.
        batch_norm: `True`, or `"offset"`, which learns no scale.
        weight_decay: an L2 regulariser for your own `fit`. The trainer uses its recipe's decay instead.
        kernel_initializer: anything that Keras accepts.
        preprocessing: what stands between the pixels and the first convolution.
        crop: cut picture files to this share of their central square.
        centre_ink: cut picture files to the written character in them.

    Returns:
        A functional model of raw 0-255 pixels.

    Example:
        >>> keras_nin.MaxoutNet().count_params()
        418714
    """
    return build_with(
        weights,
        FAMILY,
        include_top=include_top,
        input_tensor=input_tensor,
        input_shape=input_shape,
        pooling=pooling,
        classes=classes,
        classifier_activation=classifier_activation,
        name=name,
        variant=variant,
        class_names=class_names,
        options={
            "kernel_sizes": kernel_sizes,
            "dropout": dropout,
            "input_dropout": input_dropout,
            "max_norm": max_norm,
            "width": width,
            "batch_norm": batch_norm,
            "weight_decay": weight_decay,
            "kernel_initializer": kernel_initializer,
            "preprocessing": preprocessing,
            "crop": crop,
            "centre_ink": centre_ink,
        },
    )
