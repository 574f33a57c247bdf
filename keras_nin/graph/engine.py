"""The engine that runs a live Keras model, with its present weights."""

import copy
import functools
import weakref
from collections.abc import Callable, Sequence

import keras
import numpy as np
import tensorflow as tf

from keras_nin.graph.backbone import Backbone
from keras_nin.graph.cards import card_of
from keras_nin.graph.familiar import holder_of
from keras_nin.graph.fourier import fourier_copy
from keras_nin.graph.inspection import convolutions
from keras_nin.graph.outputs import named_outputs
from keras_nin.layers.types import Tensor
from keras_nin_lite.predictor import Predictor

# Making a Fourier copy costs about what it saves on this many batches.
BATCHES_BEFORE_FOURIER = 8

# Traced graphs, which read a model's present weights, as the one that `model.predict` keeps does.
_TRACED: weakref.WeakKeyDictionary[keras.Model, dict[object, Callable[[Tensor], Tensor]]] = weakref.WeakKeyDictionary()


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
        self._faster: dict[tuple[int, ...], Backbone] = {}

    def outputs(self, batch: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
        self._batches += 1
        if self._batches == BATCHES_BEFORE_FOURIER and (faster := self._fourier_copy(batch.shape)):
            self._faster[batch.shape] = Backbone(faster)
        function = _function_for(self._faster.get(batch.shape, self.backbone), tuple(names))
        outputs = function(keras.ops.convert_to_tensor(np.asarray(batch, "float32")))
        return [keras.ops.convert_to_numpy(outputs[name]) for name in names]

    def _fourier_copy(self, shape: tuple[int, ...]) -> keras.Model | None:
        model = self.backbone.model
        on_cpu = keras.backend.backend() == "tensorflow" and not tf.config.get_visible_devices("GPU")
        if not on_cpu or {unit.compute_dtype for unit in convolutions(model)} != {"float32"}:
            return None
        try:
            return fourier_copy(model, shape)
        except (NotImplementedError, TypeError):  # A user's layer need not have a config to copy it by.
            return None


def _function_for(backbone: Backbone, names: tuple[str, ...]) -> Callable[[Tensor], dict[str, Tensor]]:
    if keras.backend.backend() != "tensorflow":
        return functools.partial(named_outputs, backbone, names=names)
    holder = holder_of(backbone)
    operations = tuple(id(step.operation) for step in backbone.graph.steps)
    key = (names, operations, backbone.output_kind, holder and holder.familiarity)
    traced = _TRACED.setdefault(backbone.model, {})
    if key not in traced:
        own = copy.copy(backbone)
        own.model = weakref.proxy(backbone.model)  # The graph must not keep its model alive.
        outputs = functools.partial(named_outputs, own, names=names)
        traced[key] = tf.function(outputs, autograph=False, reduce_retracing=True)
    return traced[key]
