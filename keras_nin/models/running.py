"""One forward pass of a model, by the quickest way."""

import math
import weakref
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_nin.common import Shape
from keras_nin.models.fourier import fourier_where_it_gains
from keras_nin.models.inspection import convolutions

# With fewer images, transforming the kernels costs what it saves.
FEWEST_FOR_FOURIER = 16

_traces: weakref.WeakKeyDictionary[keras.Model, dict[Shape, Any]] = weakref.WeakKeyDictionary()


def batch_size_for(size: tuple[int, ...]) -> int:
    """As many images as keep the first feature maps near the processor's cache."""
    return max(1, 102_400 // math.prod(size[:2]))


def outputs_of(model: keras.Model, images: np.ndarray) -> np.ndarray:
    """What `model.predict` gives, without the dataset that it builds on every call, which costs 60 ms."""
    images = images.astype("float32")
    # Only whole batches get a graph of their own, so that odd sizes do not each pay for tracing one.
    if len(images) == batch_size_for(images.shape[1:]) >= FEWEST_FOR_FOURIER:
        traces = _traces.setdefault(model, {})
        if images.shape not in traces:
            traces[images.shape] = _trace(model, images.shape)
        if traces[images.shape]:
            return np.asarray(traces[images.shape](images))
    return np.asarray(model.predict_on_batch(images))


def _trace(model: keras.Model, shape: Shape) -> Any:
    """A graph with Fourier convolutions that reads the model's own weights. `None` unless float32 on a CPU."""
    on_cpu = keras.backend.backend() == "tensorflow" and not tf.config.get_visible_devices("GPU")
    if not on_cpu or {unit.compute_dtype for unit in convolutions(model)} != {"float32"}:
        return None
    owner = weakref.proxy(model)  # The cache must not keep a model alive.
    call = tf.function(lambda images: owner(images, training=False), autograph=False)
    with fourier_where_it_gains(model):
        return call.get_concrete_function(tf.TensorSpec(shape))
