"""Weights, and the network that they are for."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np

from keras_nin import layers
from keras_nin.graph.backbone import Backbone
from keras_nin.graph.familiar import familiarity_of
from keras_nin.graph.inspection import named_weights, pixels_layer
from keras_nin.models.family import Family
from keras_nin.models.options import as_json
from keras_nin_lite.checkpoints import Checkpoint, list_weights
from keras_nin_lite.familiarity import Familiarity
from keras_nin_lite.files import Json


@dataclass(frozen=True)
class Pretrained:
    """`label` is how the user named the weights, for messages."""

    label: str
    family: Family
    variant: str
    options: Json
    input_shape: Sequence[int]
    classes: int
    class_names: list[str] | None
    arrays: dict[str, np.ndarray]
    familiarity: Familiarity | None

    @classmethod
    def of_checkpoint(cls, family: Family, record: Checkpoint, label: str) -> "Pretrained":
        names = record.class_names
        network = (family, record.variant, record.options, record.input_shape)
        return cls(label, *network, len(names), names, record.arrays(), record.familiarity())

    @classmethod
    def of_model(cls, family: Family, model: keras.Model, label: str) -> "Pretrained":
        pixels = pixels_layer(model)
        if pixels not in model.layers or not pixels or pixels.built_from.get("family") != family.name:
            raise ValueError(f"{label} was not made by {family.title}. Open it with `keras.saving.load_model`.")
        variant = pixels.built_from["variant"]
        backbone = Backbone(model)
        return cls(
            label,
            family,
            variant,
            options=pixels.built_from["options"],
            input_shape=(*pixels.size, pixels.channels),
            classes=backbone.graph.output.shape[-1] if backbone.class_step else family.variants[variant].classes,
            class_names=backbone.class_names,
            arrays=named_weights(model),
            familiarity=familiarity_of(backbone),
        )

    def check_agrees(self, name: str, given: object, own: object) -> None:
        if given is not None and as_json({name: given}) != as_json({name: own}):
            hint = "weights=None" if name != "classes" else "weights=None, or include_top=False and a head of your own"
            shipped = [record.name for record in list_weights(self.family.name)]
            raise ValueError(
                f"{self.label} has {name}={own!r}. Leave `{name}` out, or pass {hint}. {self.family.title}'s "
                f"checkpoints are {shipped}. Received: {name}={given!r}"
            )

    def assign_to(self, model: keras.Model) -> None:
        for layer in model.layers:
            if isinstance(layer, layers.Classifier):
                layer.familiarity = self.familiarity
            for position, variable in enumerate(layer.weights):
                value = self.arrays.get(f"{layer.name}/{position}")
                if value is None or value.shape != tuple(variable.shape):
                    raise ValueError(
                        f"{self.label} has no weights of shape {variable.shape} for the layer {layer.name!r}. "
                        f"It was made for input_shape={tuple(self.input_shape)}."
                    )
                variable.assign(value)
