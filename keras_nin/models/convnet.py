"""The conventional CNN that the NIN paper compares with (its section 4.6)."""

from collections.abc import Sequence
from typing import Literal

import keras

from keras_nin import layers
from keras_nin.layers.types import Activation, Initializer, Tensor
from keras_nin.models import family
from keras_nin.models.family import ClassLayer, Family, Variant
from keras_nin.models.options import BatchNorm, Head, Options, Pooling, PoolType, Preprocessing
from keras_nin.models.weights import build_with
from keras_nin_lite.files import Json, PathLike

LOCAL_FILTERS = 16
VARIANTS = {"cifar10": Variant((32, 32, 3), 10, (64, 64, 64))}
OPTIONS = {
    "kernel_sizes": (5, 5, 5),
    "pool_types": ("max", "avg", "avg"),
    "lrn": True,
    "activation": "relu",
    "head": "fc_dropout",
}


def body(x: Tensor, variant: Variant, options: Options) -> Tensor:
    table = zip(variant.blocks, options.kernel_sizes, options.pool_types, strict=True)
    for number, (filters, kernel_size, pool_type) in enumerate(table, 1):
        x = family.mlpconv([filters], kernel_size, options, f"conv{number}")(x)
        x = family.pool(pool_type, f"pool{number}")(x)
        if options.lrn and number < len(variant.blocks):
            x = layers.LRN(n=9, k=1.0, alpha=1e-3, convention="caffe", name=f"lrn{number}")(x)
    return x


def top(x: Tensor, variant: Variant, options: Options, classifier: ClassLayer) -> Tensor:
    local: Json = {"padding": "same", "name": "local", **family.kernel_options(options)}
    if options.head == "gap":
        maps = layers.LocallyConnected2D(classifier["classes"], 3, **local)(x)
        return layers.GlobalAvgPoolClassifier(project=False, **classifier)(maps)
    x = layers.LocallyConnected2D(LOCAL_FILTERS, 3, activation=options.activation, **local)(x)
    return family.dense_head(x, options, classifier)


FAMILY = Family("convnet", "ConvNet", VARIANTS, OPTIONS, body, top, lambda options: False)


def ConvNet(
    include_top: bool = True,
    weights: PathLike | None = None,
    input_tensor: keras.KerasTensor | None = None,
    input_shape: Sequence[int | None] | None = None,
    pooling: Pooling | None = None,
    classes: int | None = None,
    classifier_activation: Activation = "softmax",
    name: str | None = None,
    *,
    variant: Literal["cifar10"] | None = None,
    class_names: Sequence[str] | None = None,
    kernel_sizes: int | Sequence[int] | None = None,
    pool_types: PoolType | Sequence[PoolType] | None = None,
    lrn: bool | None = None,
    activation: Activation = None,
    head: Head | None = None,
    width: float | None = None,
    batch_norm: BatchNorm | None = None,
    weight_decay: float | None = None,
    kernel_initializer: Initializer | None = None,
    preprocessing: Preprocessing | None = None,
    crop: float | None = None,
    centre_ink: bool | None = None,
) -> keras.Model:
    """Three convolutions and a locally connected layer.

    An argument left at `None` is that of the weights, or else of the variant. `docs/models.md` lists the values.

    Args:
        include_top: `False` cuts the network before its locally connected layer.
        weights: `"cifar10"`, a `.keras` or `.weights.h5` file, or `None`.
        input_tensor: a Keras tensor to build on.
        input_shape: (height, width, channels). With the top, the size must be fixed.
        pooling: pools the features of `include_top=False`.
        classes: their number, where the weights do not fix it.
        classifier_activation: `None` gives logits.
        name: the model's name.
        variant: which dataset's network.
        class_names: saved with the model.
        kernel_sizes: one for each block, or one for all.
        pool_types: one for each pool, or one for all.
        lrn: local response normalisation after the first two pools.
        activation: anything that Keras accepts.
        head: global average pooling, or one of the fully connected heads that the NIN paper compares it with.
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
        >>> keras_nin.ConvNet(head="gap").output_shape
        (None, 10)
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
            "pool_types": pool_types,
            "lrn": lrn,
            "activation": activation,
            "head": head,
            "width": width,
            "batch_norm": batch_norm,
            "weight_decay": weight_decay,
            "kernel_initializer": kernel_initializer,
            "preprocessing": preprocessing,
            "crop": crop,
            "centre_ink": centre_ink,
        },
    )
