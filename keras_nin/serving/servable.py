"""A model as every format needs it."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np
import tensorflow as tf

from keras_nin.graph.backbone import Backbone
from keras_nin.graph.cards import card_of
from keras_nin.graph.folding import folded
from keras_nin.graph.outputs import named_outputs
from keras_nin.layers.types import Tensor
from keras_nin_lite.card import ModelCard
from keras_nin_lite.engines import INPUT
from keras_nin_lite.pictures.decoding import SAMPLE_IMAGE, read_picture


@dataclass(frozen=True)
class Servable:
    """A plain float32 model, and its card with one fixed frame."""

    backbone: Backbone
    card: ModelCard

    @classmethod
    def of(cls, model: keras.Model, class_names: Sequence[str] | None = None) -> "Servable":
        backbone = Backbone(folded(model))
        card = card_of(backbone).named(class_names)
        return cls(backbone, dataclasses.replace(card, frame=card.sized_frame(), free_size=False))

    @property
    def model(self) -> keras.Model:
        return self.backbone.model

    @property
    def spec(self) -> tf.TensorSpec:
        return tf.TensorSpec((None, *self.card.frame.shape), tf.float32, INPUT)

    def outputs(self, images: Tensor, names: Sequence[str] | None = None) -> dict[str, Tensor]:
        """The default is all that the model has."""
        return named_outputs(self.backbone, images, names or self.card.outputs)

    def probe_images(self) -> np.ndarray:
        """A few unlike pictures to compare two runtimes on."""
        cat = read_picture(SAMPLE_IMAGE, self.card.frame)
        return np.stack([cat, 255 - cat[::-1], np.random.default_rng(0).integers(0, 256, cat.shape)]).astype("float32")

    @property
    def labels_text(self) -> str:
        """One class name a line."""
        return "".join(" ".join(name.splitlines()) + "\n" for name in self.card.labels)
