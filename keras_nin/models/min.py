"""The batch-normalised maxout network in network (Chang and Chen 2015)."""

from typing import Any

from keras_nin import layers
from keras_nin.common import Tensor
from keras_nin.models import family
from keras_nin.models.constructor import constructor
from keras_nin.models.family import Family, Options, Variant

# A spatial convolution with no activation, then 1x1 maxout units. The last block ends in `top`.
CIFAR = [(192, 160, 96), (192, 192, 192), (192, 192)]
MNIST = [(128, 96, 48), (128, 96, 48), (128, 96)]

VARIANTS = {
    "cifar10": Variant((32, 32, 3), 10, CIFAR),
    "cifar100": Variant((32, 32, 3), 100, CIFAR),
    "mnist": Variant((28, 28, 1), 10, MNIST, {"preprocessing": "digits"}),
}
OPTIONS = {"kernel_sizes": (5, 5, 3), "pool_types": ("avg", "avg"), "pieces": 5, "dropout": 0.5, "batch_norm": True}


def body(x: Tensor, variant: Variant, options: Options) -> Tensor:
    for number, (widths, kernel_size) in enumerate(zip(variant.blocks, options["kernel_sizes"], strict=True), 1):
        pieces = [1] + [options["pieces"]] * (len(widths) - 1)
        x = family.mlpconv(widths, kernel_size, options, f"mlpconv{number}", pieces=pieces)(x)
        if number < len(variant.blocks):
            x = family.pool(options["pool_types"][number - 1], f"pool{number}")(x)
            x = family.dropout(x, options["dropout"], f"dropout{number}")
    return x


def top(x: Tensor, variant: Variant, options: Options, **classifier: Any) -> Tensor:
    # Class maps must be free to grow, so they never get the batch norm that has no scale.
    maps = {"pieces": options["pieces"], "batch_norm": options["batch_norm"] is True}
    return layers.GlobalAvgPoolClassifier(**maps, **family.class_layer_options(options), **classifier)(x)


FAMILY = Family("min", "MIN", VARIANTS, OPTIONS, body, top, family.pools_freely)
MIN = constructor(
    FAMILY,
    None,
    """Maxout network In Network: NIN with batch norm, maxout units and average pooling.

    Variants: `cifar10`, `cifar100`, `mnist`. Options: `kernel_sizes`, `pool_types`, `pieces`, `dropout`. The
    checkpoints, `cifar10` and `mnist`, have their batch norm folded away.

    Example:
        >>> sum(int(np.prod(w.shape)) for w in keras_nin.MIN(weights=None).trainable_weights)
        1614294
    """,
)
