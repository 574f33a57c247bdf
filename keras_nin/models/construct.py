"""Builds any family's model from the arguments of `keras.applications`."""

import json
from collections.abc import Sequence
from typing import Any

import keras

from keras_nin import layers
from keras_nin.common import PathLike, check_choice, check_count
from keras_nin.models.arguments import (
    Pretrained,
    as_json,
    check_agrees,
    find_weights,
    resolve_input,
    resolve_options,
)
from keras_nin.models.family import PREPROCESSING, Family

POOLINGS = {"avg": keras.layers.GlobalAveragePooling2D, "max": keras.layers.GlobalMaxPooling2D}


def construct(
    family: Family,
    include_top: bool = True,
    weights: PathLike | Pretrained | None = None,
    input_tensor: Any = None,
    input_shape: Sequence[int | None] | None = None,
    pooling: str | None = None,
    classes: int | None = None,
    classifier_activation: Any = "softmax",
    name: str | None = None,
    variant: str | None = None,
    class_names: Sequence[str] | None = None,
    **given: Any,
) -> keras.Model:
    check_choice("include_top", include_top, (True, False))
    check_choice("pooling", pooling, (None, *POOLINGS))
    if variant is not None:
        check_choice("variant", variant, family.variants)
    if classes is None and class_names is not None:
        classes = len(class_names)
    if classes is not None:
        check_count("classes", classes)

    pretrained = weights if isinstance(weights, Pretrained) else find_weights(family, weights)
    if pretrained:
        check_agrees(family, pretrained, "variant", variant, pretrained.variant)
        if include_top:
            check_agrees(family, pretrained, "classes", classes, pretrained.classes)
        variant = pretrained.variant
        classes = pretrained.classes
        class_names = pretrained.class_names if class_names is None else class_names
    variant = variant or next(iter(family.variants))
    table = family.variants[variant]
    options = resolve_options(family, variant, given, pretrained)

    native = tuple((pretrained or table).input_shape)
    source = resolve_input(input_tensor, input_shape, native)
    _, height, width, channels = source.shape
    if pretrained:
        if channels not in (1, native[2]):
            right = " or ".join(map(str, sorted({1, native[2]})))
            raise ValueError(f"{pretrained.label} takes {right} channels. Received: input_shape={source.shape[1:]}")
        channels = native[2]
    if include_top and not family.any_size(options):
        if None in (height, width):
            raise ValueError(f"This {family.title} needs a fixed `input_shape`, such as {native}.")
        if pretrained:
            check_agrees(family, pretrained, "input_shape", (height, width, channels), native)

    blueprint = json.dumps({"family": family.name, "variant": variant, "options": as_json(options)})
    size = (height or native[0], width or native[1])
    x = layers.Pixels(channels, size, options["crop"], blueprint, name="pixels")(source)
    for layer in PREPROCESSING[options["preprocessing"]]():
        x = layer(x)
    x = family.body(x, table, options)
    if include_top:
        head = {"classes": classes or table.classes, "class_names": class_names, "activation": classifier_activation}
        x = family.top(x, table, options, name="classifier", **head)
    elif pooling and len(x.shape) == 4:
        x = POOLINGS[pooling](data_format="channels_last", name=f"{pooling}_pool")(x)
    inputs = keras.utils.get_source_inputs(source)
    model = keras.Model(inputs[0] if len(inputs) == 1 else inputs, x, name=name or f"{family.name}_{variant}")

    if pretrained:
        _assign(keras.Model(source, x) if input_tensor is not None else model, pretrained)
    elif weights is not None:
        model.load_weights(weights)
    return model


def _assign(model: keras.Model, pretrained: Pretrained) -> None:
    for layer in model.layers:
        for position, variable in enumerate(layer.weights):
            value = pretrained.arrays.get(f"{layer.name}/{position}")
            if value is None or value.shape != tuple(variable.shape):
                raise ValueError(
                    f"{pretrained.label} has no weights of shape {variable.shape} for the layer {layer.name!r}. "
                    f"It was made for input_shape={tuple(pretrained.input_shape)}."
                )
            variable.assign(value)
