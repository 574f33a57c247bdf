"""Builds any family's network from the arguments of `keras.applications`."""

import json
from collections.abc import Mapping, Sequence

import keras

from keras_nin import layers
from keras_nin.layers.types import Activation
from keras_nin.models.family import PREPROCESSING, ClassLayer, Family
from keras_nin.models.options import FREE, Options, Pooling, as_json, spelt_out
from keras_nin.models.pretrained import Pretrained
from keras_nin_lite.checks import check_choice, check_count
from keras_nin_lite.files import Json

POOLINGS = {"avg": keras.layers.GlobalAveragePooling2D, "max": keras.layers.GlobalMaxPooling2D}


def build(
    family: Family,
    pretrained: Pretrained | None = None,
    *,
    options: Mapping[str, object],
    include_top: bool = True,
    input_tensor: keras.KerasTensor | None = None,
    input_shape: Sequence[int | None] | None = None,
    pooling: Pooling | None = None,
    classes: int | None = None,
    classifier_activation: Activation = "softmax",
    name: str | None = None,
    variant: str | None = None,
    class_names: Sequence[str] | None = None,
) -> keras.Model:
    """An option of `None` is left to the weights, or else to the variant."""
    check_choice("include_top", include_top, (True, False))
    check_choice("pooling", pooling, (None, *POOLINGS))
    if variant is not None:
        check_choice("variant", variant, family.variants)
    if classes is None and class_names is not None:
        classes = len(class_names)
    if classes is not None:
        check_count("classes", classes)
    if pretrained:
        pretrained.check_agrees("variant", variant, pretrained.variant)
        if include_top:
            pretrained.check_agrees("classes", classes, pretrained.classes)
        variant = pretrained.variant
        classes = pretrained.classes
        class_names = pretrained.class_names if class_names is None else class_names
    variant = variant or family.default_variant
    table = family.variants[variant]
    chosen = _choose_options(family, variant, options, pretrained)
    settings = Options(**chosen)

    native = tuple((pretrained or table).input_shape)
    source = _source(input_tensor, input_shape, native)
    _, height, width, channels = source.shape
    if pretrained:
        if channels not in (1, native[2]):
            right = " or ".join(map(str, sorted({1, native[2]})))
            raise ValueError(f"{pretrained.label} takes {right} channels. Received: input_shape={source.shape[1:]}")
        channels = native[2]
    if include_top and not family.any_size(settings):
        if None in (height, width):
            raise ValueError(f"This {family.title} needs a fixed `input_shape`, such as {native}.")
        if pretrained:
            pretrained.check_agrees("input_shape", (height, width, channels), native)

    blueprint = json.dumps({"family": family.name, "variant": variant, "options": as_json(chosen)})
    size = (height or native[0], width or native[1])
    x = layers.Pixels(channels, size, settings.crop, blueprint, name="pixels")(source)
    for layer in PREPROCESSING[settings.preprocessing]():
        x = layer(x)
    x = family.body(x, table, settings)
    if include_top:
        class_layer = ClassLayer(
            classes=classes or table.classes,
            class_names=class_names,
            activation=classifier_activation,
            name="classifier",
        )
        x = family.top(x, table, settings, class_layer)
    elif pooling and len(x.shape) == 4:
        x = POOLINGS[pooling](data_format="channels_last", name=f"{pooling}_pool")(x)
    inputs = keras.utils.get_source_inputs(source)
    model = keras.Model(inputs[0] if len(inputs) == 1 else inputs, x, name=name or f"{family.name}_{variant}")
    if pretrained:
        pretrained.assign_to(model if input_tensor is None else keras.Model(source, x))
    return model


def _choose_options(family: Family, variant: str, given: Mapping[str, object], pretrained: Pretrained | None) -> Json:
    """The variant's options, then the weights' own, then those given."""
    defaults = family.defaults(variant)
    if unknown := [name for name in given if name not in defaults]:
        raise ValueError(f"{family.title}'s options are {sorted(defaults)}. Received: {', '.join(unknown)}")
    asked = spelt_out(given, defaults)
    if not pretrained:
        return {**defaults, **asked}
    own = {**defaults, **pretrained.options}
    for name in asked.keys() - FREE:
        pretrained.check_agrees(name, asked[name], own[name])
    return {**own, **asked}


def _source(
    input_tensor: keras.KerasTensor | None, input_shape: Sequence[int | None] | None, default: Sequence[int]
) -> keras.KerasTensor:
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
