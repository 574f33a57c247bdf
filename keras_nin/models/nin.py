"""Network in Network (Lin, Chen and Yan 2013), from the authors' cuda-convnet and Caffe files."""

from typing import Any

from keras_nin import layers
from keras_nin.common import Tensor
from keras_nin.models import family
from keras_nin.models.constructor import constructor
from keras_nin.models.family import Family, Options, Variant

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
    for number, (widths, kernel_size) in enumerate(zip(variant.blocks, options["kernel_sizes"], strict=True), 1):
        stride = {"strides": 4, "padding": "valid"} if imagenet and number == 1 else {}
        x = family.mlpconv(widths, kernel_size, options, f"mlpconv{number}", **stride)(x)
        if number < last:
            kind = options["pool_types"][number - 1]
            name = f"pool{number}"
            x = (layers.CeilMaxPooling2D(3, 2, name=name) if imagenet and kind == "max" else family.pool(kind, name))(x)
            if not imagenet or number == last - 1:
                x = family.dropout(x, options["dropout"], f"dropout{number}")
    return x


def top(x: Tensor, variant: Variant, options: Options, **classifier: Any) -> Tensor:
    kernel = family.class_layer_options(options)
    if options["head"] == "gap":
        last_relu = "relu" if options["last_relu"] else None
        return layers.GlobalAvgPoolClassifier(map_activation=last_relu, **kernel, **classifier)(x)
    maps = family.mlpconv([classifier["classes"]], 1, {**options, "width": 1}, "class_maps")(x)
    return family.dense_head(maps, options, **classifier)


FAMILY = Family("nin", "NIN", VARIANTS, OPTIONS, body, top, family.pools_freely)
NIN = constructor(
    FAMILY,
    "cifar10",
    """The paper's Network in Network, as a functional model of raw pixels.

    Variants: `cifar10`, `cifar100`, `mnist`, `svhn`, `imagenet`. Options: `kernel_sizes`, `pool_types`, `dropout`,
    `activation`, `head`, and `last_relu`, the paper's ReLU on the class maps.

    Example:
        >>> keras_nin.NIN(weights="cifar10").count_params()
        966986
        >>> keras_nin.NIN(include_top=False, input_shape=(64, 64, 3), pooling="avg").output_shape
        (None, 192)
    """,
)
