"""The architecture options of every family, and their checks."""

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

import keras
import numpy as np

from keras_nin.layers.types import Activation, Initializer
from keras_nin_lite.checks import check_choice, check_count, check_rate
from keras_nin_lite.files import Json

PoolType: TypeAlias = Literal["max", "avg", "fractional"]
Head: TypeAlias = Literal["gap", "fc", "fc_dropout", "fc_dropconnect"]
Preprocessing: TypeAlias = Literal["standard", "digits", "unit", "imagenet_mean", "imagenet", "gcn_zca", "lcn"]
BatchNorm: TypeAlias = bool | Literal["offset"]
Lrn: TypeAlias = bool | Literal["caffe", "caffenet"]
Pooling: TypeAlias = Literal["avg", "max"]

# Every family has these.
SHARED = ("width", "weight_decay", "batch_norm", "preprocessing", "crop", "centre_ink", "kernel_initializer")
# These act only in training or on files, so any value suits any weights.
FREE = ("dropout", "input_dropout", "stochastic_depth", "weight_decay", "kernel_initializer", "max_norm", "centre_ink")


@dataclass(frozen=True)
class Options:
    """`docs/models.md` describes the fields. A family has the shared ones, and those that it gives a default."""

    width: float = 1.0
    weight_decay: float = 0.0
    batch_norm: BatchNorm = False
    preprocessing: Preprocessing = "standard"
    crop: float | None = None
    centre_ink: bool = False
    kernel_initializer: Initializer = "he_normal"

    kernel_sizes: Sequence[int] = ()
    pool_types: Sequence[PoolType] = ()
    activation: Activation = None
    head: Head = "gap"
    last_relu: bool = False
    pieces: int = 1
    groups: int = 1
    lrn: Lrn = False
    overlapping_pooling: bool = True
    dropout: float = 0.0
    input_dropout: float = 0.0
    stochastic_depth: float = 0.0
    max_norm: bool = False

    def __post_init__(self) -> None:
        for size in self.kernel_sizes:
            check_count("kernel_sizes", size)
        for kind in self.pool_types:
            check_choice("pool_types", kind, get_args(PoolType))
        for name in ("dropout", "input_dropout", "stochastic_depth", "weight_decay"):
            check_rate(name, getattr(self, name))
        for name, most in (("width", 64), ("crop", 1)):
            value = getattr(self, name)
            if value is not None and not (isinstance(value, int | float) and 0 < value <= most):
                raise ValueError(f"`{name}` must be above 0 and at most {most}. Received: {name}={value!r}")
        check_choice("head", self.head, get_args(Head))
        check_choice("preprocessing", self.preprocessing, get_args(Preprocessing))
        check_choice("centre_ink", self.centre_ink, (True, False))

    def replace(self, **changes: object) -> "Options":
        return dataclasses.replace(self, **changes)  # type: ignore[arg-type]


def spelt_out(given: Mapping[str, object], defaults: Json) -> Json:
    """The options that are set, with one kernel size or pool type repeated for every block."""
    options: Json = {name: value for name, value in given.items() if value is not None}
    for name in options.keys() & {"kernel_sizes", "pool_types"}:
        if isinstance(options[name], int | str):
            options[name] = [options[name]] * len(defaults[name])
        if not isinstance(options[name], list | tuple) or len(options[name]) != len(defaults[name]):
            raise ValueError(f"`{name}` must be a list like {list(defaults[name])}. Received: {name}={options[name]!r}")
    return options


def as_json(fields: Mapping[str, object]) -> Json:
    """Values as they are stored: tuples become lists, and Keras objects their configs."""

    def encode(item: object) -> object:
        return item.item() if isinstance(item, np.generic) else keras.saving.serialize_keras_object(item)

    return dict(json.loads(json.dumps(fields, default=encode)))
