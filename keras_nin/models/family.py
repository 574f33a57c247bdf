"""What a family of networks declares, and the pieces that families share."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypedDict

import keras

from keras_nin import layers, preprocessing
from keras_nin.layers.types import Activation, Tensor
from keras_nin.models.options import SHARED, Options, PoolType, Preprocessing
from keras_nin_lite.checkpoints import DEFAULT_CHECKPOINTS
from keras_nin_lite.files import Json

IMAGENET_MEAN = [123.68, 116.78, 103.94]
IMAGENET_STD = [58.395, 57.12, 57.375]

# What stands between raw pixels and the first convolution. The constants are fixed, not fitted, so that a bare
# `.weights.h5` file is all that a network needs.
PREPROCESSING: dict[Preprocessing, Callable[[], list[keras.Layer]]] = {
    "standard": lambda: [preprocessing.Standardize(120.0, 64.0, name="standardize")],
    "digits": lambda: [preprocessing.LightOnDark(name="ink"), preprocessing.Standardize(0.0, 80.0, name="standardize")],
    "unit": lambda: [preprocessing.Standardize(0.0, 255.0, name="standardize")],
    "imagenet_mean": lambda: [preprocessing.Standardize(IMAGENET_MEAN, name="standardize")],
    "imagenet": lambda: [preprocessing.Standardize(IMAGENET_MEAN, IMAGENET_STD, name="standardize")],
    "gcn_zca": lambda: [preprocessing.GlobalContrastNormalization(name="gcn"), preprocessing.ZCAWhitening(name="zca")],
    "lcn": lambda: [
        preprocessing.GlobalContrastNormalization(1.0, name="gcn"),
        preprocessing.LocalContrastNormalization(name="lcn"),
    ],
}


@dataclass(frozen=True)
class Variant:
    """One network of a family: its table of `blocks`, and where its options differ from the family's."""

    input_shape: tuple[int, int, int]
    classes: int
    blocks: Sequence[Any]
    options: Json = field(default_factory=dict)


class ClassLayer(TypedDict):
    """The arguments of a family's last layer that its caller chooses."""

    classes: int
    class_names: Sequence[str] | None
    activation: Activation
    name: str


@dataclass(frozen=True)
class Family:
    """`body` makes the features that `include_top=False` returns, and `top` the class scores.

    `options` are its own, with their defaults. `any_size` says whether the network takes images of every size.
    """

    name: str
    title: str
    variants: Mapping[str, Variant]
    options: Json
    body: Callable[[Tensor, Variant, Options], Tensor]
    top: Callable[[Tensor, Variant, Options, ClassLayer], Tensor]
    any_size: Callable[[Options], bool]

    @property
    def default_variant(self) -> str:
        return DEFAULT_CHECKPOINTS[self.name]

    def defaults(self, variant: str) -> Json:
        shared = {name: getattr(Options, name) for name in SHARED}
        return {**shared, **self.options, **self.variants[variant].options}


def scaled(widths: Sequence[int], options: Options) -> list[int]:
    return [max(1, round(width * options.width)) for width in widths]


def kernel_options(options: Options) -> Json:
    """The papers' decay adds `decay * weight` to the gradient, which is L2 at half the figure."""
    regularizer = keras.regularizers.L2(options.weight_decay / 2) if options.weight_decay else None
    initializer = keras.initializers.get(options.kernel_initializer)
    return {"kernel_initializer": initializer, "kernel_regularizer": regularizer}


def mlpconv(widths: Sequence[int], kernel_size: int, options: Options, name: str, **arguments: Any) -> layers.MLPConv:
    shared = {"activation": options.activation, "batch_norm": options.batch_norm, **kernel_options(options)}
    return layers.MLPConv(scaled(widths, options), kernel_size, name=name, **{**shared, **arguments})


def pool(kind: PoolType, name: str) -> keras.Layer:
    """The papers' 3/2 pool. It rounds up, which is "same" padding on even sizes."""
    if kind == "fractional":
        return layers.FractionalMaxPooling2D(name=name)
    layer = keras.layers.MaxPooling2D if kind == "max" else keras.layers.AveragePooling2D
    return layer(3, 2, padding="same", data_format="channels_last", name=name)


def dropout(x: Tensor, rate: float, name: str) -> Tensor:
    return keras.layers.Dropout(rate, name=name)(x) if rate else x


def flatten(x: Tensor) -> Tensor:
    return keras.layers.Flatten(data_format="channels_last", name="flatten")(x)


def class_layer_options(options: Options) -> Json:
    """He's gain is meant for a ReLU that follows, and would make a new network's first guesses too confident."""
    default = options.kernel_initializer == "he_normal"
    return {**kernel_options(options), **({"kernel_initializer": "glorot_uniform"} if default else {})}


def dense_head(x: Tensor, options: Options, classifier: ClassLayer) -> Tensor:
    """The fully connected heads that the NIN paper compares with global average pooling."""
    x = dropout(flatten(x), 0.5 * (options.head == "fc_dropout"), "head_dropout")
    drop_connect = 0.5 * (options.head == "fc_dropconnect")
    return layers.DenseClassifier(drop_connect=drop_connect, **class_layer_options(options), **classifier)(x)


def pools_freely(options: Options) -> bool:
    """Whether a network with these options takes any input size."""
    fixed = "fractional" in options.pool_types or options.preprocessing == "gcn_zca"
    return options.head == "gap" and not fixed
