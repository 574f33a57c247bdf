"""What an `images` argument may be, and how it becomes batches for a model."""

import os
from collections.abc import Iterable, Iterator
from itertools import groupby, islice, tee
from typing import Any, TypeAlias

import keras
import numpy as np
from PIL import Image

from keras_nin.common import PathLike
from keras_nin.data.folders import picture_files
from keras_nin.data.images import Frame, UnreadablePicture, fit_array, read_image, read_images, upright_array
from keras_nin.models.inspection import frame_of, input_shape_of
from keras_nin.models.registry import ModelLike, load_model
from keras_nin.models.running import batch_size_for

Images: TypeAlias = PathLike | np.ndarray | Image.Image | Iterable[Any]


def load_image(path: PathLike, model: ModelLike) -> np.ndarray:
    """Read a picture file, upright and sized and coloured for `model`, as uint8 (height, width, channels).

    Example:
        >>> keras_nin.load_image(keras_nin.SAMPLE_IMAGE, keras_nin.NIN()).shape
        (32, 32, 3)
    """
    return read_image(path, frame_of(load_model(model)))


def _is_path(item: object) -> bool:
    return isinstance(item, str | os.PathLike)


def each_picture(images: Images) -> Iterator[Any]:
    """The files and arrays in `images`. A folder stands for the pictures under it."""
    if isinstance(images, str | os.PathLike):
        if not os.path.isdir(images):
            yield images
            return
        files = picture_files(os.fspath(images))
        if (first := next(files, None)) is None:
            raise ValueError(f"There are no pictures in {os.fspath(images)}.")
        yield first
        yield from files
    elif isinstance(images, Image.Image):
        yield upright_array(images)
    elif hasattr(images, "shape"):
        array = np.asarray(images)
        if array.ndim not in (2, 3, 4):
            raise ValueError(f"An array must be one picture or a batch of them. Received: shape={array.shape}")
        # Three axes are one picture if the last can be its channels, and otherwise a batch of grey ones.
        yield from array if array.ndim == 4 or (array.ndim == 3 and array.shape[-1] > 4) else [array]
    elif isinstance(images, Iterable):
        for item in images:
            yield from each_picture(item)
    else:
        raise ValueError(f"Pictures must be paths, arrays or Pillow images. Received: {images!r}")


def _loaded(model: keras.Model, images: Images) -> Iterator[tuple[Any, np.ndarray | UnreadablePicture]]:
    height, width, channels = input_shape_of(model)
    for are_paths, group in groupby(each_picture(images), _is_path):
        if are_paths:
            names, paths = tee(group)
            yield from zip(names, read_images(paths, frame_of(model)), strict=True)
        else:
            # A model of free size takes an array as it is.
            frame = frame_of(model) if (height or width) and channels in (1, 3) else Frame(None, channels)
            yield from ((None, fit_array(array, frame)) for array in group)


def picture_batches(model: keras.Model, images: Images) -> Iterator[tuple[list[Any], np.ndarray | UnreadablePicture]]:
    """In order, (files, batch) for each run of pictures of one size, and ([file], error) for each unreadable one."""
    for shape, group in groupby(_loaded(model, images), lambda pair: getattr(pair[1], "shape", None)):
        while chunk := list(islice(group, batch_size_for(shape) if shape else 1)):
            files, pictures = zip(*chunk, strict=True)
            yield list(files), np.stack(pictures) if shape else pictures[0]
