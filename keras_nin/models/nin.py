"""Network in Network (Lin, Chen and Yan 2013), from the authors' cuda-convnet and Caffe files."""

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

# The widths of each mlpconv. The last one ends in a third convolution, with one map for each class: see `top`.
CIFAR = [(192, 160, 96), (192, 192, 192), (192, 192)]
MNIST = [(96, 64, 48), (128, 96, 48), (128, 96)]
SVHN = [(128, 96, 64), (320, 256, 128), (384, 256)]
IMAGENET = [(96, 96, 96), (256, 256, 256), (384, 384, 384), (1024, 1024)]

VARIANTS = {
    "cifar10": Variant((32, 32, 3), 10, CIFAR),
    "cifar100": Variant((32, 32, 3), 100, CIFAR),
    "mnist": Variant((28, 28, 1), 10, MNIST, {"kernel_sizes": (5, 5, 5), "preprocessing": "digits"}),
    "svhn": Variant((32, 32, 3), 10, SVHN, {"kernel_sizes": (5, 5, 5)}),
    "imagenet": Variant((224, 224, 3), 1000, IMAGENET, {"kernel_sizes": (11, 5, 3, 3), "pool_types": ("max",) * 3}),
}
OPTIONS = {
    "kernel_sizes": (5, 5, 3),
    "pool_types": ("max", "max"),
    "dropout": 0.5,
    "activation": "relu",
    "head": "gap",
    "last_relu": False,
}


def body(x: Tensor, variant: Variant, options: Options) -> Tensor:
    # The ImageNet net starts with a stride, meets odd map sizes, and has dropout after its last pool alone.
    imagenet = variant.blocks is IMAGENET
    last = len(variant.blocks)
    for number, (widths, kernel_size) in enumerate(zip(variant.blocks, options.kernel_sizes, strict=True), 1):
        stride: Json = {"strides": 4, "padding": "valid"} if imagenet and number == 1 else {}
        x = family.mlpconv(widths, kernel_size, options, f"mlpconv{number}", **stride)(x)
        if number < last:
            kind = options.pool_types[number - 1]
            name = f"pool{number}"
            x = (layers.CeilMaxPooling2D(3, 2, name=name) if imagenet and kind == "max" else family.pool(kind, name))(x)
            if not imagenet or number == last - 1:
                x = family.dropout(x, options.dropout, f"dropout{number}")
    return x


def top(x: Tensor, variant: Variant, options: Options, classifier: ClassLayer) -> Tensor:
    kernel = family.class_layer_options(options)
    if options.head == "gap":
        last_relu = "relu" if options.last_relu else None
        return layers.GlobalAvgPoolClassifier(map_activation=last_relu, **kernel, **classifier)(x)
    maps = family.mlpconv([classifier["classes"]], 1, options.replace(width=1), "class_maps")(x)
    return family.dense_head(maps, options, classifier)


FAMILY = Family("nin", "NIN", VARIANTS, OPTIONS, body, top, family.pools_freely)


def NIN(
    include_top: bool = True,
    weights: PathLike | None = "cifar10",
    input_tensor: keras.KerasTensor | None = None,
    input_shape: Sequence[int | None] | None = None,
    pooling: Pooling | None = None,
    classes: int | None = None,
    classifier_activation: Activation = "softmax",
    name: str | None = None,
    *,
    variant: Literal["cifar10", "cifar100", "mnist", "svhn", "imagenet"] | None = None,
    class_names: Sequence[str] | None = None,
    kernel_sizes: int | Sequence[int] | None = None,
    pool_types: PoolType | Sequence[PoolType] | None = None,
    dropout: float | None = None,
    activation: Activation = None,
    head: Head | None = None,
    last_relu: bool | None = None,
    width: float | None = None,
    batch_norm: BatchNorm | None = None,
    weight_decay: float | None = None,
    kernel_initializer: Initializer | None = None,
    preprocessing: Preprocessing | None = None,
    crop: float | None = None,
    centre_ink: bool | None = None,
) -> keras.Model:
    """The paper's Network in Network.

    An argument left at `None` is that of the weights, or else of the variant. `docs/models.md` lists the values.

    Args:
        include_top: `False` cuts the network before its class layer.
        weights: `"cifar10"`, `"cifar100"`, `"mnist"`, a `.keras`, `.caffemodel` or `.weights.h5` file, or `None`.
        input_tensor: a Keras tensor to build on.
        input_shape: (height, width, channels). A pooling head takes any size, `None` included.
        pooling: pools the features of `include_top=False`.
        classes: their number, where the weights do not fix it.
        classifier_activation: `None` gives logits.
        name: the model's name.
        variant: which dataset's network.
        class_names: saved with the model.
        kernel_sizes: one for each block, or one for all.
        pool_types: one for each pool, or one for all.
        dropout: the rate between the mlpconvs.
        activation: anything that Keras accepts.
        head: global average pooling, or one of the fully connected heads that the NIN paper compares it with.
        last_relu: the paper's ReLU on the class maps.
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
        >>> keras_nin.NIN(weights="cifar10").count_params()
        966986
        >>> keras_nin.NIN(include_top=False, input_shape=(64, 64, 3), pooling="avg").output_shape
        (None, 192)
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
            "dropout": dropout,
            "activation": activation,
            "head": head,
            "last_relu": last_relu,
            "width": width,
            "batch_norm": batch_norm,
            "weight_decay": weight_decay,
            "kernel_initializer": kernel_initializer,
            "preprocessing": preprocessing,
            "crop": crop,
            "centre_ink": centre_ink,
        },
    )
