"""Checks a constructor's arguments against each other and against the weights."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from keras_nin import layers
from keras_nin.common import PathLike, check_choice, check_count, check_rate
from keras_nin.models.family import HEADS, POOL_TYPES, PREPROCESSING, Family, Options
from keras_nin.models.inspection import class_names_of, find_layer, named_weights, read_keras_file
from keras_nin.zoo.checkpoints import list_weights

# These act only in training, so any value suits any weights.
TRAINING_OPTIONS = ("dropout", "input_dropout", "stochastic_depth", "weight_decay", "kernel_initializer", "max_norm")


@dataclass(frozen=True)
class Pretrained:
    """Weights, and the network that they are for."""

    label: str
    variant: str
    options: Options
    input_shape: Sequence[int]
    classes: int
    class_names: list[str] | None
    arrays: dict[str, np.ndarray]


def find_weights(family: Family, weights: PathLike | None) -> Pretrained | None:
    """What `weights` names. `None` stands for no weights, and for an `.h5` file, which describes nothing."""
    if weights is None:
        return None
    label = f"weights={str(weights)!r}"
    records = {record.name: record for record in list_weights(family.name)}
    if record := records.get(str(weights)):
        names = record.class_names
        return Pretrained(label, record.variant, record.options, record.input_shape, len(names), names, record.arrays())
    path = Path(weights)
    if not path.is_file() or path.suffix not in (".keras", ".h5", ".caffemodel"):
        shipped = f"the checkpoints {list(records)}" if records else "no checkpoint"
        raise ValueError(
            f"{family.title} ships {shipped}. `weights` may also be None, or the path of a .keras, .weights.h5 or "
            f".caffemodel file. Received: {label}"
        )
    if path.suffix == ".h5":
        return None
    if path.suffix == ".caffemodel":
        from keras_nin.models.caffe import import_caffe  # It calls the constructors, which call this.

        return describe(family, import_caffe(path), label)
    return describe(family, read_keras_file(path), label)


def describe(family: Family, model: keras.Model, label: str) -> Pretrained:
    pixels = next((layer for layer in model.layers if isinstance(layer, layers.Pixels)), None)
    if pixels is None or pixels.built_from.get("family") != family.name:
        raise ValueError(f"{label} was not made by {family.title}. Open it with `keras.saving.load_model`.")
    blueprint = pixels.built_from
    shape = (*pixels.size, pixels.channels)
    classifier = find_layer(model, layers.Classifier)
    classes = classifier.classes if classifier else family.variants[blueprint["variant"]].classes
    names = class_names_of(model)
    arrays = named_weights(model)
    return Pretrained(label, blueprint["variant"], blueprint["options"], shape, classes, names, arrays)


def check_agrees(family: Family, pretrained: Pretrained, name: str, given: Any, own: Any) -> None:
    if given is not None and as_json(given) != as_json(own):
        hint = "weights=None" if name != "classes" else "weights=None, or include_top=False and a head of your own"
        raise ValueError(
            f"{pretrained.label} has {name}={own!r}. Leave `{name}` out, or pass {hint}. {family.title}'s checkpoints "
            f"are {[record.name for record in list_weights(family.name)]}. Received: {name}={given!r}"
        )


def as_json(value: Any) -> Any:
    """Options as they are stored: tuples become lists, and Keras objects their configs."""

    def encode(item: Any) -> Any:
        return item.item() if isinstance(item, np.generic) else keras.saving.serialize_keras_object(item)

    return json.loads(json.dumps(value, default=encode))


def resolve_options(family: Family, variant: str, given: Options, pretrained: Pretrained | None) -> Options:
    """The variant's options, then the weights' own, then those given, all checked."""
    defaults = family.defaults(variant)
    if unknown := [name for name in given if name not in defaults]:
        raise ValueError(f"{family.title}'s options are {sorted(defaults)}. Received: {', '.join(unknown)}")
    given = {name: value for name, value in given.items() if value is not None}
    if "kernel_sizes" in given and isinstance(given["kernel_sizes"], int):
        given["kernel_sizes"] = [given["kernel_sizes"]] * len(defaults["kernel_sizes"])
    if "pool_types" in given and isinstance(given["pool_types"], str):
        given["pool_types"] = [given["pool_types"]] * len(defaults["pool_types"])
    options = {**defaults, **(pretrained.options if pretrained else {})}
    if pretrained:
        for name in given.keys() - TRAINING_OPTIONS:
            check_agrees(family, pretrained, name, given[name], options[name])
    options.update(given)
    for name in options.keys() & {"kernel_sizes", "pool_types"}:
        if not isinstance(options[name], list | tuple) or len(options[name]) != len(defaults[name]):
            raise ValueError(f"`{name}` must be a list like {list(defaults[name])}. Received: {name}={options[name]!r}")
    for size in options.get("kernel_sizes", ()):
        check_count("kernel_sizes", size)
    for kind in options.get("pool_types", ()):
        check_choice("pool_types", kind, POOL_TYPES)
    for name in options.keys() & {"dropout", "input_dropout", "stochastic_depth", "weight_decay"}:
        check_rate(name, options[name])
    for name, most in (("width", 64), ("crop", 1)):
        if options[name] is not None and not (isinstance(options[name], int | float) and 0 < options[name] <= most):
            raise ValueError(f"`{name}` must be above 0 and at most {most}. Received: {name}={options[name]!r}")
    check_choice("head", options.get("head", "gap"), HEADS)
    check_choice("preprocessing", options["preprocessing"], PREPROCESSING)
    return options


def resolve_input(input_tensor: Any, input_shape: Sequence[int | None] | None, default: Sequence[int]) -> Any:
    """The tensor that the network starts from."""
    if input_tensor is not None:
        if not isinstance(input_tensor, keras.KerasTensor):
            raise ValueError(f"`input_tensor` must be a Keras tensor, such as `keras.Input`. Received: {input_tensor}")
        if input_shape is not None and tuple(input_shape) != input_tensor.shape[1:]:
            raise ValueError(f"input_shape={input_shape} differs from input_tensor's {input_tensor.shape[1:]}.")
        input_shape = input_tensor.shape[1:]
    shape = default if input_shape is None else input_shape
    if not isinstance(shape, Sequence) or len(shape) != 3 or shape[2] is None:
        raise ValueError(f"`input_shape` must be (height, width, channels), as {tuple(default)}. Received: {shape}")
    for side in shape:
        if side is not None:
            check_count("input_shape", side)
    return keras.Input(tuple(shape), dtype="float32", name="images") if input_tensor is None else input_tensor
