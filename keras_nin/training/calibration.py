"""Temperature scaling. Label smoothing leaves probabilities too timid, and long training too bold."""

import numpy as np
import scipy.optimize
import scipy.special

from keras_nin import layers
from keras_nin.graph.backbone import GLOBAL_POOLS, NORMALISING, Backbone, activation_of, is_neutral


def logits_of(probabilities: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(probabilities.astype("float64"), 1e-30))


def at_temperature(probabilities: np.ndarray, temperature: float) -> np.ndarray:
    return np.asarray(scipy.special.softmax(logits_of(probabilities) / temperature, axis=1))


def fit_temperature(probabilities: np.ndarray, labels: np.ndarray) -> float:
    """The divisor of the logits that makes the labels likeliest."""
    logits = logits_of(probabilities)
    # Platt's soft targets. Without them, a small set with no mistakes would drive the temperature to zero.
    doubt = 1 / (len(labels) + 2)

    def loss(temperature: float) -> float:
        scaled = scipy.special.log_softmax(logits / temperature, axis=1)
        return float(-(1 - doubt) * scaled[np.arange(len(labels)), labels].mean() - doubt * scaled.mean())

    return float(scipy.optimize.minimize_scalar(loss, bounds=(0.3, 5), method="bounded").x)


def can_scale(backbone: Backbone) -> bool:
    """Whether dividing the class layer's weights divides the logits. ReLU, maxout and pooling let a factor through."""
    if not backbone.class_step or isinstance(backbone.class_step.operation, layers.MLPConv):
        return False
    if getattr(backbone.class_step.operation, "map_activation", None) not in (None, "relu"):
        return False
    tail = [step.operation for step in backbone.graph.after(backbone.class_step.outputs[0])]
    activations = [activation_of(operation) for operation in (backbone.class_step.operation, *tail)]
    is_multi_label = "sigmoid" in activations and backbone.output_kind != "sigmoid"
    lets_through = all(is_neutral(x) or isinstance(x, GLOBAL_POOLS) or activation_of(x) in NORMALISING for x in tail)
    return lets_through and activations[0] in ("linear", "relu", *NORMALISING) and not is_multi_label


def apply_temperature(backbone: Backbone, temperature: float) -> None:
    assert backbone.class_step
    for variable in backbone.class_step.operation.weights:
        variable.assign(variable / temperature)
