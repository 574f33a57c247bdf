"""Arrays of images and labels, and `tf.data` datasets."""

import functools
import hashlib
import math
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
import tensorflow as tf
from numpy.typing import ArrayLike

from keras_nin.data.autotuning import without_autotuning
from keras_nin_lite.data.dataset import BATCH, Batch, Dataset
from keras_nin_lite.data.folders import split_in
from keras_nin_lite.files import naming_a_temporary_disk
from keras_nin_lite.pictures.arrays import MOST_CHANNELS, fit_array, pictures_in, white_in
from keras_nin_lite.pictures.frame import Frame
from keras_nin_lite.pictures.sources import natural_order
from keras_nin_lite.pictures.tones import to_8_bit

Examples: TypeAlias = tuple[ArrayLike, ArrayLike] | tf.data.Dataset

# A dataset is taken to be shuffled afresh if a second reading of this many pictures differs.
COMPARED = 32


class Pictures(NamedTuple):
    """Each image is (height, width, channels), and `white` is the same for all of them."""

    images: Sequence[np.ndarray] | np.ndarray
    white: int
    labels: np.ndarray


def from_memory(data: Examples | Mapping[str, Examples], class_names: Sequence[str] | None) -> Dataset:
    given = data if isinstance(data, Mapping) else {"train": data}
    splits = {split_in(str(name)) or "": examples for name, examples in given.items()}
    if not splits or "" in splits or len(splits) < len(given):
        raise ValueError(f"The keys of `data` are train, validation and test. Received: {list(given)}")
    parts = {name: _of_tf_data(x) if isinstance(x, tf.data.Dataset) else _of_arrays(x) for name, x in splits.items()}
    if class_names is None:
        class_names = getattr(splits.get("train", next(iter(splits.values()))), "class_names", None)

    texts = {name: _as_texts(part.labels, class_names) for name, part in parts.items()}
    present = {text for part in texts.values() for text in part}
    names = [str(x) for x in class_names if str(x) in present] if class_names else sorted(present, key=natural_order)
    if unknown := sorted(present - set(texts.get("train", present))):
        raise ValueError(f"`data` has the classes {unknown}, but not in its train split.")
    positions = {name: position for position, name in enumerate(names)}
    readers = {
        name: functools.partial(_read, part._replace(labels=np.array([positions[text] for text in texts[name]])))
        for name, part in parts.items()
    }
    shapes = {image.shape for part in parts.values() for image in part.images}
    sizes = {shape[:2] for shape in shapes}
    is_numbered = not class_names and all(part.labels.dtype.kind == "i" for part in parts.values())
    return Dataset("`data`", names, readers, sizes.pop() if len(sizes) == 1 else None, is_numbered=is_numbered)


def _of_arrays(pair: object) -> Pictures:
    if not isinstance(pair, tuple | list) or len(pair) != 2 or isinstance(pair[0], str | tuple):
        raise ValueError(
            "`data` must be a path, a TFDS name, `(images, labels)`, a `tf.data.Dataset`, or a dict of the last two "
            f"by split. Received: {type(pair).__name__}"
        )
    images = [_with_channels(np.asarray(image)) for image in pair[0]]
    labels = np.asarray(pair[1])
    if not images or labels.shape[:1] != (len(images),):
        raise ValueError(f"There are {len(images)} images, and the labels are shaped {labels.shape}.")
    return Pictures(images, _white(images), _plain_labels(labels))


def _with_channels(image: np.ndarray) -> np.ndarray:
    if image.ndim not in (2, 3) or image.shape[2:] > (MOST_CHANNELS,):
        raise ValueError(f"Each image is shaped (height, width, channels), channels last. Received: {image.shape}")
    return np.asarray(pictures_in(image, Frame())[0])


def _white(images: Sequence[np.ndarray]) -> int:
    """Judged on the darkest and the brightest together, so that one dim picture is not taken for 0-1."""
    if all(image.dtype == np.uint8 for image in images):
        return 255
    extremes = (min(images, key=np.min), max(images, key=np.max))
    return white_in(np.concatenate([image.ravel() for image in extremes]))


def _plain_labels(labels: np.ndarray) -> np.ndarray:
    """One whole number or text for each picture, from a column or one-hot rows too."""
    rows = labels.reshape(len(labels), -1)
    if rows.shape[1] > 1:
        if rows.dtype.kind not in "buif" or not np.allclose(rows.sum(1), 1, atol=1e-3):
            raise ValueError(f"A picture has one label, or a one-hot row. Received: labels shaped {labels.shape}")
        return np.asarray(rows.argmax(1))
    given = [x.decode() if isinstance(x, bytes) else x for x in rows[:, 0].tolist()]
    values = np.array(given)
    if all(isinstance(x, str) and x for x in given):
        return values
    if values.dtype.kind not in "buif" or not (values >= 0).all() or (values % 1).any():
        raise ValueError("Labels must be texts, or whole numbers from 0. Some are missing, negative or fractions.")
    return values.astype("int64")


def _as_texts(labels: np.ndarray, class_names: Sequence[str] | None) -> list[str]:
    if not class_names:
        return list(map(str, labels.tolist()))
    names = list(map(str, class_names))
    if labels.dtype.kind == "U" or labels.max() >= len(names) or len(set(names)) < len(names):
        raise ValueError(f"`class_names` must have a different name for each number in the labels. Received: {names}")
    return [names[label] for label in labels]


def _of_tf_data(source: tf.data.Dataset) -> Pictures:
    """It is read once into a temporary file, because a second reading may give other pictures or another order."""
    if source.cardinality() == tf.data.INFINITE_CARDINALITY:
        raise ValueError("This `tf.data.Dataset` never ends. Pass it without `repeat()`.")
    shapes = []
    labels = []
    digests = []
    with naming_a_temporary_disk(), tempfile.TemporaryFile() as file:
        for image, label in _each_example(source):
            file.write(image.tobytes())
            shapes.append(image.shape)
            labels.append(label)
            digests.append(_digest(image))
        if not labels:
            raise ValueError("This `tf.data.Dataset` is empty.")
        file.flush()
        store = np.asarray(np.memmap(file, image.dtype, "r"))
    ends = np.cumsum([math.prod(shape) for shape in shapes])
    images = [part.reshape(shape) for part, shape in zip(np.split(store, ends[:-1]), shapes, strict=True)]

    # A run goes on only with the same pictures in the same order, so a shuffled dataset is given one.
    again = zip(digests[:COMPARED], _each_example(source), strict=False)
    is_shuffled = any(digest != _digest(image) for digest, (image, _) in again)
    order = sorted(range(len(images)), key=digests.__getitem__) if is_shuffled else list(range(len(images)))
    return Pictures([images[index] for index in order], _white(images), _plain_labels(np.array(labels))[order])


def _digest(image: np.ndarray) -> bytes:
    return hashlib.sha256(image.tobytes()).digest()


def _each_example(source: tf.data.Dataset) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    for element in without_autotuning(source).as_numpy_iterator():
        is_named = isinstance(element, dict) and {"image", "label"} <= element.keys()
        pair = (element["image"], element["label"]) if is_named else element
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise ValueError(f"A `tf.data.Dataset` must give (image, label). Received: {source.element_spec}")
        images, labels = map(np.asarray, pair)
        is_grey_batch = images.ndim == 3 and images.shape[-1] > MOST_CHANNELS and labels.shape[:1] == images.shape[:1]
        examples: Iterable[Batch] = [(images, labels)]
        if images.ndim == 4 or is_grey_batch:
            examples = zip(images, labels, strict=True)
        yield from ((_with_channels(image), label) for image, label in examples)


def _read(pictures: Pictures, frame: Frame) -> Iterator[Batch]:
    for start in range(0, len(pictures.labels), BATCH):
        images = pictures.images[start : start + BATCH]
        plain = (image if image.dtype == np.uint8 else to_8_bit(image, pictures.white) for image in images)
        yield np.stack([fit_array(image, frame) for image in plain]), pictures.labels[start : start + BATCH]
