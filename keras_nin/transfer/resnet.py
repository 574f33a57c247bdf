"""An ImageNet ResNet-18, whose filters the `photos` network starts from."""

import json
from collections import Counter

import keras
import numpy as np
import safetensors.numpy

from keras_nin import layers
from keras_nin.graph.inspection import convolutions
from keras_nin.models import residual
from keras_nin.models.family import PREPROCESSING
from keras_nin.models.options import Options
from keras_nin.transfer.downloads import HubFile

WEIGHTS = HubFile(
    "timm/resnet18.a1_in1k", "model.safetensors", "80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612"
)
# Only its list of ImageNet's class names is used.
NAMES = HubFile(
    "microsoft/resnet-50", "config.json", "a1be0f56d516d0b55f9844ce0fbfe5fb359195cba6c6c102d41ae6c202c84d5e"
)
STAGES = [(64,), (128,), (256,), (512,)]
# The names of a block's convolution and batch norm in the file, by the end of our layer's.
PARTS = {"first": ("conv1", "bn1"), "second": ("conv2", "bn2"), "shortcut": ("downsample.0", "downsample.1")}


def load_resnet18() -> keras.Model:
    """A model of 0-255 pixels of any size, with its batch norm folded. It pads its stem as TensorFlow does."""
    arrays = safetensors.numpy.load_file(WEIGHTS.fetch())
    images = keras.Input((None, None, 3), dtype="float32")
    [standardize] = PREPROCESSING["imagenet"]()
    options = Options(kernel_sizes=(3,) * 4, activation="relu", kernel_initializer="zeros")
    maps = residual.body(standardize(images), STAGES, options)
    head = layers.GlobalAvgPoolClassifier(1000, imagenet_names(), name="classifier")
    model = keras.Model(images, head(maps), name="resnet18")

    head.set_weights([arrays["fc.weight"].T[None, None], arrays["fc.bias"]])
    for layer in model.layers:
        if isinstance(layer, layers.MLPConv):
            [convolution] = convolutions(layer)
            convolution.set_weights(_folded(arrays, *_names_in_file(layer.name)))
    return model


def _names_in_file(name: str) -> list[str]:
    if name == "stem":
        return ["conv1", "bn1"]
    block, part = name.removeprefix("stage").split("_")
    return [f"layer{block[0]}.{'ab'.index(block[1])}.{own}" for own in PARTS[part]]


def _folded(arrays: dict[str, np.ndarray], convolution: str, norm: str) -> list[np.ndarray]:
    factor = arrays[f"{norm}.weight"] / np.sqrt(arrays[f"{norm}.running_var"] + 1e-5)
    kernel = arrays[f"{convolution}.weight"].transpose(2, 3, 1, 0)
    return [kernel * factor, arrays[f"{norm}.bias"] - factor * arrays[f"{norm}.running_mean"]]


def imagenet_names() -> list[str]:
    """Each class's first synonym, and its number too where two classes share that."""
    synonyms = json.loads(NAMES.fetch().read_bytes())["id2label"]
    names = [synonyms[str(number)].partition(",")[0] for number in range(len(synonyms))]
    counts = Counter(names)
    return [f"{name} ({number})" if counts[name] > 1 else name for number, name in enumerate(names)]
