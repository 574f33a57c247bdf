"""Makes a network rich for training: batch norm after each convolution, and a whitened first kernel."""

from collections.abc import Callable

import keras
import numpy as np
from keras import ops

from keras_nin import layers
from keras_nin.graph.backbone import Backbone
from keras_nin.graph.inspection import convolutions, walk
from keras_nin.graph.rebuild import copy_weights, rebuild
from keras_nin.graph.steps import Graph
from keras_nin.layers.convolution import Convolution
from keras_nin.layers.maxout import max_over_pieces
from keras_nin.layers.types import Tensor
from keras_nin_lite.files import Json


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

    def edit(layer: keras.Layer) -> Json:
        return {"batch_norm": keep_weights or "offset", "whiten": layer is first} if layer in blocks else {}

    def transfer(old: keras.Layer, new: keras.Layer) -> None:
        if old in blocks:
            pairs.extend(zip(old.convolutions, new.convolutions, strict=True))
        else:
            copy_weights(old, new)

    rich = rebuild(model, edit, transfer)
    copies = dict(pairs)

    def start(old: Convolution, inputs: Tensor) -> None:
        new = copies[old]
        if new.whiten:
            new.whitening.assign(_whitening(inputs, new.kernel_size))
        if keep_weights:
            _start_as(old, new, ops.convert_to_numpy(old.convolve(inputs)))
        else:
            _start_afresh(old, new)

    _observe(model, images, blocks, start)
    if not keep_weights:
        for variable in Backbone(rich).class_weights:
            variable.assign(variable * (0.1 if variable.name == "kernel" else 1))  # So that no class starts ahead.
    return rich


def _observe(
    model: keras.Model, images: np.ndarray, blocks: list[layers.MLPConv], visit: Callable[[Convolution, Tensor], None]
) -> None:
    """Run the model once, and show `visit` each convolution of some blocks with what goes into it."""

    def call(operation: keras.Operation, *args: Tensor, **kwargs: Tensor) -> Tensor:
        if operation in blocks:
            x = args[0]
            for convolution, pieces in zip(operation.convolutions, operation.pieces, strict=True):
                visit(convolution, x)
                x = max_over_pieces(convolution(x, pieces=pieces), pieces) if pieces > 1 else convolution(x)
            return x + args[0] if operation.residual else x
        return operation(*args, **kwargs)

    graph = Graph(model)
    graph.replay(ops.convert_to_tensor(images, "float32"), graph.input, graph.output, call)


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
