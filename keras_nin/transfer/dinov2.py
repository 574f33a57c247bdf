"""DINOv2-small (Oquab et al. 2023) in Keras layers, as a network that ends in feature maps."""

import math
from pathlib import Path

import keras
import numpy as np
import safetensors.numpy
from keras import ops

from keras_nin import layers
from keras_nin.layers.types import Tensor
from keras_nin.models.family import PREPROCESSING
from keras_nin.transfer.downloads import HubFile
from keras_nin_lite.files import PathLike

NAME = "dinov2"
WEIGHTS = HubFile(
    "facebook/dinov2-small", "model.safetensors", "ae1e99fcefd534ed978cdeb8326f08030c96e28b7a81ffcbc98a857c84d14be1"
)
PATCH = 14
WIDTH = 384
HEADS = 6
DEPTH = 12
DEFAULT_SIZE = 168


def names_dinov2(model: object) -> bool:
    """Whether a `model` argument is its name, or a folder that holds its file."""
    return model == NAME or (isinstance(model, str | Path) and Path(model, WEIGHTS.name).is_file())


def load_dinov2(source: PathLike = NAME, size: int | None = None) -> keras.Model:
    """A model of 0-255 pixels. At each patch, its maps have that patch's token and then the class token."""
    size = size or DEFAULT_SIZE
    if size % PATCH:
        raise ValueError(f"DINOv2's image size must be a multiple of {PATCH}. Received: image_size={size}")
    return from_arrays(safetensors.numpy.load_file(WEIGHTS.fetch(None if source == NAME else source)), size)


def from_arrays(arrays: dict[str, np.ndarray], size: int) -> keras.Model:
    """`arrays` has the names of Hugging Face's `Dinov2Model`."""
    side = size // PATCH
    images = keras.Input((size, size, 3), dtype="float32", name="images")
    [standardize] = PREPROCESSING["imagenet"]()
    x = standardize(layers.Pixels(3, (size, size), name="pixels")(images))

    kernel, bias = _pair(arrays, "embeddings.patch_embeddings.projection")
    patches = keras.layers.Conv2D(WIDTH, PATCH, PATCH, data_format="channels_last", name="patches")
    x = _apply(patches, x, kernel.transpose(2, 3, 1, 0), bias)
    x = _apply(layers.PatchTokens(name="tokens"), x, _places(arrays, side))
    for number in range(DEPTH):
        x = _block(x, arrays, number)
    x = _normalise(x, arrays, "layernorm")

    patch_maps = ops.reshape(x[:, 1:], (-1, side, side, WIDTH))
    class_maps = ops.tile(ops.reshape(x[:, :1], (-1, 1, 1, WIDTH)), (1, side, side, 1))
    return keras.Model(images, keras.layers.Concatenate(name="maps")([patch_maps, class_maps]), name=NAME)


def _block(x: Tensor, arrays: dict[str, np.ndarray], number: int) -> Tensor:
    prefix = f"encoder.layer.{number}"
    tokens = x.shape[1]

    def dense(x: Tensor, name: str, scale: np.ndarray | float = 1.0, activation: str | None = None) -> Tensor:
        """A constant factor on a layer's output is multiplied into its weights."""
        kernel, bias = _pair(arrays, f"{prefix}.{name}")
        layer = keras.layers.Dense(len(bias), activation, kernel_initializer="zeros", name=_named(f"{prefix}.{name}"))
        return _apply(layer, x, kernel.T * scale, bias * scale)

    def heads(name: str, axes: tuple[int, ...], scale: float = 1.0) -> Tensor:
        projected = dense(normalised, f"attention.attention.{name}", scale)
        return ops.transpose(ops.reshape(projected, (-1, tokens, HEADS, WIDTH // HEADS)), axes)

    normalised = _normalise(x, arrays, f"{prefix}.norm1")
    queries = heads("query", (0, 2, 1, 3), scale=(WIDTH // HEADS) ** -0.5)
    attention = ops.softmax(ops.matmul(queries, heads("key", (0, 2, 3, 1))))
    mixed = ops.transpose(ops.matmul(attention, heads("value", (0, 2, 1, 3))), (0, 2, 1, 3))
    x += dense(
        ops.reshape(mixed, (-1, tokens, WIDTH)), "attention.output.dense", arrays[f"{prefix}.layer_scale1.lambda1"]
    )

    hidden = dense(_normalise(x, arrays, f"{prefix}.norm2"), "mlp.fc1", activation="gelu")
    return x + dense(hidden, "mlp.fc2", arrays[f"{prefix}.layer_scale2.lambda1"])


def _pair(arrays: dict[str, np.ndarray], name: str) -> tuple[np.ndarray, np.ndarray]:
    return arrays[f"{name}.weight"], arrays[f"{name}.bias"]


def _named(name: str) -> str:
    return name.removeprefix("encoder.").replace(".", "_")


def _apply(layer: keras.Layer, x: Tensor, *weights: np.ndarray) -> Tensor:
    outputs = layer(x)
    layer.set_weights(weights)
    return outputs


def _normalise(x: Tensor, arrays: dict[str, np.ndarray], name: str) -> Tensor:
    return _apply(keras.layers.LayerNormalization(epsilon=1e-6, name=_named(name)), x, *_pair(arrays, name))


def _places(arrays: dict[str, np.ndarray], side: int) -> np.ndarray:
    """The position vectors, scaled from the grid that they were learnt on, with the class token added to its own."""
    [vectors] = arrays["embeddings.position_embeddings"]
    own_side = math.isqrt(len(vectors) - 1)
    scaling = _bicubic(own_side, side)
    grid = np.einsum("yi,xj,ijc->yxc", scaling, scaling, vectors[1:].reshape(own_side, own_side, -1), optimize=True)
    return np.concatenate([vectors[:1] + arrays["embeddings.cls_token"][0], grid.reshape(side * side, -1)])


def _bicubic(side: int, new_side: int) -> np.ndarray:
    """PyTorch's bicubic scaling as a matrix. TensorFlow's and Pillow's have another constant than its -0.75."""
    centres = (np.arange(new_side) + 0.5) * side / new_side - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    t = np.abs(centres[:, None] - taps)
    weights = np.where(t <= 1, 1.25 * t**3 - 2.25 * t**2 + 1, -0.75 * (t**3 - 5 * t**2 + 8 * t - 4))
    return np.asarray(np.einsum("ot,oti->oi", weights, np.eye(side)[taps.clip(0, side - 1).astype(int)]))
