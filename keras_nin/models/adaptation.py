"""Fits a model's preprocessing to data."""

import math

import keras

from keras_nin_lite.data.dataset import Split

BATCH_PIXELS = 2_048_000
STREAMED_SAMPLE = 2000


def adapt_preprocessing(model: keras.Model, train: Split) -> None:
    """Call `adapt` on each layer that has it, with what the layers before it make of the training images."""
    train = train.sample(STREAMED_SAMPLE) if train.is_streamed else train
    step = max(BATCH_PIXELS // math.prod(train.image_shape[:2]), 1)
    for layer in model.layers:
        if hasattr(layer, "adapt"):
            before = keras.Model(model.input, layer.input)
            layer.adapt(before.predict_on_batch(images) for images, _ in train.batches(step))
