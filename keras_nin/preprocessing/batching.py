"""Lets a layer written for batches also map over single images in `tf.data`."""

import functools
from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_nin.layers.types import Tensor


def as_batch(call: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Give `call` a float32 batch, whether the layer got a batch or one image."""

    @functools.wraps(call)
    def batched(self: keras.Layer, inputs: Tensor, **kwargs: Any) -> Tensor:
        inputs = ops.cast(inputs, "float32")
        return call(self, inputs[None], **kwargs)[0] if len(inputs.shape) == 3 else call(self, inputs, **kwargs)

    return batched
