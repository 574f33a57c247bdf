"""The families by name, and the ways to a Keras model from a name or a file."""

from collections.abc import Sequence
from typing import TypeAlias

import keras

from keras_nin.data.sources import DataLike
from keras_nin.graph.folding import folded
from keras_nin.graph.inspection import read_keras_file
from keras_nin.models import alexnet, convnet, fast_nin, maxout_net, min, nin
from keras_nin.models.building import build
from keras_nin.models.caffe import CaffeNetwork
from keras_nin.models.pretrained import Pretrained
from keras_nin_lite.checkpoints import find_checkpoint
from keras_nin_lite.exported import SUFFIXES
from keras_nin_lite.files import PathLike
from keras_nin_lite.locations import model_file

ModelLike: TypeAlias = keras.Model | PathLike

FAMILIES = {module.FAMILY.name: module.FAMILY for module in (nin, fast_nin, min, maxout_net, alexnet, convnet)}


def load_model(model: ModelLike) -> keras.Model:
    """Open a model in Keras.

    Args:
        model: `family:checkpoint`, a `.keras` file or a run folder. A model is returned as it is.

    Returns:
        The model, uncompiled.

    Example:
        >>> keras_nin.load_model("nin:cifar10").name
        'nin_cifar10'
    """
    if isinstance(model, keras.Model):
        return model
    if record := find_checkpoint(model):
        family = FAMILIES[record.family]
        return build(family, Pretrained.of_checkpoint(family, record, record.id), options={})
    path = model_file(model)
    if path.suffix.lower() in SUFFIXES:
        raise ValueError(f"{path} is an export, which can only predict. Name the model that it was exported from.")
    return read_keras_file(path)


def fold(model: ModelLike, input_shape: Sequence[int | None] | None = None) -> keras.Model:
    """Multiply each mlpconv's batch norm and whitening into its convolutions. Both are linear at inference.

    Args:
        model: a model, or what `load_model` takes.
        input_shape: another (height, width, channels) for the copy.

    Returns:
        A float32 copy with the same outputs.

    Example:
        >>> keras_nin.fold(keras_nin.NIN(weights=None, batch_norm=True)).count_params()
        966986
    """
    return folded(load_model(model), input_shape)


def import_caffe(path: PathLike, data: DataLike = "cifar10", class_names: Sequence[str] | None = None) -> keras.Model:
    """Convert the NIN authors' CIFAR-10 or ImageNet network, or BVLC's AlexNet or CaffeNet.

    Args:
        path: the `.caffemodel` file. Its shapes and its layers say which network it is.
        data: the CIFAR-10 file does not hold its ZCA matrix, so that is fitted again to this data's training split,
            which also names the classes. The ImageNet networks do not use it.
        class_names: saved with the model.

    Returns:
        A model of raw RGB pixels.

    Example:
        >>> keras_nin.import_caffe("cifar10_nin.caffemodel").save("authors.keras")  # doctest: +SKIP
    """
    network = CaffeNetwork.read(path)
    return network.to_keras(FAMILIES[network.family], data, class_names)
