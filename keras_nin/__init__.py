"""Network in Network and its relatives: small, accurate, explainable image classifiers."""

from keras_nin import layers, preprocessing
from keras_nin.data.images import SAMPLE_IMAGE
from keras_nin.data.sources import load_dataset
from keras_nin.inference.evaluation import evaluate
from keras_nin.inference.pictures import load_image
from keras_nin.inference.prediction import decode_predictions, predict
from keras_nin.models.alexnet import AlexNet
from keras_nin.models.caffe import import_caffe
from keras_nin.models.convnet import ConvNet
from keras_nin.models.fast_nin import FastNIN
from keras_nin.models.maxout_net import MaxoutNet
from keras_nin.models.min import MIN
from keras_nin.models.nin import NIN
from keras_nin.models.registry import load_model
from keras_nin.training.folding import fold
from keras_nin.training.recipe import Recipe
from keras_nin.training.trainer import train
from keras_nin.zoo.checkpoints import list_weights

__all__ = [
    "MIN",
    "NIN",
    "SAMPLE_IMAGE",
    "AlexNet",
    "ConvNet",
    "FastNIN",
    "MaxoutNet",
    "Recipe",
    "decode_predictions",
    "evaluate",
    "fold",
    "import_caffe",
    "layers",
    "list_weights",
    "load_dataset",
    "load_image",
    "load_model",
    "predict",
    "preprocessing",
    "train",
]
