"""FastNIN: mlpconvs, class maps and global average pooling, reshaped for today's processors."""

from collections.abc import Sequence
from typing import Literal

import keras

from keras_nin import layers
from keras_nin.layers.types import Activation, Initializer, Tensor
from keras_nin.models import family, residual
from keras_nin.models.family import ClassLayer, Family, Variant
from keras_nin.models.options import BatchNorm, Options, Pooling, Preprocessing
from keras_nin.models.weights import build_with
from keras_nin_lite.files import Json, PathLike

# A "pool" block halves the maps straight after its spatial convolution. A "skip" block adds its input to its output.
BLOCKS = [
    ("pool", (64, 64)),
    ("skip", (64, 64)),
    ("pool", (128, 128)),
    ("skip", (128, 128)),
    ("pool", (320, 320)),
    ("skip", (320, 320)),
]
# A hundred classes need more features to tell them apart.
WIDE = [*BLOCKS[:4], ("pool", (384, 384)), ("skip", (384, 384))]

VARIANTS = {
    "cifar10": Variant((32, 32, 3), 10, BLOCKS),
    "cifar100": Variant((32, 32, 3), 100, WIDE),
    "mnist": Variant((28, 28, 1), 10, BLOCKS, {"preprocessing": "digits"}),
    "photos": Variant(
        (128, 128, 3), 1000, residual.PHOTO_STAGES, {"preprocessing": "imagenet", "kernel_sizes": (3,) * 4}
    ),
}
OPTIONS = {"kernel_sizes": (3,) * len(BLOCKS), "dropout": 0.0, "stochastic_depth": 0.0, "activation": "relu"}


def body(x: Tensor, variant: Variant, options: Options) -> Tensor:
    if variant.blocks is residual.PHOTO_STAGES:
        return residual.body(x, variant.blocks, options)
    kinds: Json = {"pool": {"pool_size": 2}, "skip": {"residual": True, "stochastic_depth": options.stochastic_depth}}
    for number, ((kind, widths), size) in enumerate(zip(variant.blocks, options.kernel_sizes, strict=True), 1):
        x = family.mlpconv(widths, size, options, f"mlpconv{number}", **kinds[kind])(x)
    return x


def top(x: Tensor, variant: Variant, options: Options, classifier: ClassLayer) -> Tensor:
    x = family.dropout(x, options.dropout, "dropout")
    return layers.GlobalAvgPoolClassifier(**family.class_layer_options(options), **classifier)(x)


FAMILY = Family("fastnin", "FastNIN", VARIANTS, OPTIONS, body, top, family.pools_freely)


def FastNIN(
    include_top: bool = True,
    weights: PathLike | None = "cifar10",
    input_tensor: keras.KerasTensor | None = None,
    input_shape: Sequence[int | None] | None = None,
    pooling: Pooling | None = None,
    classes: int | None = None,
    classifier_activation: Activation = "softmax",
    name: str | None = None,
    *,
    variant: Literal["cifar10", "cifar100", "mnist", "photos"] | None = None,
    class_names: Sequence[str] | None = None,
    kernel_sizes: int | Sequence[int] | None = None,
    dropout: float | None = None,
    activation: Activation = None,
    stochastic_depth: float | None = None,
    width: float | None = None,
    batch_norm: BatchNorm | None = None,
    weight_decay: float | None = None,
    kernel_initializer: Initializer | None = None,
    preprocessing: Preprocessing | None = None,
    crop: float | None = None,
    centre_ink: bool | None = None,
) -> keras.Model:
    """A deeper NIN with 3x3 kernels, early pooling and skip connections, at under half the paper's multiply-adds.

    An argument left at `None` is that of the weights, or else of the variant. `docs/models.md` lists the values.

    Args:
        include_top: `False` cuts the network before its class layer.
        weights: `"cifar10"`, `"cifar100"`, `"photos"`, a `.keras` or `.weights.h5` file, or `None`.
        input_tensor: a Keras tensor to build on.
        input_shape: (height, width, channels). A pooling head takes any size, `None` included.
        pooling: pools the features of `include_top=False`.
        classes: their number, where the weights do not fix it.
        classifier_activation: `None` gives logits.
        name: the model's name.
        variant: which dataset's network.
        class_names: saved with the model.
        kernel_sizes: one for each block, or one for all.
        dropout: the rate before the class maps.
        activation: anything that Keras accepts.
        stochastic_depth: the chance that training drops a skip block for an image.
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
        >>> keras_nin.FastNIN(weights=None, class_names=["cat", "dog"]).output_shape
        (None, 2)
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
            "activation": activation,
            "stochastic_depth": stochastic_depth,
            "width": width,
            "batch_norm": batch_norm,
            "weight_decay": weight_decay,
            "kernel_initializer": kernel_initializer,
            "preprocessing": preprocessing,
            "crop": crop,
            "centre_ink": centre_ink,
        },
    )
