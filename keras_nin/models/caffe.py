"""Puts the authors' Caffe weights into our networks."""

import itertools
from collections.abc import Sequence

import keras
import numpy as np

from keras_nin import layers
from keras_nin.common import PathLike
from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.models.adaptation import adapt_preprocessing
from keras_nin.models.alexnet import AlexNet
from keras_nin.models.family import Options
from keras_nin.models.inspection import convolutions, frame_of
from keras_nin.models.nin import NIN
from keras_nin.zoo.caffe import read_caffemodel


def import_caffe(path: PathLike, data: DataLike = "cifar10", class_names: Sequence[str] | None = None) -> keras.Model:
    """Make a model of raw RGB pixels from the authors' CIFAR-10 or ImageNet NIN, or from BVLC's AlexNet.

    The network is known by its weights' shapes. The CIFAR-10 file does not hold its ZCA matrix, so that is fitted
    again to the training split of `data`, which also names the classes. The ImageNet networks do not use `data`.

    Example:
        >>> keras_nin.import_caffe("cifar10_nin.caffemodel").save("authors.keras")  # doctest: +SKIP
    """
    blobs = read_caffemodel(path)
    shape = (len(blobs), blobs[0][0].shape) if blobs else None
    common: Options = {"weights": None, "classes": len(blobs[-1][1]) if blobs else 0, "class_names": class_names}
    if shape == (9, (192, 3, 5, 5)):
        dataset = load_dataset(data)
        common["class_names"] = class_names or dataset.class_names
        model = NIN(**common, pool_types=("max", "avg"), last_relu=True, preprocessing="gcn_zca")
        adapt_preprocessing(model, dataset.split("train", frame_of(model)))
    elif shape == (12, (96, 3, 11, 11)):
        model = NIN(**common, variant="imagenet", last_relu=True, preprocessing="imagenet_mean", crop=224 / 256)
    elif shape == (8, (96, 3, 11, 11)):
        groups = 96 // blobs[1][0].shape[1]
        model = AlexNet(**common, groups=groups, lrn="caffe", preprocessing="imagenet_mean", crop=227 / 256)
    else:
        raise ValueError(f"{path} is not the NIN authors' CIFAR-10 or ImageNet network, nor AlexNet.")
    _assign(model, blobs, bgr=shape[0] != 9, path=path)
    return model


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
