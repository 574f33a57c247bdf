"""The conventional CNN that the NIN paper compares with (its section 4.6)."""

from typing import Any

from keras_nin import layers
from keras_nin.common import Tensor
from keras_nin.models import family
from keras_nin.models.constructor import constructor
from keras_nin.models.family import Family, Options, Variant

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
    table = zip(variant.blocks, options["kernel_sizes"], options["pool_types"], strict=True)
    for number, (filters, kernel_size, pool_type) in enumerate(table, 1):
        x = family.mlpconv([filters], kernel_size, options, f"conv{number}")(x)
        x = family.pool(pool_type, f"pool{number}")(x)
        if options["lrn"] and number < len(variant.blocks):
            x = layers.LRN(n=9, k=1.0, alpha=1e-3, convention="caffe", name=f"lrn{number}")(x)
    return x


def top(x: Tensor, variant: Variant, options: Options, **classifier: Any) -> Tensor:
    local = {"padding": "same", "name": "local", **family.kernel_options(options)}
    if options["head"] == "gap":
        maps = layers.LocallyConnected2D(classifier["classes"], 3, **local)(x)
        return layers.GlobalAvgPoolClassifier(project=False, **classifier)(maps)
    x = layers.LocallyConnected2D(LOCAL_FILTERS, 3, activation=options["activation"], **local)(x)
    return family.dense_head(x, options, **classifier)


FAMILY = Family("convnet", "ConvNet", VARIANTS, OPTIONS, body, top, lambda options: False)
ConvNet = constructor(
    FAMILY,
    None,
    """Three convolutions and a locally connected layer. No checkpoint ships.

    Options: `kernel_sizes`, `pool_types`, `lrn`, `activation`, `head`.

    Example:
        >>> keras_nin.ConvNet(head="gap").output_shape
        (None, 10)
    """,
)
