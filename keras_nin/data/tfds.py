"""TensorFlow Datasets."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from keras_nin.data.dataset import Dataset
from keras_nin.data.images import Frame, fit_array


def from_tfds(name: str) -> Dataset:
    import tensorflow_datasets as tfds  # It takes a second to import, and prediction does not need it.

    try:
        builder = tfds.builder(name)
    except (tfds.core.DatasetNotFoundError, ValueError):
        raise ValueError(f"{name!r} is neither a folder nor a TFDS dataset such as cifar10 or mnist.") from None
    features = builder.info.features
    if not {"image", "label"} <= set(features) or not isinstance(features["label"], tfds.features.ClassLabel):
        raise ValueError(f"The TFDS dataset {name!r} does not have an image and a class label for each example.")
    if not builder.is_prepared():
        try:
            builder.download_and_prepare()
        except (tfds.download.DownloadError, OSError, AssertionError) as error:  # TFDS asserts on manual downloads.
            raise OSError(f"TFDS could not download {name!r} into {builder.data_dir_root}: {error}") from None
    height, width, channels = builder.info.features["image"].shape
    splits = [split for split in ("train", "validation", "test", "extra") if split in builder.info.splits]
    if builder.name == "imagenet2012" and "test" in splits:
        splits.remove("test")  # It has no labels.
    readers = {split: partial(_read, builder, split) for split in splits}
    size = (height, width) if height and width else None
    return Dataset(name, list(builder.info.features["label"].names), readers, size, channels or 3)


def _read(builder: Any, split: str, frame: Frame) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    import tensorflow as tf
    import tensorflow_datasets as tfds

    from keras_nin.data.autotuning import without_autotuning

    examples = builder.as_dataset(split=split, read_config=tfds.ReadConfig(try_autocache=False))
    pairs = examples.map(lambda example: (example["image"], example["label"]))
    if not frame.size or builder.info.features["image"].shape != (*frame.size, frame.channels):
        fitted = partial(fit_array, frame=frame)
        pairs = pairs.map(lambda x, y: (tf.numpy_function(fitted, [x], tf.uint8), y), tf.data.AUTOTUNE)
    for images, labels in without_autotuning(pairs.batch(250).prefetch(1)).as_numpy_iterator():
        if labels.min() < 0:
            raise ValueError(f"The {split!r} split of {builder.name} has no labels.")
        yield images, labels
