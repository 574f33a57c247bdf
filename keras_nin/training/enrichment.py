"""Makes a network rich for training: batch norm after each convolution, and a whitened first kernel."""

import functools
from collections.abc import Callable

import keras
import numpy as np
from keras import ops

from keras_nin import layers
from keras_nin.common import Tensor
from keras_nin.layers.convolution import Convolution
from keras_nin.layers.maxout import piece_major
from keras_nin.models.inspection import convolutions, last_weighted_layer, walk
from keras_nin.models.rebuild import Config, copy_weights, rebuild


def enrich(model: keras.Model, images: np.ndarray, keep_weights: bool) -> keras.Model:
    """A rich copy, which `fold` makes plain again.

    With `keep_weights` it computes what `model` does. Otherwise it starts afresh, as near the identity as it can.
    """
    blocks = [x for x in walk(model) if isinstance(x, layers.MLPConv) and x.trainable and not x.whiten]
    blocks = [block for block in blocks if not (keep_weights and block.batch_norm)]
    if not blocks:
        return model
    first = blocks[0] if blocks[0].convolutions[0] is convolutions(model)[0] and blocks[0].groups == 1 else None
    pairs: list[tuple[Convolution, Convolution]] = []

    def edit(layer: keras.Layer) -> Config:
        return {"batch_norm": keep_weights or "offset", "whiten": layer is first} if layer in blocks else {}

    def transfer(old: keras.Layer, new: keras.Layer) -> None:
        if old in blocks:
            pairs.extend(zip(old.convolutions, new.convolutions, strict=True))
        else:
            copy_weights(old, new)

    rich = rebuild(model, edit, transfer)
    copies = dict(pairs)

    def start(old: Convolution, inputs: Tensor, outputs: Tensor) -> None:
        new = copies[old]
        if new.whiten:
            new.whitening.assign(_whitening(inputs, new.kernel_size))
        if keep_weights:
            _start_as(old, new, ops.convert_to_numpy(outputs))
        else:
            _start_afresh(old, new)

    _observe(model, images, list(copies), start)
    if not keep_weights:
        for variable in last_weighted_layer(rich).trainable_weights:
            variable.assign(variable * (0.1 if variable.name == "kernel" else 1))  # So that no class starts ahead.
    return rich


def _observe(model: keras.Model, images: np.ndarray, units: list[Convolution], visit: Callable[..., None]) -> None:
    """Run the model once, and show `visit` what goes into each of some convolutions and what comes out."""

    def spy(unit: Convolution, inputs: Tensor, pieces: int) -> Tensor:
        outputs = Convolution.convolve(unit, inputs)
        visit(unit, inputs, outputs)
        return piece_major(outputs, pieces)

    for unit in units:
        unit.convolve = functools.partial(spy, unit)  # type: ignore[method-assign]
    try:
        model(images.astype("float32"))
    finally:
        for unit in units:
            del unit.convolve


def _whitening(inputs: Tensor, size: int) -> np.ndarray:
    """The eigenvectors of the image patches over the roots of their eigenvalues, damped more for larger patches."""
    windows = np.lib.stride_tricks.sliding_window_view(np.asarray(inputs, "float32"), (size, size), (1, 2))
    picks = np.random.default_rng(0).integers(windows.shape[:3], size=(50_000, 3))
    patches = windows[tuple(picks.T)].transpose(0, 2, 3, 1).reshape(len(picks), -1).astype("float64")
    variances, vectors = np.linalg.eigh(patches.T @ patches / len(patches))
    return vectors / np.sqrt(variances + 0.005 * (size / 3) ** 2.7 * max(variances.mean(), 1e-6))


def _start_afresh(old: Convolution, new: Convolution) -> None:
    kernel = old.kernel.numpy()
    kernel /= np.sqrt((kernel**2).sum((0, 1, 2))) + 1e-12
    keeps_maps = new.activation is not keras.activations.linear and new.groups == 1 and not new.whiten
    if keeps_maps:
        through = np.arange(min(kernel.shape[2:]))
        centre = new.kernel_size // 2
        kernel[..., through] = 0
        kernel[centre, centre, through, through] = 1
    new.kernel.assign(kernel)


def _start_as(old: Convolution, new: Convolution, outputs: np.ndarray) -> None:
    """Bring each filter to unit length, which Muon's rate assumes, and let batch norm restore what it gave."""
    assert new.norm
    kernel, bias = (np.asarray(value, "float64") for value in old.folded())
    filters = kernel.reshape(-1, new.filters)
    if new.whiten:
        filters = np.linalg.solve(new.whitening.numpy(), filters)
    length = np.linalg.norm(filters, axis=0) + 1e-12
    mean = outputs.mean((0, 1, 2), "float64")
    variance = outputs.var((0, 1, 2), "float64") / length**2
    new.kernel.assign((filters / length).reshape(kernel.shape))
    new.bias.assign(bias / length)
    new.norm.set_weights([length * np.sqrt(variance + new.norm.epsilon), mean, mean / length, variance])
    if isinstance(new.activation, keras.Layer):
        copy_weights(old.activation, new.activation)
