"""Layers that run in a model and in `tf.data.Dataset.map`, on a batch or on one image, in float32."""

from keras_nin.preprocessing.color_jitter import PCAColorJitter
from keras_nin.preprocessing.contrast import GlobalContrastNormalization, LocalContrastNormalization
from keras_nin.preprocessing.light_on_dark import LightOnDark
from keras_nin.preprocessing.standardize import Standardize
from keras_nin.preprocessing.ten_crop import TenCrop
from keras_nin.preprocessing.whitening import PCAWhitening, ZCAWhitening

__all__ = [
    "GlobalContrastNormalization",
    "LightOnDark",
    "LocalContrastNormalization",
    "PCAColorJitter",
    "PCAWhitening",
    "Standardize",
    "TenCrop",
    "ZCAWhitening",
]
