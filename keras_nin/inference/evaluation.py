"""Accuracy on labelled data."""

from collections.abc import Sequence
from typing import Any

import keras
import numpy as np

from keras_nin.common import check_choice
from keras_nin.data.dataset import Dataset
from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.inference.metrics import run_batched, score
from keras_nin.models.inspection import class_names_of, sized_frame_of
from keras_nin.models.registry import ModelLike, load_model, own_dataset
from keras_nin.models.scores import resolve_names
from keras_nin.preprocessing import TenCrop

VIEWS = ("one", "mirror", "ten_crop")


def evaluate(
    model: ModelLike | Sequence[ModelLike],
    data: DataLike | None = None,
    split: str | None = None,
    views: str = "one",
    class_names: Sequence[str] | None = None,
) -> dict[str, Any]:
    """Score a model, or the mean probabilities of several.

    Args:
        model: a model, `family:checkpoint`, a `.keras` file, or a list of them.
        data: a TFDS name or a folder of class folders. A checkpoint implies its own dataset.
        split: the default is the first that exists of `"test"`, `"validation"` and `"train"`.
        views: `"one"`, or the mean over `"mirror"` or `"ten_crop"` views.
        class_names: for a model that carries none. Without any, the data's classes are taken in order.

    Returns:
        `accuracy`, `top5_accuracy`, `loss`, `calibration_error`, `images`, `split`, `class_names`,
        `per_class_accuracy`, and `confusion`, whose rows are the true classes.

    Example:
        >>> keras_nin.evaluate("nin:cifar10", "cifar10")["images"]  # doctest: +SKIP
        10000
    """
    check_choice("views", views, VIEWS)
    given = list(model) if isinstance(model, list | tuple) else [model]
    if not given:
        raise ValueError("`model` is an empty list.")
    models = [load_model(item) for item in given]
    if not (data := data or own_dataset(models[0])):
        raise ValueError("Say what to evaluate on: --data (`data=`) is a TFDS name or a folder of class folders.")
    dataset = load_dataset(data)
    split = {"val": "validation"}.get(split or "", split)
    split = split or next(name for name in ("test", "validation", "train") if name in dataset.readers)

    all_names = [_names(member, dataset, class_names) for member in models]
    names = all_names[0]
    if any(sorted(other) != sorted(names) for other in all_names):
        raise ValueError(f"An ensemble's models must have the same classes. Received: {all_names}")
    tables = []
    for member, own in zip(models, all_names, strict=True):
        table, labels = _probabilities(member, dataset, split, views)
        tables.append(table if own == names else table[:, [own.index(name) for name in names]])
    if names != dataset.class_names:
        labels = np.array([names.index(name) for name in dataset.class_names])[labels]
    return {**report(np.mean(tables, axis=0), labels, names), "split": split, "views": views}


def report(probabilities: np.ndarray, labels: np.ndarray, names: list[str]) -> dict[str, Any]:
    confusion = np.zeros((len(names),) * 2, int)
    np.add.at(confusion, (labels, probabilities.argmax(1)), 1)
    per_class = {
        name: float(row[i] / row.sum()) for i, (name, row) in enumerate(zip(names, confusion, strict=True)) if row.any()
    }
    details = {"class_names": names, "per_class_accuracy": per_class, "confusion": confusion.tolist()}
    return {**score(probabilities, labels), "images": len(labels), **details}


def _names(model: keras.Model, dataset: Dataset, class_names: Sequence[str] | None) -> list[str]:
    """The model's classes, which must include the data's. They are matched by name, never by position."""
    names = resolve_names(model, class_names)
    unknown = [name for name in dataset.class_names if name not in names]
    if unknown and class_names is None and not class_names_of(model) and len(names) == len(dataset.class_names):
        return dataset.class_names
    if unknown:
        raise ValueError(f"{dataset.name} has the classes {unknown}, which {model.name} does not. It has {names}.")
    return names


def _probabilities(model: keras.Model, dataset: Dataset, split: str, views: str) -> tuple[np.ndarray, np.ndarray]:
    frame = sized_frame_of(model, dataset.image_size)
    assert frame.size
    if views == "ten_crop":
        crop = TenCrop(*frame.size)
        frame = frame.widened(frame.crop or 7 / 8)
    tables = []
    labels = []
    for images, batch_labels in dataset.batches(split, frame):
        if views == "ten_crop":
            variants = list(np.moveaxis(np.asarray(crop(images)), 1, 0))
        else:
            variants = [images, images[:, :, ::-1]] if views == "mirror" else [images]
        tables.append(np.mean([run_batched(model, variant) for variant in variants], axis=0))
        labels.append(batch_labels)
    return np.concatenate(tables), np.concatenate(labels)
