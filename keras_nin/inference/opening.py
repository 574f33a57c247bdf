"""Chooses the engine for a `model` argument."""

import re
import zipfile
from pathlib import Path

import keras
import numpy as np

from keras_nin.graph.engine import keras_predictor
from keras_nin.models.loading import ModelLike, load_model
from keras_nin.serving import litert
from keras_nin.serving.servable import Servable
from keras_nin_lite import opening
from keras_nin_lite.cache import cache_key, write_cached
from keras_nin_lite.checkpoints import find_checkpoint
from keras_nin_lite.exported import open_litert
from keras_nin_lite.locations import model_file
from keras_nin_lite.predictor import Predictor

# A larger model takes longer to convert than most jobs take in Keras.
MOST_BYTES_TO_CONVERT = 150_000_000
TOLERANCE = 1e-4


def open_predictor(model: ModelLike) -> Predictor:
    """A live model runs in Keras. A name or a file runs in a light engine, if one can give the same answers."""
    if isinstance(model, keras.Model):
        return keras_predictor(model)
    try:
        return opening.open_predictor(model)
    except opening.NeedsKeras:
        if find_checkpoint(model):
            return keras_predictor(load_model(model))
    path = model_file(model)
    return opening.with_classes_of_run(_converted_or_in_keras(path), path)


def _converted_or_in_keras(path: Path) -> Predictor:
    key = cache_key(path)
    model = load_model(path)
    in_keras = keras_predictor(model)
    if not _can_convert(path, model):
        return in_keras
    try:
        servable = Servable.of(model)
        content = litert.convert(servable)
        converted = open_litert(content, model.name)
        images = servable.probe_images()
        difference = np.abs(converted.probabilities(images) - in_keras.probabilities(images)).max()
    except Exception:  # The converter has many errors of its own, and Keras can still answer.
        return in_keras
    if not difference <= TOLERANCE:
        return in_keras
    if cache_key(path) == key:  # The file may have been replaced meanwhile.
        write_cached(key, content)
    return converted


def _can_convert(path: Path, model: keras.Model) -> bool:
    if not opening.has_litert() or keras.backend.backend() != "tensorflow" or None in model.inputs[0].shape[1:]:
        return False
    if path.stat().st_size > MOST_BYTES_TO_CONVERT or not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        config = archive.read("config.json").decode()
    # A user's own layer or function can change while the file stays the same, so its conversion could go stale.
    return set(re.findall(r'"([^"]*)>[^"]*"', config)) <= {"keras_nin"}
