"""Reads a Keras model's card."""

import keras

from keras_nin.graph.backbone import Backbone
from keras_nin.graph.inspection import blueprint_of, input_shape_of, pixels_layer
from keras_nin_lite.card import ModelCard
from keras_nin_lite.checkpoints import dataset_with_classes
from keras_nin_lite.pictures.frame import Frame


def frame_of(model: keras.Model) -> Frame:
    """How picture files are sized and coloured for a model, with or without its top."""
    height, width, channels = input_shape_of(model)
    pixels = pixels_layer(model)
    if not pixels:
        return Frame((height, width) if height and width else None, channels)
    centre_ink = pixels.built_from.get("options", {}).get("centre_ink", False)
    return Frame((height or pixels.size[0], width or pixels.size[1]), channels, pixels.crop, centre_ink)


def card_of(backbone: Backbone) -> ModelCard:
    """A model that is no classifier is refused."""
    model = backbone.model
    backbone.output_kind  # noqa: B018
    names = backbone.class_names
    return ModelCard(
        name=model.name,
        frame=frame_of(model),
        classes=backbone.classes,
        class_names=names,
        free_size=not any(input_shape_of(model)[:2]),
        has_maps=backbone.pool_step is not None,
        dataset=dataset_with_classes(blueprint_of(model).get("family"), names),
    )
