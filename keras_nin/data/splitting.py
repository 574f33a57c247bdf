"""Divides a dataset into what is trained on and what is validated on, with no picture's copies on both sides."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from keras_nin_lite.data.copies import copy_groups, originals_of, thumbnails, without_same_files
from keras_nin_lite.data.dataset import Dataset, Split
from keras_nin_lite.data.stores import Catalogue, StreamedStore
from keras_nin_lite.pictures.frame import Frame

MOST_HELD_OUT = 2000
MOST_DECODED_BYTES = 4_000_000_000
# The Maxout and NIN papers' SVHN protocol: how many of each class are held out of each split.
SVHN_HELD_OUT = {"train": 400, "extra": 200}


@dataclass(frozen=True)
class TrainingData:
    """`train` and `validation` are in the model's frame. `source` is `train` at the size that crops are cut from."""

    dataset: Dataset
    train: Split
    source: Split
    validation: Split


def is_large(dataset: Dataset, frame: Frame) -> bool:
    """Whether it should be streamed. The answer is the same on every computer, so that a run can move."""
    count = sum(count for name, (count, _) in dataset.catalogues.items() if name != "test")
    return count * math.prod(frame.shape) > MOST_DECODED_BYTES


def split_for_training(
    dataset: Dataset,
    frame: Frame,
    validation: float | None = None,
    seed: int = 0,
    find_copies: bool = True,
    stream: bool = False,
) -> TrainingData:
    """`validation` is a share below 1 or a count, held out of each class in proportion.

    `None` takes the dataset's own validation split, or else a tenth, at most 2,000. `0` trains on both together.
    """
    has_own = "validation" in dataset.readers and not validation
    names = list(SVHN_HELD_OUT) if "extra" in dataset.readers else ["train", "validation"] if has_own else ["train"]
    if stream:
        return _streamed(dataset, frame, names, validation, seed)
    parts = {name: dataset.split(name, frame) for name in names}
    is_drawn = find_copies and len(parts) == 1 and validation != 0
    groups = copy_groups(split_thumbnails(parts["train"])) if is_drawn else None
    held = _held_out({name: part.labels for name, part in parts.items()}, groups, validation, seed, dataset.name)

    kept = {name: ~mask for name, mask in held.items()}
    train = _gather(dataset, frame, kept)
    source = _gather(dataset, frame.widened(frame.crop), kept) if frame.crop else train
    held_out = _gather(dataset, frame, held)
    if find_copies and len(parts) > 1 and held_out:  # Splits that came with the data may share pictures.
        held_out = held_out.subset(originals_of(split_thumbnails(held_out), split_thumbnails(train)) < 0)
    return TrainingData(dataset, train, source, held_out)


def _held_out(
    labels: dict[str, np.ndarray], groups: np.ndarray | None, validation: float | None, seed: int, name: str
) -> dict[str, np.ndarray]:
    """A mask for each of the splits that training draws on."""
    if validation == 0:
        return {split: np.zeros(len(own), bool) for split, own in labels.items()}
    if "extra" in labels:
        return {split: _svhn_hold_out(own, SVHN_HELD_OUT[split], seed) for split, own in labels.items()}
    if "validation" in labels:
        return {split: np.full(len(own), split == "validation") for split, own in labels.items()}
    whole = labels["train"]
    share = _share(validation, len(whole), name)
    groups = np.arange(len(whole)) if groups is None else groups
    return {"train": hold_out(whole, groups, lambda size: math.ceil(round(size * share, 6)), seed)}


def _streamed(dataset: Dataset, frame: Frame, names: list[str], validation: float | None, seed: int) -> TrainingData:
    """Nothing is decoded, so the only copies that are found are files with the very same bytes."""
    parts = {name: dataset.catalogues[name][1]() for name in names}
    masks = _held_out({name: part.labels for name, part in parts.items()}, None, validation, seed, dataset.name)
    catalogue = functools.reduce(Catalogue.joined, parts.values())
    held = np.concatenate(list(masks.values()))

    def chosen(rows: np.ndarray, frame: Frame) -> Split:
        return Split(StreamedStore(catalogue, frame, held), rows, catalogue.labels[rows].astype("int32"))

    train = chosen(np.flatnonzero(~held), frame)
    source = chosen(train.rows, frame.widened(frame.crop)) if frame.crop else train
    return TrainingData(
        dataset, train, source, chosen(without_same_files(catalogue, np.flatnonzero(held), train.rows), frame)
    )


def _share(validation: float | None, images: int, name: str) -> float:
    wanted = min(0.1, MOST_HELD_OUT / images) if validation is None else validation
    share = wanted if wanted < 1 else wanted / images
    if share >= 1:
        raise ValueError(f"validation={validation} leaves none of {name}'s {images} training images.")
    return share


def _svhn_hold_out(labels: np.ndarray, count: int, seed: int) -> np.ndarray:
    return hold_out(labels, np.arange(len(labels)), lambda size: count, seed)


def split_thumbnails(split: Split) -> np.ndarray:
    return thumbnails(images for images, _ in split.batches())


def _gather(dataset: Dataset, frame: Frame, masks: dict[str, np.ndarray]) -> Split:
    first, *others = [dataset.split(name, frame).subset(mask) for name, mask in masks.items()]
    for other in filter(None, others):
        first = first.joined(other) if first else other
    return first


def hold_out(labels: np.ndarray, groups: np.ndarray, count: Callable[[int], int], seed: int) -> np.ndarray:
    """A mask of whole groups, drawn at random. `count` says how many pictures to hold of a class of a given size."""
    rng = np.random.default_rng(seed)
    sizes = np.bincount(labels)
    wanted = np.array([min(count(size), size - 1) for size in sizes])
    # A large group may overshoot, but must leave its classes enough to train on.
    most = np.maximum(wanted, sizes // 2)
    by_group = np.argsort(groups, kind="stable")
    starts = np.searchsorted(groups[by_group], np.arange(groups.max() + 2))
    held = np.zeros(len(labels), bool)
    taken = np.zeros_like(sizes)
    tried = set()
    for label in np.unique(labels):
        for group in groups[rng.permutation(np.flatnonzero(labels == label))]:
            if taken[label] >= wanted[label]:
                break
            if group not in tried:
                tried.add(group)
                members = by_group[starts[group] : starts[group + 1]]
                with_group = taken + np.bincount(labels[members], minlength=len(sizes))
                if (with_group <= most).all():
                    held[members] = True
                    taken = with_group
    return held
