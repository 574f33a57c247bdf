"""Labels for pictures."""

from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
from numpy.typing import ArrayLike

from keras_nin.graph.inspection import frame_of
from keras_nin.inference.opening import open_predictor
from keras_nin.models.loading import ModelLike, load_model
from keras_nin_lite.checkpoints import find_checkpoint
from keras_nin_lite.checks import check_count
from keras_nin_lite.exported import SUFFIXES
from keras_nin_lite.pictures.decoding import read_picture
from keras_nin_lite.pictures.sources import Images, OneFile, as_file
from keras_nin_lite.predictor import Answer, ranked


def predict(model: ModelLike, images: Images, top: int = 5, class_names: Sequence[str] | None = None) -> list[Answer]:
    """Classify pictures.

    Args:
        model: a Keras model, `family:checkpoint`, a `.keras`, `.tflite` or `.onnx` file, or a run folder.
        images: a file (its path, its bytes, or open), a folder, an array of 0-255 pixels, a Pillow image, or a list.
        top: how many labels to give for each picture.
        class_names: for a model that carries none.

    Returns:
        For each picture, a list of (label, probability), likeliest first. An unreadable file gets an empty list and a
        warning, so that the other answers are kept. If no file can be read, the error is raised.

    Example:
        >>> [[(label, probability)]] = keras_nin.predict(keras_nin.NIN(), [keras_nin.SAMPLE_IMAGE], top=1)
        >>> label
        'cat'
    """
    return open_predictor(model).named(class_names).predict(images, top)


def load_image(path: OneFile, model: ModelLike) -> np.ndarray:
    """Read a picture file as `predict` does.

    Args:
        path: the file, as a path, bytes or an open file.
        model: as for `predict`, with or without its top.

    Returns:
        The picture, upright and sized and coloured for `model`, as uint8 (height, width, channels).

    Example:
        >>> keras_nin.load_image(keras_nin.SAMPLE_IMAGE, keras_nin.NIN()).shape
        (32, 32, 3)
    """
    is_light = find_checkpoint(model) or (not isinstance(model, keras.Model) and Path(model).suffix.lower() in SUFFIXES)
    frame = open_predictor(model).card.frame if is_light else frame_of(load_model(model))
    return read_picture(as_file(path), frame)


def decode_predictions(
    probabilities: ArrayLike, model: ModelLike, top: int = 5, class_names: Sequence[str] | None = None
) -> list[list[tuple[str, float]]]:
    """Name the classes in a model's own output.

    Args:
        probabilities: that output, shaped (batch, classes).
        model: as for `predict`.
        top: how many labels to give for each row.
        class_names: for a model that carries none.

    Returns:
        For each row, a list of (label, probability), likeliest first.

    Example:
        >>> keras_nin.decode_predictions(np.eye(10)[[3]], keras_nin.NIN(), top=1)
        [[('cat', 1.0)]]
    """
    check_count("top", top)
    names = open_predictor(model).card.named(class_names).labels
    scores = np.asarray(probabilities)
    if scores.shape[1:] == (1,) and len(names) == 2:
        scores = np.concatenate([1 - scores, scores], axis=1)
    if scores.shape[1:] != (len(names),):
        raise ValueError(f"`probabilities` must be shaped (batch, {len(names)}). Received: shape={scores.shape}")
    return list(ranked(scores, names, top))
