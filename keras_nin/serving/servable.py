"""A model as every format needs it."""

from collections.abc import Sequence
from dataclasses import dataclass

import keras
import tensorflow as tf

from keras_nin.common import Tensor
from keras_nin.data.images import Frame
from keras_nin.models.inspection import sized_frame_of
from keras_nin.models.scores import as_probabilities, output_kind, resolve_names
from keras_nin.training.folding import fold


@dataclass(frozen=True)
class Servable:
    """A plain float32 `model`, the `kind` of its output, its class `names`, and how pictures are framed for it."""

    model: keras.Model
    kind: str
    names: list[str]
    frame: Frame

    @classmethod
    def of(cls, model: keras.Model, class_names: Sequence[str] | None) -> "Servable":
        return cls(fold(model), output_kind(model), resolve_names(model, class_names), sized_frame_of(model))

    @property
    def spec(self) -> tf.TensorSpec:
        assert self.frame.size
        return tf.TensorSpec((None, *self.frame.size, self.frame.channels), tf.float32, "images")

    def outputs(self, images: Tensor) -> dict[str, Tensor]:
        return {"probabilities": as_probabilities(self.model(images, training=False), self.kind)}

    @property
    def labels_text(self) -> str:
        """One class name a line."""
        return "".join(" ".join(name.splitlines()) + "\n" for name in self.names)
