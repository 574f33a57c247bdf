"""AlexNet (Krizhevsky, Sutskever and Hinton 2012)."""

from typing import Any, NamedTuple

import keras

from keras_nin import layers
from keras_nin.common import Tensor, check_choice
from keras_nin.models import family
from keras_nin.models.constructor import constructor
from keras_nin.models.family import Family, Options, Variant


class Conv(NamedTuple):
    filters: int
    grouped: bool = False  # These are also the layers whose biases start at 1.
    lrn: bool = False
    pool: bool = False


BLOCKS = [
    Conv(96, lrn=True, pool=True),
    Conv(256, grouped=True, lrn=True, pool=True),
    Conv(384),
    Conv(384, grouped=True),
    Conv(256, grouped=True, pool=True),
]
DENSE = (4096, 4096)
LRN: dict[bool | str, Options] = {True: {}, "caffe": {"k": 1.0, "convention": "caffe"}}

# The paper prints 224 as the input size, but its arithmetic needs 227.
VARIANTS = {"imagenet": Variant((227, 227, 3), 1000, BLOCKS)}
OPTIONS = {
    "kernel_sizes": (11, 5, 3, 3, 3),
    "groups": 2,
    "lrn": True,
    "overlapping_pooling": True,
    "dropout": 0.5,
    "activation": "relu",
    "kernel_initializer": "paper",
}


def _initialised(options: Options, unit_bias: bool = False) -> tuple[Options, Any]:
    """The options and the bias initialiser. `"paper"` is Gaussian 0.01, with some biases at 1."""
    if options["kernel_initializer"] != "paper":
        return options, "zeros"
    gaussian = keras.initializers.RandomNormal(stddev=0.01)
    return {**options, "kernel_initializer": gaussian}, "ones" if unit_bias else "zeros"


def body(x: Tensor, variant: Variant, options: Options) -> Tensor:
    check_choice("groups", options["groups"], (1, 2))
    check_choice("lrn", options["lrn"], (False, *LRN))
    pool_size = 3 if options["overlapping_pooling"] else 2
    for number, (conv, kernel_size) in enumerate(zip(variant.blocks, options["kernel_sizes"], strict=True), 1):
        own, bias = _initialised(options, conv.grouped)
        groups = options["groups"] if conv.grouped else 1
        shape = {"strides": 4, "padding": "valid"} if number == 1 else {"groups": groups}
        x = family.mlpconv([conv.filters], kernel_size, own, f"conv{number}", bias_initializer=bias, **shape)(x)
        if conv.lrn and options["lrn"]:
            x = layers.LRN(**LRN[options["lrn"]], name=f"lrn{number}")(x)
        if conv.pool:
            x = keras.layers.MaxPooling2D(pool_size, 2, data_format="channels_last", name=f"pool{number}")(x)
    return x


def top(x: Tensor, variant: Variant, options: Options, **classifier: Any) -> Tensor:
    own, bias = _initialised(options, unit_bias=True)
    x = family.flatten(x)
    kernel = family.kernel_options(own)
    for number, units in enumerate(family.scaled(DENSE, options), 6):
        x = layers.DropConnect(units, 0.0, options["activation"], bias_initializer=bias, name=f"fc{number}", **kernel)(
            x
        )
        x = family.dropout(x, options["dropout"], f"dropout{number}")
    return layers.DenseClassifier(**family.class_layer_options(own), **classifier)(x)


FAMILY = Family("alexnet", "AlexNet", VARIANTS, OPTIONS, body, top, lambda options: False)
AlexNet = constructor(
    FAMILY,
    None,
    """The 2012 ImageNet network. No checkpoint ships; `weights` takes BVLC's `.caffemodel`.

    Options: `kernel_sizes`, `groups` (2 or 1), `lrn` (`True`, `False` or `"caffe"`), `overlapping_pooling`,
    `dropout`, `activation`. `kernel_initializer` defaults to `"paper"`.

    Example:
        >>> keras_nin.AlexNet(include_top=False).output_shape
        (None, 6, 6, 256)
    """,
)
