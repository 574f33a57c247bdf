"""Fits a model's preprocessing to data."""

import keras

from keras_nin_lite.data.dataset import Split


def adapt_preprocessing(model: keras.Model, train: Split) -> None:
    """Call `adapt` on each layer that has it, with what the layers before it make of the training images."""
    for layer in model.layers:
        if hasattr(layer, "adapt"):
            before = keras.Model(model.input, layer.input)
            layer.adapt(before.predict_on_batch(images) for images, _ in train.batches(2000))
