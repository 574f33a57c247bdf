"""From a checkpoint's name or a path to a `Predictor` on a light engine."""

import functools
import importlib.util
from collections.abc import Sequence
from pathlib import Path

from keras_nin_lite import templates
from keras_nin_lite.cache import cache_key, read_cached
from keras_nin_lite.checkpoints import find_checkpoint
from keras_nin_lite.exported import SUFFIXES, open_exported, open_litert
from keras_nin_lite.files import PathLike
from keras_nin_lite.locations import classes_of_run, model_file
from keras_nin_lite.pictures.sources import Images
from keras_nin_lite.predictor import Answer, Predictor


class NeedsKeras(ValueError):
    """The model cannot be opened without Keras."""


@functools.cache
def has_litert() -> bool:
    """It has no wheels for some systems."""
    return importlib.util.find_spec("ai_edge_litert") is not None


def open_predictor(model: PathLike) -> Predictor:
    """Open a model once, for many predictions.

    Args:
        model: `family:checkpoint`, or a `.tflite` or `.onnx` file that `export` wrote. A `.keras` file or a run folder
            works once `keras_nin` has predicted with it on this computer.

    Returns:
        Its predictor.

    Example:
        >>> keras_nin_lite.open_predictor("nin:mnist").card.frame.size
        (28, 28)
    """
    if checkpoint := find_checkpoint(model):
        if not has_litert():
            raise NeedsKeras(f"{checkpoint.id} needs ai-edge-litert, or else `keras_nin.predict`.")
        return _open_checkpoint(checkpoint.tagged_id)
    path = model_file(model)
    if path.suffix.lower() in SUFFIXES:
        return open_exported(path)
    converted = read_cached(cache_key(path)) if has_litert() else None
    if not converted:
        raise NeedsKeras(f"{path} needs TensorFlow. Use `keras_nin.predict`, or export it as a .tflite file first.")
    return with_classes_of_run(open_litert(converted, path.stem), path)


@functools.lru_cache(4)
def _open_checkpoint(tagged_id: str) -> Predictor:
    """A tag's weights never change, so its predictor can be kept."""
    checkpoint = find_checkpoint(tagged_id)
    assert checkpoint
    arrays = {**checkpoint.arrays(), **checkpoint.familiarity().arrays}
    return open_litert(templates.fill_template(checkpoint.path(templates.SUFFIX), arrays), tagged_id)


def with_classes_of_run(predictor: Predictor, path: Path) -> Predictor:
    return predictor if predictor.card.class_names else predictor.named(classes_of_run(path))


def predict(model: PathLike, images: Images, top: int = 5, class_names: Sequence[str] | None = None) -> list[Answer]:
    """Classify pictures without TensorFlow.

    Args:
        model: as for `open_predictor`.
        images: a file (its path, its bytes, or open), a folder, an array of 0-255 pixels, a Pillow image, or a list.
        top: how many labels to give for each picture.
        class_names: for a model that carries none.

    Returns:
        For each picture, a list of (label, probability), likeliest first. An unreadable file gets an empty list and a
        warning, so that the other answers are kept. If no file can be read, the error is raised.

    Example:
        >>> [[(label, probability)]] = keras_nin_lite.predict("nin:cifar10", [keras_nin_lite.SAMPLE_IMAGE], top=1)
        >>> label
        'cat'
    """
    return open_predictor(model).named(class_names).predict(images, top)
