"""Network in Network and its relatives: small, accurate, explainable image classifiers."""

from typing import Any

from keras_nin import layers, preprocessing
from keras_nin.data.images import SAMPLE_IMAGE
from keras_nin.data.sources import load_dataset
from keras_nin.inference.class_maps import class_maps
from keras_nin.inference.evaluation import evaluate
from keras_nin.inference.explanation import explain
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
from keras_nin.serving.export import export
from keras_nin.training.finetuning import finetune
from keras_nin.training.folding import fold
from keras_nin.training.recipe import Recipe
from keras_nin.training.trainer import train
from keras_nin.training.tuning import tune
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
    "class_maps",
    "decode_predictions",
    "evaluate",
    "explain",
    "export",
    "finetune",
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
    "tune",
]


def __getattr__(name: str) -> Any:
    if name == "HyperNIN":  # It needs keras-tuner, which is an extra.
        from keras_nin.training.hypermodel import HyperNIN

        return HyperNIN
    raise AttributeError(f"module 'keras_nin' has no attribute {name!r}")
