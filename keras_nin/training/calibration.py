"""Temperature scaling. Label smoothing leaves probabilities too timid, and long training too bold."""

import keras
import numpy as np
import scipy.optimize
import scipy.special

from keras_nin import layers
from keras_nin.models.inspection import last_weighted_layer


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


def can_scale(model: keras.Model) -> bool:
    """Whether dividing the last weights divides the logits. ReLU, maxout and averaging all let a factor through."""
    layer = last_weighted_layer(model)
    if isinstance(layer, layers.Classifier):
        return getattr(layer, "map_activation", None) in (None, "relu")
    return layer is model.layers[-1] or isinstance(model.layers[-1], layers.Classifier)


def apply_temperature(model: keras.Model, temperature: float) -> None:
    for variable in last_weighted_layer(model).weights:
        variable.assign(variable / temperature)
