"""Ties a `Familiarity` to the model that it was fitted to."""

import hashlib

import keras
import numpy as np

from keras_nin import layers
from keras_nin.graph.backbone import Backbone
from keras_nin.graph.inspection import frame_of
from keras_nin_lite.familiarity import Familiarity


def holder_of(backbone: Backbone) -> layers.Classifier | None:
    """The layer that stores it. A model without our class layer has nowhere to keep it."""
    last = backbone.graph.steps[-1].operation
    return last if isinstance(last, layers.Classifier) and backbone.class_step else None


def subject_of(backbone: Backbone) -> str:
    """Any further training moves the class layer, so a few of its weights stand for all of the model's."""
    assert backbone.class_step
    weights = keras.ops.convert_to_numpy(backbone.class_step.operation.weights[0])
    digest = hashlib.sha256(np.asarray(weights.ravel()[:4096], "float32").tobytes()).hexdigest()[:12]
    return f"weights {digest} at {frame_of(backbone.model).size}"


def familiarity_of(backbone: Backbone) -> Familiarity | None:
    """`None` also once the model has been trained further, or given another size."""
    holder = holder_of(backbone)
    stored = holder.familiarity if holder else None
    return stored if stored and stored.subject == subject_of(backbone) else None
