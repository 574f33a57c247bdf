"""Pictures in, answers out, over any engine."""

import math
import os
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from typing import TypeAlias, cast

import numpy as np
from PIL import Image

from keras_nin_lite.card import ModelCard
from keras_nin_lite.checks import check_count
from keras_nin_lite.engines import Engine
from keras_nin_lite.files import PathLike
from keras_nin_lite.pictures.arrays import fit_array, pictures_in
from keras_nin_lite.pictures.decoding import UnreadablePicture, upright
from keras_nin_lite.pictures.frame import Frame
from keras_nin_lite.pictures.sources import Images, each_source, read_pictures

File: TypeAlias = PathLike | None


class Answer(list[tuple[str, float]]):
    """One picture's (label, probability) pairs, likeliest first.

    Args:
        pairs: the pairs. An unreadable file has none.
        file: the picture's path, or `None` for an array.
        error: why the file could not be read.

    Example:
        >>> [answer] = keras_nin_lite.predict("nin:cifar10", [keras_nin_lite.SAMPLE_IMAGE])
        >>> answer[0][0], answer.file.name
        ('cat', 'cat.jpg')
    """

    def __init__(
        self, pairs: Iterable[tuple[str, float]] = (), file: File = None, error: UnreadablePicture | None = None
    ) -> None:
        super().__init__(pairs)
        self.file = file
        self.error = error


@dataclass(frozen=True)
class Predictor:
    """A model that is ready to answer. `open_predictor` makes one, and threads may share it.

    Args:
        card: what the model takes and gives.
        engine: what runs it.

    Example:
        >>> predictor = keras_nin_lite.open_predictor("fastnin:cifar10")
        >>> predictor.predict(keras_nin_lite.SAMPLE_IMAGE, top=1)[0][0][0]
        'cat'
    """

    card: ModelCard
    engine: Engine

    def named(self, class_names: Sequence[str] | None) -> "Predictor":
        """The same model with other class names. `None` keeps its own."""
        return Predictor(self.card.named(class_names), self.engine)

    def predict(self, images: Images, top: int = 5) -> list[Answer]:
        """An answer for each picture. An unreadable file gets an empty one and a warning, unless all are unreadable."""
        answers = list(self.stream(images, top))
        errors = [answer.error for answer in answers if answer.error]
        if errors and len(errors) == len(answers):
            raise errors[0]
        for error in errors:
            warnings.warn(str(error), stacklevel=3)
        return answers

    def stream(self, images: Images, top: int = 5) -> Iterator[Answer]:
        """The answers as they come, with few pictures in memory."""
        check_count("top", top)
        labels = self.card.labels
        for files, batch in self._batches(images):
            if isinstance(batch, UnreadablePicture):
                yield Answer(file=files[0], error=batch)
            else:
                yield from map(Answer, ranked(self.engine.probabilities(batch), labels, top), files)

    def class_maps(self, images: Images) -> np.ndarray:
        """The evidence for each class at each place, shaped (pictures, height, width, classes)."""
        maps = []
        for _, batch in self._batches(images):
            if isinstance(batch, UnreadablePicture):
                raise batch
            maps.append(self.probabilities_and_maps(batch)[1])
        if len({part.shape[1:] for part in maps}) != 1:
            raise ValueError("`class_maps` needs at least one picture, and pictures of one size.")
        return np.concatenate(maps)

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        """For any number of pictures that are already in the model's frame."""
        step = self._batch_size(pixels.shape[1:])
        return np.concatenate([self.engine.probabilities(pixels[at : at + step]) for at in range(0, len(pixels), step)])

    def probabilities_and_maps(self, batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For one batch that is already in the model's frame."""
        if not self.card.has_maps:
            raise ValueError(
                f"{self.card.name} has no class maps. They need global pooling in place of a fully connected head, "
                "and a file must have been exported with them."
            )
        return self.engine.probabilities_and_maps(batch)

    def _batch_size(self, shape: Sequence[int]) -> int:
        return max(1, self.engine.batch_pixels // math.prod(shape[:2]))

    def _batches(self, images: Images) -> Iterator[tuple[Sequence[File], np.ndarray | UnreadablePicture]]:
        """In order, the files and the batch of each run of pictures of one size, or one file and its error."""
        for shape, group in groupby(self._pictures(images), lambda pair: getattr(pair[1], "shape", None)):
            while chunk := list(islice(group, self._batch_size(shape) if shape else 1)):
                files, pictures = zip(*chunk, strict=True)
                yield files, np.stack(pictures) if shape else pictures[0]

    def _pictures(self, images: Images) -> Iterator[tuple[File, np.ndarray | UnreadablePicture]]:
        frame = self.card.frame
        for are_files, group in groupby(each_source(images), lambda source: isinstance(source, str | os.PathLike)):
            if not are_files:
                yield from ((None, pixels) for source in group for pixels in self._in_memory(source))
            elif frame.channels in (1, 3):
                yield from read_pictures(cast(Iterator[PathLike], group), frame)
            else:
                raise ValueError(f"Picture files have 1 or 3 channels, and {self.card.name} takes {frame.channels}.")

    def _in_memory(self, source: object) -> Iterator[np.ndarray]:
        frame = Frame(None, self.card.frame.channels) if self.card.free_size else self.card.frame
        if isinstance(source, Image.Image):
            yield frame.fit(upright(source, frame))
        else:
            yield from (fit_array(pixels, frame) for pixels in pictures_in(np.asarray(source), frame))


def ranked(probabilities: np.ndarray, labels: Sequence[str], top: int) -> Iterator[list[tuple[str, float]]]:
    """Each row's `top` (label, probability) pairs."""
    order = np.argsort(-probabilities, axis=1, kind="stable")[:, :top]
    for row, classes in zip(probabilities, order.tolist(), strict=True):
        yield [(labels[index], float(row[index])) for index in classes]
