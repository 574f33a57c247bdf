"""What we are measured against: the paper's network in stock Keras layers, and pytorchcv's on PyTorch."""

import importlib.util
from collections.abc import Callable

import keras
import numpy as np

CIFAR_NIN = [(192, 5), (160, 1), (96, 1), None, (192, 5), (192, 1), (192, 1), None, (192, 3), (192, 1)]


def stock_nin(batch_norm: bool = False, precision: str = "float32") -> keras.Model:
    stack = [keras.Input((32, 32, 3)), keras.layers.Rescaling(1 / 64, -2, dtype=precision)]
    for convolution in CIFAR_NIN:
        if convolution is None:
            stack.append(keras.layers.MaxPooling2D(3, 2, "same", dtype=precision))
            continue
        stack.append(keras.layers.Conv2D(*convolution, padding="same", use_bias=not batch_norm, dtype=precision))
        if batch_norm:
            stack.append(keras.layers.BatchNormalization(scale=False, dtype=precision))
        stack.append(keras.layers.ReLU(dtype=precision))
    head = [keras.layers.Conv2D(10, 1, dtype=precision), keras.layers.GlobalAveragePooling2D(), keras.layers.Softmax()]
    return keras.Sequential([*stack, *head])


def pytorch_nin(images: np.ndarray) -> dict[str, Callable[[], object]]:
    """A rival in each memory layout, or none where pytorchcv is not installed."""
    if not importlib.util.find_spec("pytorchcv"):
        return {}
    import torch
    from pytorchcv.models.nin_cifar import nin_cifar10

    def rival(layout: torch.memory_format) -> Callable[[], object]:
        network = nin_cifar10().eval().to(memory_format=layout)
        batch = torch.from_numpy(images).permute(0, 3, 1, 2).contiguous(memory_format=layout)
        return torch.inference_mode()(lambda: network(batch))

    return {"pytorchcv NIN, channels last": rival(torch.channels_last), "pytorchcv NIN": rival(torch.contiguous_format)}


def pytorch_resnet18(images: np.ndarray) -> dict[str, Callable[[], object]]:
    """timm's network and weights, or none where PyTorch is not installed."""
    if not importlib.util.find_spec("torch"):
        return {}
    import torch
    from resnet_rival import as_input, resnet18

    network = resnet18(1000).eval().to(memory_format=torch.channels_last)
    batch = as_input(images)
    return {"ResNet-18, channels last": torch.inference_mode()(lambda: network(batch))}
