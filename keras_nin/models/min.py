"""The batch-normalised maxout network in network (Chang and Chen 2015)."""

from collections.abc import Sequence
from typing import Literal

import keras

from keras_nin import layers
from keras_nin.layers.types import Activation, Initializer, Tensor
from keras_nin.models import family
from keras_nin.models.family import ClassLayer, Family, Variant
from keras_nin.models.options import BatchNorm, Options, Pooling, PoolType, Preprocessing
from keras_nin.models.weights import build_with
from keras_nin_lite.files import Json, PathLike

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
    for number, (widths, kernel_size) in enumerate(zip(variant.blocks, options.kernel_sizes, strict=True), 1):
        pieces = [1] + [options.pieces] * (len(widths) - 1)
        x = family.mlpconv(widths, kernel_size, options, f"mlpconv{number}", pieces=pieces)(x)
        if number < len(variant.blocks):
            x = family.pool(options.pool_types[number - 1], f"pool{number}")(x)
            x = family.dropout(x, options.dropout, f"dropout{number}")
    return x


def top(x: Tensor, variant: Variant, options: Options, classifier: ClassLayer) -> Tensor:
    # Class maps must be free to grow, so they never get the batch norm that has no scale.
    maps: Json = {"pieces": options.pieces, "batch_norm": options.batch_norm is True}
    return layers.GlobalAvgPoolClassifier(**maps, **family.class_layer_options(options), **classifier)(x)


FAMILY = Family("min", "MIN", VARIANTS, OPTIONS, body, top, family.pools_freely)


def MIN(
    include_top: bool = True,
    weights: PathLike | None = "cifar10",
    input_tensor: keras.KerasTensor | None = None,
    input_shape: Sequence[int | None] | None = None,
    pooling: Pooling | None = None,
    classes: int | None = None,
    classifier_activation: Activation = "softmax",
    name: str | None = None,
    *,
    variant: Literal["cifar10", "cifar100", "mnist"] | None = None,
    class_names: Sequence[str] | None = None,
    kernel_sizes: int | Sequence[int] | None = None,
    pool_types: PoolType | Sequence[PoolType] | None = None,
    pieces: int | None = None,
    dropout: float | None = None,
    width: float | None = None,
    batch_norm: BatchNorm | None = None,
    weight_decay: float | None = None,
    kernel_initializer: Initializer | None = None,
    preprocessing: Preprocessing | None = None,
    crop: float | None = None,
    centre_ink: bool | None = None,
) -> keras.Model:
    """Maxout network In Network: NIN with batch norm, maxout units and average pooling.

    An argument left at `None` is that of the weights, or else of the variant. `docs/models.md` lists the values.

    Args:
        include_top: `False` cuts the network before its class layer.
        weights: `"cifar10"`, `"cifar100"`, `"mnist"`, a `.keras` or `.weights.h5` file, or `None`.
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
        pieces: of each maxout unit.
        dropout: the rate after each pool.
        width: multiplies every layer's width.
        batch_norm: `True` in a new network. The checkpoints have theirs folded away.
        weight_decay: an L2 regulariser for your own `fit`. The trainer uses its recipe's decay instead.
        kernel_initializer: anything that Keras accepts.
        preprocessing: what stands between the pixels and the first convolution.
        crop: cut picture files to this share of their central square.
        centre_ink: cut picture files to the written character in them.

    Returns:
        A functional model of raw 0-255 pixels.

    Example:
        >>> sum(int(np.prod(w.shape)) for w in keras_nin.MIN(weights=None).trainable_weights)
        1614294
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
            "pieces": pieces,
            "dropout": dropout,
            "width": width,
            "batch_norm": batch_norm,
            "weight_decay": weight_decay,
            "kernel_initializer": kernel_initializer,
            "preprocessing": preprocessing,
            "crop": crop,
            "centre_ink": centre_ink,
        },
    )
