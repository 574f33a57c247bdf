"""Copies a model with changes to its layers. Folding, precision and input size are all changed this way."""

import json
from collections.abc import Callable, Sequence

import keras

from keras_nin import layers
from keras_nin.graph.inspection import input_shape_of
from keras_nin.layers.types import Tensor
from keras_nin_lite.files import Json


def copy_weights(old: keras.Layer, new: keras.Layer) -> None:
    new.set_weights(old.get_weights())
    if isinstance(new, keras.layers.Normalization):  # It computes with constants, which only this refreshes.
        new.finalize_state()


def retrace(model: keras.Model, call: Callable[..., Tensor], input_shape: Sequence[int | None]) -> keras.Model:
    """A model with the same graph, nested models included, in which `call(layer, *args)` stands for each layer."""

    def visit(layer: keras.Layer, *args: Tensor, **kwargs: Tensor) -> Tensor:
        if not isinstance(layer, keras.Model):
            return call(layer, *args, **kwargs) if isinstance(layer, keras.Layer) else layer(*args, **kwargs)
        [source] = keras.tree.flatten(args[0] if args else kwargs.pop("inputs"))
        return retrace(layer, call, source.shape[1:])(source, **kwargs)

    x = inputs = keras.Input(tuple(input_shape), dtype="float32", name=model.inputs[0].name)
    if isinstance(model, keras.Sequential):
        for layer in model.layers:
            x = visit(layer, x)
    else:
        bare = keras.Model(model.inputs[0], model.outputs[0])  # Cloning would compile a compiled model again.
        x = keras.models.clone_model(bare, inputs, lambda layer: layer, visit).outputs[0]
    return keras.Model(inputs, x, name=model.name)


def rebuild(
    model: keras.Model,
    edit: Callable[[keras.Layer], Json] = lambda layer: {},
    transfer: Callable[[keras.Layer, keras.Layer], None] = copy_weights,
    precision: str = "float32",
    input_shape: Sequence[int | None] | None = None,
) -> keras.Model:
    """An uncompiled copy of a functional or sequential model.

    `edit` gives the changes to a layer's config, and `transfer` moves its weights to the copy. `precision` is a Keras
    dtype policy, which no global setting overrides.
    """
    copies: dict[keras.Layer, keras.Layer] = {}

    def call(layer: keras.Layer, *args: Tensor, **kwargs: Tensor) -> Tensor:
        if layer not in copies:
            copies[layer] = type(layer).from_config({**layer.get_config(), "dtype": precision, **edit(layer)})
        return copies[layer](*args, **kwargs)

    own_shape = input_shape_of(model)
    result = retrace(model, call, input_shape or own_shape)
    for old, new in copies.items():
        transfer(old, new)
        if isinstance(old, layers.Classifier):
            new.familiarity = old.familiarity
    return result


def with_options(pixels: layers.Pixels, **options: object) -> Json:
    """The edit that keeps a model's blueprint true when a rebuild changes its options."""
    blueprint = pixels.built_from
    return {"blueprint": json.dumps({**blueprint, "options": {**blueprint.get("options", {}), **options}})}
