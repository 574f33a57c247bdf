"""Gives a pretrained network new classes, and fits their layer to its frozen features."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

import keras
import numpy as np
import scipy.optimize
import scipy.special

from keras_nin import layers
from keras_nin.graph.backbone import Backbone
from keras_nin.graph.engine import keras_predictor
from keras_nin.graph.folding import folded
from keras_nin.graph.inspection import input_shape_of
from keras_nin.graph.rebuild import rebuild, with_options
from keras_nin.layers.types import Tensor
from keras_nin.training.pipeline import class_weights
from keras_nin_lite.data.dataset import Split
from keras_nin_lite.engines import FEATURES
from keras_nin_lite.files import Json

Solver: TypeAlias = Literal["lbfgs", "cg"]

SOLVERS = {"lbfgs": "L-BFGS-B", "cg": "CG"}
# The Gaussian prior on the weights of standardised features, as a precision.
PRIOR = 30.0
MOST_PICTURES = 5000


def with_new_head(
    model: keras.Model, class_names: Sequence[str], size: tuple[int, int], may_centre_ink: bool = True
) -> keras.Model:
    """A plain, trainable copy of a model up to its class layer, if it has one, and then a new class layer."""
    backbone = Backbone(folded(model))

    def edit(layer: keras.Layer) -> Json:
        if not isinstance(layer, layers.Pixels):
            return {"trainable": True}
        unwanted = ["last_relu"] if may_centre_ink else ["last_relu", "centre_ink"]
        turned_off = {name: False for name in unwanted if name in layer.built_from.get("options", {})}
        return {"size": size, **(with_options(layer, **turned_off) if turned_off else {})}

    body = rebuild(_up_to_features(backbone), edit, input_shape=(*size, input_shape_of(model)[-1]))
    head: Json = {"classes": len(class_names), "class_names": class_names, "name": "classifier", "dtype": "float32"}
    if len(body.output.shape) == 2:
        return keras.Model(body.input, layers.DenseClassifier(**head)(body.output), name=model.name)
    old_head = backbone.class_step and backbone.class_step.operation
    pieces = old_head.pieces if isinstance(old_head, layers.GlobalAvgPoolClassifier) else 1
    return keras.Model(body.input, layers.GlobalAvgPoolClassifier(pieces=pieces, **head)(body.output), name=model.name)


def _up_to_features(backbone: Backbone) -> keras.Model:
    """A flat model of the backbone's own layers, which it may rename."""
    names = {"classifier"}
    seen = set()

    def call(operation: keras.Operation, *args: Tensor, **kwargs: Tensor) -> Tensor:
        if isinstance(operation, keras.Layer) and operation not in seen:
            while operation.name in names:  # Nested models may each have a layer of one name.
                operation.name += "_again"
            names.add(operation.name)
            seen.add(operation)
        return operation(*args, **kwargs)

    source = keras.Input(input_shape_of(backbone.model), name=backbone.model.inputs[0].name)
    return keras.Model(source, backbone.graph.replay(source, backbone.graph.input, backbone.features, call))


def fit_head(model: keras.Model, train: Split, balance: bool, solver: Solver) -> None:
    """It is only a start, so some of each class will do."""
    classes = model.layers[-1].classes
    if len(train) > MOST_PICTURES:
        train = train.sample_of_each_class(max(MOST_PICTURES // classes, 20))
    set_head(model, *logistic_regression(pooled_features(model, train), train.labels, classes, balance, solver))


def pooled_features(model: keras.Model, split: Split) -> np.ndarray:
    """What the class layer of a model with a new head reads, averaged over the picture."""
    predictor = keras_predictor(model)
    features = [predictor.outputs(images, [FEATURES])[0] for images, _ in split.batches()]
    return np.concatenate(features) if features else np.empty((0, model.layers[-1].input.shape[-1]))


def set_head(model: keras.Model, kernel: np.ndarray, bias: np.ndarray) -> None:
    head = model.layers[-1]
    # Maxout pieces start all but equal, so that their maximum is the fitted map and they can still grow apart.
    pieces = getattr(head, "pieces", 1)
    kernel = np.repeat(kernel, pieces, -1)
    bias = np.repeat(bias, pieces)
    kernel *= 1 + 1e-3 * (pieces > 1) * np.random.default_rng(0).standard_normal(kernel.shape)
    head.set_weights([kernel.reshape(head.weights[0].shape), bias])


def logistic_regression(
    features: np.ndarray, labels: np.ndarray, classes: int, balance: bool, solver: Solver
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
