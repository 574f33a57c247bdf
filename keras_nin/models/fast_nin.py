"""FastNIN: mlpconvs, class maps and global average pooling, reshaped for today's processors."""

from typing import Any

from keras_nin import layers
from keras_nin.common import Tensor
from keras_nin.models import family
from keras_nin.models.constructor import constructor
from keras_nin.models.family import Family, Options, Variant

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
}
OPTIONS = {"kernel_sizes": (3,) * len(BLOCKS), "dropout": 0.0, "stochastic_depth": 0.0, "activation": "relu"}


def body(x: Tensor, variant: Variant, options: Options) -> Tensor:
    kinds = {"pool": {"pool_size": 2}, "skip": {"residual": True, "stochastic_depth": options["stochastic_depth"]}}
    for number, ((kind, widths), size) in enumerate(zip(variant.blocks, options["kernel_sizes"], strict=True), 1):
        x = family.mlpconv(widths, size, options, f"mlpconv{number}", **kinds[kind])(x)
    return x


def top(x: Tensor, variant: Variant, options: Options, **classifier: Any) -> Tensor:
    x = family.dropout(x, options["dropout"], "dropout")
    return layers.GlobalAvgPoolClassifier(**family.class_layer_options(options), **classifier)(x)


FAMILY = Family("fastnin", "FastNIN", VARIANTS, OPTIONS, body, top, family.pools_freely)
FastNIN = constructor(
    FAMILY,
    "cifar10",
    """A deeper NIN with 3x3 kernels, early pooling and skip connections, at under half the paper's multiply-adds.

    Variants: `cifar10`, `cifar100`, `mnist`. Options: `kernel_sizes`, `activation`, `stochastic_depth`, and
    `dropout` before the class maps.

    Example:
        >>> keras_nin.FastNIN(weights=None, class_names=["cat", "dog"]).output_shape
        (None, 2)
    """,
)
