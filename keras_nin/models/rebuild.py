"""Copies a model with changes to its layers. Folding, precision and input size are all changed this way."""

import json
from collections.abc import Callable, Sequence
from typing import Any

import keras

from keras_nin import layers
from keras_nin.models.inspection import input_shape_of

Config = dict[str, Any]


def copy_weights(old: keras.Layer, new: keras.Layer) -> None:
    new.set_weights(old.get_weights())


def rebuild(
    model: keras.Model,
    edit: Callable[[keras.Layer], Config] = lambda layer: {},
    transfer: Callable[[keras.Layer, keras.Layer], None] = copy_weights,
    precision: str = "float32",
    input_shape: Sequence[int | None] | None = None,
) -> keras.Model:
    """An uncompiled copy of a functional or sequential model, nested ones included.

    `edit` gives the changes to a layer's config, and `transfer` moves its weights to the copy. `precision` is a Keras
    dtype policy, which no global setting overrides.
    """
    copies: dict[keras.Layer, keras.Layer] = {}

    def copy(layer: keras.Layer) -> keras.Layer:
        if layer not in copies:
            copies[layer] = type(layer).from_config({**layer.get_config(), "dtype": precision, **edit(layer)})
        return copies[layer]

    def call(layer: keras.Layer, *args: Any, **kwargs: Any) -> Any:
        if isinstance(layer, keras.Model):
            source = args[0] if args else kwargs.pop("inputs")
            return copy_model(layer, keras.tree.flatten(source)[0].shape[1:])(source, **kwargs)
        return (copy(layer) if isinstance(layer, keras.Layer) else layer)(*args, **kwargs)

    def copy_model(original: keras.Model, shape: Sequence[int | None]) -> keras.Model:
        x = inputs = keras.Input(tuple(shape), dtype="float32", name=original.inputs[0].name)
        if isinstance(original, keras.Sequential):
            for layer in original.layers:
                x = call(layer, x)
        else:
            tensors = keras.tree.pack_sequence_as(original.input, [inputs])
            bare = keras.Model(original.input, original.output)  # Cloning would compile a compiled model again.
            x = keras.models.clone_model(bare, tensors, lambda layer: layer, call).output
        return keras.Model(inputs, x, name=original.name, trainable=True)

    own_shape = input_shape_of(model)
    result = copy_model(model, input_shape or own_shape)
    for old, new in copies.items():
        transfer(old, new)
        new.trainable = old.trainable
    return result


def with_options(pixels: layers.Pixels, **options: Any) -> Config:
    """The edit that keeps a model's blueprint true when a rebuild changes its options."""
    blueprint = pixels.built_from
    return {"blueprint": json.dumps({**blueprint, "options": {**blueprint["options"], **options}})}
