"""Accuracy on labelled data."""

from collections.abc import Sequence
from typing import Literal, TypeAlias, get_args

import numpy as np

from keras_nin_lite.card import ModelCard
from keras_nin_lite.checks import check_choice
from keras_nin_lite.data.copies import originals_of, thumbnails
from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.files import Json, PathLike
from keras_nin_lite.metrics import report
from keras_nin_lite.pictures.decoding import UnreadablePicture
from keras_nin_lite.pictures.frame import Frame, ten_crop_corners
from keras_nin_lite.pictures.sources import read_pictures
from keras_nin_lite.predictor import Predictor

Views: TypeAlias = Literal["one", "mirror", "ten_crop"]


def own_dataset(card: ModelCard) -> str:
    if not card.dataset:
        raise ValueError("Say what to evaluate on: --data (`data=`) is a folder, an archive, a table or a TFDS name.")
    return card.dataset


def evaluate(predictors: Sequence[Predictor], dataset: Dataset, split: str | None = None, views: Views = "one") -> Json:
    """Score the mean probabilities of some models. `keras_nin.evaluate` describes the arguments and the result."""
    check_choice("views", views, get_args(Views))
    split = "validation" if split == "val" else split
    split = split or next(name for name in ("test", "validation", "train", *dataset.readers) if name in dataset.readers)
    dataset = dataset.named_for(predictors[0].card.class_names)
    all_names = [class_order(predictor.card, dataset) for predictor in predictors]
    names = all_names[0]
    if any(sorted(other) != sorted(names) for other in all_names):
        raise ValueError(f"An ensemble's models must have the same classes. Received: {all_names}")

    relabelled = dataset.in_order(names)
    tables = []
    for predictor, own in zip(predictors, all_names, strict=True):
        table, labels = _probabilities(predictor, relabelled, split, views)
        tables.append(table if own == names else table[:, [own.index(name) for name in names]])
    mean = np.mean(tables, axis=0)
    copies = _copies_from_training(dataset, split, mean.argmax(1) == labels)
    return {**report(mean, labels, names), "split": split, "views": views, **copies}


def class_order(card: ModelCard, dataset: Dataset) -> list[str]:
    """The class of each of a model's outputs, which must include the data's."""
    if not card.class_names and card.classes == len(dataset.class_names):
        return dataset.keras_order
    names = card.labels
    if not card.class_names and dataset.files is not None:
        names = sorted(names)  # Some of the numbered folders that Keras sorted as text.
    if unknown := [name for name in dataset.class_names if name not in names]:
        raise ValueError(f"{dataset.name} has the classes {unknown}, which {card.name} does not. It has {names}.")
    return names


def _probabilities(predictor: Predictor, dataset: Dataset, split: str, views: Views) -> tuple[np.ndarray, np.ndarray]:
    frame = predictor.card.sized_frame(dataset.image_size)
    source = frame.widened(frame.crop or 7 / 8) if views == "ten_crop" else frame
    tables = []
    labels = []
    for images, batch_labels in dataset.batches(split, source):
        tables.append(np.mean([predictor.probabilities(view) for view in _views(images, frame, views)], axis=0))
        labels.append(batch_labels)
    return np.concatenate(tables), np.concatenate(labels)


def _views(images: np.ndarray, frame: Frame, views: Views) -> list[np.ndarray]:
    crops = [images]
    if views == "ten_crop":
        height, width, _ = frame.shape
        corners = ten_crop_corners(images.shape[1] - height, images.shape[2] - width)
        crops = [images[:, top : top + height, left : left + width] for top, left in corners]
    return crops if views == "one" else crops + [crop[:, :, ::-1] for crop in crops]


def _copies_from_training(dataset: Dataset, split: str, right: np.ndarray) -> Json:
    """A model has memorised what it trained on, so copies of that in another split flatter its accuracy."""
    if split == "train" or not dataset.files or "train" not in dataset.files:
        return {}
    files, rows = _readable_thumbnails(dataset.files[split])
    training_files, training_rows = _readable_thumbnails(dataset.files["train"])
    originals = originals_of(rows, training_rows)
    new = originals < 0
    return {
        "copies": [{"file": files[i], "copy_of": training_files[originals[i]]} for i in np.flatnonzero(~new)],
        "accuracy_without_copies": float(right[new].mean()) if new.any() else None,
    }


def _readable_thumbnails(files: Sequence[PathLike]) -> tuple[list[str], np.ndarray]:
    """A damaged training picture is no reason to withhold a score."""
    readable = []
    rows = []
    for file, picture in read_pictures(files, Frame((32, 32))):
        if not isinstance(picture, UnreadablePicture):
            readable.append(str(file))
            rows.append(thumbnails([picture[None]]))
    return readable, np.concatenate(rows or [thumbnails([np.zeros((1, 32, 32, 3))])[:0]])
