"""Prediction with keras_nin's models on a light runtime. Nothing in this package imports TensorFlow or Keras."""

from keras_nin_lite.card import ModelCard
from keras_nin_lite.checkpoints import Checkpoint, list_weights
from keras_nin_lite.opening import open_predictor, predict
from keras_nin_lite.pictures.decoding import SAMPLE_IMAGE, UnreadablePicture
from keras_nin_lite.predictor import Answer, Predictor
from keras_nin_lite.version import __version__

__all__ = [
    "SAMPLE_IMAGE",
    "Answer",
    "Checkpoint",
    "ModelCard",
    "Predictor",
    "UnreadablePicture",
    "__version__",
    "list_weights",
    "open_predictor",
    "predict",
]
