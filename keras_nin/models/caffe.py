"""Puts the authors' Caffe weights into our networks."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import keras
import numpy as np

from keras_nin import layers
from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.graph.inspection import convolutions, frame_of
from keras_nin.models.adaptation import adapt_preprocessing
from keras_nin.models.building import build
from keras_nin.models.caffe_file import read_caffemodel
from keras_nin.models.family import Family
from keras_nin.models.options import Lrn
from keras_nin_lite.files import Json, PathLike


@dataclass(frozen=True)
class CaffeNetwork:
    """A file's weights, and which of our networks they are for."""

    path: PathLike
    blobs: list[tuple[np.ndarray, np.ndarray]]
    family: str
    variant: str
    options: Json

    @classmethod
    def read(cls, path: PathLike) -> "CaffeNetwork":
        blobs, types = read_caffemodel(path)
        shape = (len(blobs), blobs[0][0].shape) if blobs else None
        options: Json
        if shape == (9, (192, 3, 5, 5)):
            options = {"pool_types": ("max", "avg"), "last_relu": True, "preprocessing": "gcn_zca"}
            return cls(path, blobs, "nin", "cifar10", options)
        if shape == (12, (96, 3, 11, 11)):
            options = {"last_relu": True, "preprocessing": "imagenet_mean", "crop": 224 / 256}
            return cls(path, blobs, "nin", "imagenet", options)
        if shape == (8, (96, 3, 11, 11)):
            groups = 96 // blobs[1][0].shape[1]
            options = {"groups": groups, "lrn": _lrn(types), "preprocessing": "imagenet_mean", "crop": 227 / 256}
            return cls(path, blobs, "alexnet", "imagenet", options)
        raise ValueError(f"{path} is not the NIN authors' CIFAR-10 or ImageNet network, nor AlexNet.")

    def to_keras(
        self, family: Family, data: DataLike = "cifar10", class_names: Sequence[str] | None = None
    ) -> keras.Model:
        if family.name != self.family:
            raise ValueError(f"{self.path} is not a {family.title}. Open it with `keras_nin.import_caffe`.")
        dataset = load_dataset(data) if self.variant == "cifar10" else None
        names = class_names or (dataset.class_names if dataset else None)
        classes = len(self.blobs[-1][1])
        model = build(family, variant=self.variant, options=self.options, classes=classes, class_names=names)
        if dataset:
            adapt_preprocessing(model, dataset.split("train", frame_of(model)))
        _assign(model, self.blobs, bgr=self.variant == "imagenet", path=self.path)
        return model


def _lrn(types: list[str]) -> Lrn:
    """CaffeNet has AlexNet's shapes, but pools before it normalises."""
    order = [kind for kind in types if kind in ("LRN", "Pooling")]
    if order[:1] != ["Pooling"]:
        return "caffe"
    return "caffenet" if "LRN" in order else False


def _assign(model: keras.Model, blobs: list[tuple[np.ndarray, np.ndarray]], bgr: bool, path: PathLike) -> None:
    dense = [x.dense if isinstance(x, layers.DenseClassifier) else x for x in model.layers]
    dense = [layer for layer in dense if isinstance(layer, layers.DropConnect)]
    for index, (layer, (kernel, bias)) in enumerate(
        zip(itertools.chain(convolutions(model), dense), blobs, strict=True)
    ):
        if kernel.size != np.prod(layer.kernel.shape):
            raise ValueError(f"Layer {index + 1} of {path} is shaped {kernel.shape}, which {model.name} does not fit.")
        if dense and layer is dense[0]:
            # Caffe flattens channel by channel, and Keras position by position.
            height, width, channels = model.get_layer("flatten").input.shape[1:]
            kernel = kernel.reshape(len(bias), channels, height, width)
        elif layer in dense:
            kernel = kernel.reshape(len(bias), -1, 1, 1)
        if index == 0 and bgr:
            kernel = kernel[:, ::-1]
        layer.kernel.assign(kernel.transpose(2, 3, 1, 0).reshape(layer.kernel.shape))
        layer.bias.assign(bias)
