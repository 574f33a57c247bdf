"""Reads a Keras model's card."""

from keras_nin.graph.backbone import Backbone
from keras_nin.graph.familiar import familiarity_of
from keras_nin.graph.inspection import blueprint_of, frame_of, input_shape_of
from keras_nin_lite.card import ModelCard
from keras_nin_lite.checkpoints import dataset_with_classes


def card_of(backbone: Backbone) -> ModelCard:
    """A model that is no classifier is refused."""
    model = backbone.model
    backbone.check_is_classifier()
    names = backbone.class_names
    return ModelCard(
        name=model.name,
        frame=frame_of(model),
        classes=backbone.classes,
        class_names=names,
        free_size=not any(input_shape_of(model)[:2]),
        has_maps=backbone.pool_step is not None,
        has_features=backbone.class_step is not None,
        has_familiar=familiarity_of(backbone) is not None,
        dataset=dataset_with_classes(blueprint_of(model).get("family"), names),
    )
