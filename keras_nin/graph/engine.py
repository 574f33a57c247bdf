"""The engine that runs a live Keras model, with its present weights."""

import keras
import numpy as np
import tensorflow as tf

from keras_nin.graph.backbone import Backbone
from keras_nin.graph.cards import card_of
from keras_nin.graph.fourier import fourier_copy
from keras_nin.graph.inspection import convolutions
from keras_nin.graph.outputs import as_probabilities, probabilities_and_maps
from keras_nin_lite.predictor import Predictor

# Making a Fourier copy costs about what it saves on this many batches.
BATCHES_BEFORE_FOURIER = 8


def keras_predictor(model: keras.Model) -> Predictor:
    """Make one for each piece of work: within a long one, it may go on with a copy of the weights."""
    backbone = Backbone(model)
    return Predictor(card_of(backbone), KerasEngine(backbone))


class KerasEngine:
    # As many as keep the first feature maps near the processor's cache.
    batch_pixels = 102_400

    def __init__(self, backbone: Backbone) -> None:
        self.backbone = backbone
        self._batches = 0
        self._faster: dict[tuple[int, ...], keras.Model] = {}

    def probabilities(self, batch: np.ndarray) -> np.ndarray:
        self._batches += 1
        if self._batches == BATCHES_BEFORE_FOURIER and (copy := self._fourier_copy(batch.shape)):
            self._faster[batch.shape] = copy
        outputs = outputs_of(self._faster.get(batch.shape, self.backbone.model), batch)
        return np.asarray(as_probabilities(outputs, self.backbone.output_kind), "float32")

    def probabilities_and_maps(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities, maps = probabilities_and_maps(self.backbone, keras.ops.convert_to_tensor(batch, "float32"))
        return np.asarray(probabilities, "float32"), np.asarray(maps, "float32")

    def _fourier_copy(self, shape: tuple[int, ...]) -> keras.Model | None:
        model = self.backbone.model
        on_cpu = keras.backend.backend() == "tensorflow" and not tf.config.get_visible_devices("GPU")
        if not on_cpu or {unit.compute_dtype for unit in convolutions(model)} != {"float32"}:
            return None
        try:
            return fourier_copy(model, shape)
        except (NotImplementedError, TypeError):  # A user's layer need not have a config to copy it by.
            return None


def outputs_of(model: keras.Model, batch: np.ndarray) -> np.ndarray:
    """What `model.predict` gives, without the dataset that it builds on every call, which costs 60 ms."""
    [outputs] = keras.tree.flatten(model.predict_on_batch(batch.astype("float32")))
    return np.asarray(outputs)
