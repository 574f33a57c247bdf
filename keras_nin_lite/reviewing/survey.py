"""One pass of a model over every picture of a dataset."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from keras_nin_lite.data.copies import copy_groups, thumbnails
from keras_nin_lite.data.dataset import Batch, Dataset, Split
from keras_nin_lite.engines import EARLIER_FEATURES, FEATURES, PROBABILITIES
from keras_nin_lite.evaluation import class_order
from keras_nin_lite.predictor import Predictor


@dataclass(frozen=True)
class Survey:
    """Every array and list but the names has a row for each picture. Copies share a number in `groups`."""

    class_names: list[str]
    split_names: list[str]
    pictures: Split
    files: list[str]
    splits: np.ndarray
    probabilities: np.ndarray
    features: np.ndarray
    earlier_features: np.ndarray
    groups: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return self.pictures.labels


def survey(predictor: Predictor, dataset: Dataset) -> Survey:
    card = predictor.card
    if not card.has_features:
        raise ValueError(f"{card.name} does not give its features. Name a single model, or export it again.")
    dataset = dataset.named_for(card.class_names)
    dataset = dataset.in_order(class_order(card, dataset))
    frame = card.sized_frame(dataset.image_size)
    split_names = list(dataset.readers)
    splits: list[int] = []
    outputs = []
    small = []

    def batches() -> Iterator[Batch]:
        for number, name in enumerate(split_names):
            for images, labels in dataset.batches(name, frame):
                splits.extend([number] * len(labels))
                outputs.append(predictor.outputs(images, [PROBABILITIES, FEATURES, EARLIER_FEATURES]))
                small.append(thumbnails([images]))
                yield images, labels

    pictures = Split.collect(batches())
    sizes = np.bincount(splits)
    files = [dataset.name_of(name, at) for name, size in zip(split_names, sizes, strict=True) for at in range(size)]
    probabilities, last, earlier = map(np.concatenate, zip(*outputs, strict=True))
    groups = copy_groups(np.concatenate(small))
    return Survey(
        dataset.class_names, split_names, pictures, files, np.array(splits), probabilities, last, earlier, groups
    )
