"""Labels for pictures."""

import warnings
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from keras_nin.common import check_count
from keras_nin.data.images import UnreadablePicture
from keras_nin.inference.pictures import Images, picture_batches
from keras_nin.models.registry import ModelLike, load_model
from keras_nin.models.scores import resolve_names, run

Ranking: TypeAlias = list[tuple[str, float]]


def _ranked(scores: np.ndarray, names: Sequence[str], top: int) -> list[Ranking]:
    order = np.argsort(-scores, axis=1, kind="stable")[:, :top]
    pairs = zip(order.tolist(), np.take_along_axis(scores, order, 1).tolist(), strict=True)
    return [[(names[index], value) for index, value in zip(*pair, strict=True)] for pair in pairs]


def decode_predictions(
    probabilities: Any, model: ModelLike, top: int = 5, class_names: Sequence[str] | None = None
) -> list[Ranking]:
    """For each row of `model`'s output, its `top` (label, probability) pairs, likeliest first.

    Example:
        >>> keras_nin.decode_predictions(np.eye(10)[[3]], keras_nin.NIN(), top=1)
        [[('cat', 1.0)]]
    """
    check_count("top", top)
    names = resolve_names(load_model(model), class_names)
    scores = np.asarray(probabilities)
    if scores.shape[1:] == (1,) and len(names) == 2:
        scores = np.concatenate([1 - scores, scores], axis=1)
    if scores.shape[1:] != (len(names),):
        raise ValueError(f"`probabilities` must be shaped (batch, {len(names)}). Received: shape={scores.shape}")
    return _ranked(scores, names, top)


def stream_predictions(
    model: ModelLike, images: Images, top: int, class_names: Sequence[str] | None = None
) -> Iterator[tuple[Any, Ranking | UnreadablePicture]]:
    """Each picture's file, and its ranking or its error, holding one batch in memory."""
    check_count("top", top)
    model = load_model(model)
    names = resolve_names(model, class_names)
    for files, batch in picture_batches(model, images):
        if isinstance(batch, UnreadablePicture):
            yield files[0], batch
        else:
            yield from zip(files, _ranked(run(model, batch), names, top), strict=True)


def predict(model: ModelLike, images: Images, top: int = 5, class_names: Sequence[str] | None = None) -> list[Ranking]:
    """The `top` (label, probability) pairs for each picture.

    `images` is a file, a folder, an array of 0-255 pixels, a Pillow image, or a list of those. An unreadable file gets
    an empty list and a warning, so that the other answers are kept. If no file can be read, the error is raised.

    Example:
        >>> [[(label, probability)]] = keras_nin.predict(keras_nin.NIN(), [keras_nin.SAMPLE_IMAGE], top=1)
        >>> label
        'cat'
    """
    answers = [answer for _, answer in stream_predictions(model, images, top, class_names)]
    errors = [answer for answer in answers if isinstance(answer, UnreadablePicture)]
    if errors and len(errors) == len(answers):
        raise errors[0]
    for error in errors:
        warnings.warn(str(error), stacklevel=2)
    return [[] if isinstance(answer, UnreadablePicture) else answer for answer in answers]
