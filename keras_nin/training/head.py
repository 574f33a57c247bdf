"""Gives a pretrained network new classes, and fits their layer to its frozen features."""

from collections.abc import Sequence

import keras
import numpy as np
import scipy.optimize
import scipy.special

from keras_nin import layers
from keras_nin.common import Tensor
from keras_nin.data.dataset import Split
from keras_nin.models.inspection import input_shape_of, last_weighted_layer, walk
from keras_nin.models.rebuild import Config, rebuild, retrace, with_options
from keras_nin.models.running import batch_size_for, outputs_of
from keras_nin.training.folding import fold
from keras_nin.training.pipeline import class_weights

SOLVERS = {"lbfgs": "L-BFGS-B", "cg": "CG"}
# The Gaussian prior on the weights of standardised features, as a precision.
PRIOR = 30.0


def with_new_head(model: keras.Model, class_names: Sequence[str], size: tuple[int, int]) -> keras.Model:
    """A plain, trainable copy of a model up to its class layer, if it has one, and then a new class layer."""
    model = fold(model)
    last = last_weighted_layer(model)
    order = list(walk(model))
    removed = [] if isinstance(last, layers.MLPConv) else order[order.index(last) :]
    pieces = getattr(last, "pieces", 1) if removed else 1

    def edit(layer: keras.Layer) -> Config:
        if not isinstance(layer, layers.Pixels):
            return {"trainable": True}
        return {"size": size, **(with_options(layer, last_relu=False) if "last_relu" in layer.blueprint else {})}

    def call(layer: keras.Layer, x: Tensor, *args: Tensor, **kwargs: Tensor) -> Tensor:
        return x if layer in removed else layer(x, *args, **kwargs)

    shape = input_shape_of(model)
    body = rebuild(retrace(model, call, shape), edit, input_shape=(*size, shape[-1]))
    head: Config = {"classes": len(class_names), "class_names": class_names, "name": "classifier", "dtype": "float32"}
    if len(body.output.shape) == 4:
        return keras.Model(
            body.input, layers.GlobalAvgPoolClassifier(pieces=pieces, **head)(body.output), name=model.name
        )
    return keras.Model(body.input, layers.DenseClassifier(**head)(body.output), name=model.name)


def fit_head(model: keras.Model, train: Split, balance: bool, solver: str) -> None:
    head = model.layers[-1]
    pooled = keras.ops.mean(head.input, (1, 2)) if len(head.input.shape) == 4 else head.input
    body = keras.Model(model.input, pooled)
    step = batch_size_for(train.store.shape[1:])
    features = np.concatenate([outputs_of(body, images) for images, _ in train.batches(step)])
    kernel, bias = logistic_regression(features, train.labels, head.classes, balance, solver)
    # Maxout pieces start all but equal, so that their maximum is the fitted map and they can still grow apart.
    pieces = getattr(head, "pieces", 1)
    kernel = np.repeat(kernel, pieces, -1)
    bias = np.repeat(bias, pieces)
    kernel *= 1 + 1e-3 * (pieces > 1) * np.random.default_rng(0).standard_normal(kernel.shape)
    head.set_weights([kernel.reshape(head.weights[0].shape), bias])


def logistic_regression(
    features: np.ndarray, labels: np.ndarray, classes: int, balance: bool, solver: str
) -> tuple[np.ndarray, np.ndarray]:
    """The kernel and bias of the best softmax layer on these features."""
    mean = features.mean(0, "float64")
    spread = features.std(0, "float64")
    spread += 0.1 * spread.mean() + 1e-8  # A feature that hardly varies here must not get a huge weight.
    x = np.pad((features - mean) / spread, ((0, 0), (0, 1)), constant_values=1)
    weights = class_weights(labels, balance)[:, None] / len(x)
    targets = np.eye(classes)[labels]
    penalty = np.append(np.full(len(mean), PRIOR / len(x)), 0)[:, None]

    def objective(flat: np.ndarray) -> tuple[float, np.ndarray]:
        w = flat.reshape(-1, classes)
        log_p = scipy.special.log_softmax(x @ w, axis=1)
        gradient = x.T @ (weights * (np.exp(log_p) - targets)) + penalty * w
        return -(weights * targets * log_p).sum() + (penalty * w * w).sum() / 2, gradient.ravel()

    start = np.zeros(x.shape[1] * classes)
    w = scipy.optimize.minimize(objective, start, jac=True, method=SOLVERS[solver], options={"maxiter": 300}).x
    kernel = w.reshape(-1, classes)[:-1] / spread[:, None]
    bias = w[-classes:]
    return kernel, bias - mean @ kernel
