"""AlexNet (Krizhevsky, Sutskever and Hinton 2012)."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import keras

from keras_nin import layers
from keras_nin.layers.types import Activation, Initializer, Tensor
from keras_nin.models import family
from keras_nin.models.family import ClassLayer, Family, Variant
from keras_nin.models.options import BatchNorm, Lrn, Options, Pooling, Preprocessing
from keras_nin.models.weights import build_with
from keras_nin_lite.checks import check_choice
from keras_nin_lite.files import Json, PathLike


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
CAFFE_LRN: Json = {"k": 1.0, "convention": "caffe"}
LRN: dict[Lrn, Json] = {True: {}, "caffe": CAFFE_LRN, "caffenet": CAFFE_LRN}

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


def _initialised(options: Options, unit_bias: bool = False) -> tuple[Options, str]:
    """The options and the bias initialiser. `"paper"` is Gaussian 0.01, with some biases at 1."""
    if options.kernel_initializer != "paper":
        return options, "zeros"
    gaussian = keras.initializers.RandomNormal(stddev=0.01)
    return options.replace(kernel_initializer=gaussian), "ones" if unit_bias else "zeros"


def body(x: Tensor, variant: Variant, options: Options) -> Tensor:
    check_choice("groups", options.groups, (1, 2))
    check_choice("lrn", options.lrn, (False, *LRN))
    pool_size = 3 if options.overlapping_pooling else 2
    for number, (conv, kernel_size) in enumerate(zip(variant.blocks, options.kernel_sizes, strict=True), 1):
        own, bias = _initialised(options, conv.grouped)
        groups = options.groups if conv.grouped else 1
        shape: Json = {"strides": 4, "padding": "valid"} if number == 1 else {"groups": groups}
        x = family.mlpconv([conv.filters], kernel_size, own, f"conv{number}", bias_initializer=bias, **shape)(x)
        after = []
        if conv.lrn and options.lrn:
            after.append(layers.LRN(**LRN[options.lrn], name=f"lrn{number}"))
        if conv.pool:
            after.append(keras.layers.MaxPooling2D(pool_size, 2, data_format="channels_last", name=f"pool{number}"))
        for layer in reversed(after) if options.lrn == "caffenet" else after:
            x = layer(x)
    return x


def top(x: Tensor, variant: Variant, options: Options, classifier: ClassLayer) -> Tensor:
    own, bias = _initialised(options, unit_bias=True)
    x = family.flatten(x)
    kernel = family.kernel_options(own)
    for number, units in enumerate(family.scaled(DENSE, options), 6):
        dense = layers.DropConnect(units, 0.0, options.activation, bias_initializer=bias, name=f"fc{number}", **kernel)
        x = dense(x)
        x = family.dropout(x, options.dropout, f"dropout{number}")
    return layers.DenseClassifier(**family.class_layer_options(own), **classifier)(x)


FAMILY = Family("alexnet", "AlexNet", VARIANTS, OPTIONS, body, top, lambda options: False)


def AlexNet(
    include_top: bool = True,
    weights: PathLike | None = None,
    input_tensor: keras.KerasTensor | None = None,
    input_shape: Sequence[int | None] | None = None,
    pooling: Pooling | None = None,
    classes: int | None = None,
    classifier_activation: Activation = "softmax",
    name: str | None = None,
    *,
    variant: Literal["imagenet"] | None = None,
    class_names: Sequence[str] | None = None,
    kernel_sizes: int | Sequence[int] | None = None,
    groups: Literal[1, 2] | None = None,
    lrn: Lrn | None = None,
    overlapping_pooling: bool | None = None,
    dropout: float | None = None,
    activation: Activation = None,
    width: float | None = None,
    batch_norm: BatchNorm | None = None,
    weight_decay: float | None = None,
    kernel_initializer: Initializer | None = None,
    preprocessing: Preprocessing | None = None,
    crop: float | None = None,
    centre_ink: bool | None = None,
) -> keras.Model:
    """The 2012 ImageNet network.

    An argument left at `None` is that of the weights, or else of the variant. `docs/models.md` lists the values.

    Args:
        include_top: `False` cuts the network before its dense layers.
        weights: BVLC's `.caffemodel`, a `.keras` or `.weights.h5` file, or `None`.
        input_tensor: a Keras tensor to build on.
        input_shape: (height, width, channels). With the top, the size must be fixed.
        pooling: pools the features of `include_top=False`.
        classes: their number, where the weights do not fix it.
        classifier_activation: `None` gives logits.
        name: the model's name.
        variant: which dataset's network.
        class_names: saved with the model.
        kernel_sizes: one for each block, or one for all.
        groups: the paper split three convolutions over two GPUs.
        lrn: `True` is the paper's, `"caffe"` has BVLC's constants, and `"caffenet"` also comes after the pool.
        overlapping_pooling: 3x3 windows, not 2x2.
        dropout: the rate after each hidden dense layer.
        activation: anything that Keras accepts.
        width: multiplies every layer's width.
        batch_norm: `True`, or `"offset"`, which learns no scale.
        weight_decay: an L2 regulariser for your own `fit`. The trainer uses its recipe's decay instead.
        kernel_initializer: anything that Keras accepts, or `"paper"`, the default.
        preprocessing: what stands between the pixels and the first convolution.
        crop: cut picture files to this share of their central square.
        centre_ink: cut picture files to the written character in them.

    Returns:
        A functional model of raw 0-255 pixels.

    Example:
        >>> keras_nin.AlexNet(include_top=False).output_shape
        (None, 6, 6, 256)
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
            "groups": groups,
            "lrn": lrn,
            "overlapping_pooling": overlapping_pooling,
            "dropout": dropout,
            "activation": activation,
            "width": width,
            "batch_norm": batch_norm,
            "weight_decay": weight_decay,
            "kernel_initializer": kernel_initializer,
            "preprocessing": preprocessing,
            "crop": crop,
            "centre_ink": centre_ink,
        },
    )
