"""The papers' layers. All are channels-last, run on any Keras backend, and load once `keras_nin` is imported."""

from keras_nin.layers.batch_norm import BatchNorm
from keras_nin.layers.ceil_max_pooling import CeilMaxPooling2D
from keras_nin.layers.classifier import Classifier
from keras_nin.layers.dense_classifier import DenseClassifier
from keras_nin.layers.drop_connect import DropConnect
from keras_nin.layers.fractional_max_pooling import FractionalMaxPooling2D
from keras_nin.layers.global_avg_pool_classifier import GlobalAvgPoolClassifier
from keras_nin.layers.locally_connected import LocallyConnected2D
from keras_nin.layers.lrn import LRN
from keras_nin.layers.maxout import Maxout
from keras_nin.layers.mlpconv import MLPConv
from keras_nin.layers.patch_tokens import PatchTokens
from keras_nin.layers.pixels import Pixels
from keras_nin.layers.stochastic_depth import StochasticDepth

__all__ = [
    "LRN",
    "BatchNorm",
    "CeilMaxPooling2D",
    "Classifier",
    "DenseClassifier",
    "DropConnect",
    "FractionalMaxPooling2D",
    "GlobalAvgPoolClassifier",
    "LocallyConnected2D",
    "MLPConv",
    "Maxout",
    "PatchTokens",
    "Pixels",
    "StochasticDepth",
]
