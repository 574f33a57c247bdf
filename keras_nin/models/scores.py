"""Reads any classifier's outputs as probabilities."""

import weakref
from collections.abc import Sequence

import keras
import numpy as np
from keras import ops

from keras_nin import layers
from keras_nin.common import Tensor
from keras_nin.layers.classifier import checked_names
from keras_nin.models.inspection import class_names_of, input_shape_of, last_weighted_layer, walk
from keras_nin.models.running import outputs_of

_kinds: weakref.WeakKeyDictionary[keras.Model, str] = weakref.WeakKeyDictionary()


def output_kind(model: keras.Model) -> str:
    """`"probabilities"`, `"logits"`, `"sigmoid"` (one unit for two classes) or `"logit"` (the same, before it)."""
    if model not in _kinds:
        _kinds[model] = _output_kind(model)
    return _kinds[model]


def _output_kind(model: keras.Model) -> str:
    shape = input_shape_of(model)
    headless = isinstance(last_weighted_layer(model), layers.MLPConv) and any(
        isinstance(layer, layers.Pixels) for layer in walk(model)
    )
    if len(model.outputs) != 1 or len(model.outputs[0].shape) != 2 or headless:
        raise ValueError(f"{model.name} does not end in one score for each class. Was it built with include_top=False?")
    activation = getattr(list(walk(model))[-1], "activation", None)
    squashed = activation in (keras.activations.softmax, keras.activations.sigmoid)
    if model.outputs[0].shape[1] == 1:
        return "sigmoid" if squashed else "logit"
    if activation is None:  # Pooling, an average of models, a `Softmax` layer: only its output can tell.
        probe = np.random.default_rng(0).uniform(0, 255, (1, *(side or 64 for side in shape))).astype("float32")
        scores = np.asarray(model.predict_on_batch(probe), "float32")
        squashed = bool(scores.min() >= 0 and abs(scores.sum() - 1) < 0.02)
    return "probabilities" if squashed else "logits"


def as_probabilities(outputs: Tensor, kind: str) -> Tensor:
    if kind == "probabilities":
        return outputs
    outputs = ops.cast(outputs, "float32")
    if kind == "logits":
        return ops.softmax(outputs)
    second = ops.sigmoid(outputs) if kind == "logit" else outputs
    return ops.concatenate([1 - second, second], axis=-1)


def class_count(model: keras.Model) -> int:
    return max(2, int(model.outputs[0].shape[-1]))


def resolve_names(model: keras.Model, class_names: Sequence[str] | None = None) -> list[str]:
    """The names given, or else the model's own, or else the class numbers."""
    if class_names is not None:
        return checked_names(class_names, class_count(model))
    return class_names_of(model) or [str(number) for number in range(class_count(model))]


def run(model: keras.Model, images: np.ndarray) -> np.ndarray:
    """Probabilities for one batch."""
    kind = output_kind(model)
    return np.asarray(as_probabilities(outputs_of(model, images), kind), "float32")
