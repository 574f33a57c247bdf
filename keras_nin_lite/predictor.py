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
from keras_nin_lite.engines import CLASS_MAPS, FAMILIAR, PROBABILITIES, Engine
from keras_nin_lite.files import PathLike
from keras_nin_lite.pictures.arrays import fit_array, pictures_in
from keras_nin_lite.pictures.decoding import Encoded, File, UnreadablePicture, upright
from keras_nin_lite.pictures.frame import Frame
from keras_nin_lite.pictures.sources import Images, each_source, read_pictures

Name: TypeAlias = PathLike | None


class Answer(list[tuple[str, float]]):
    """One picture's (label, probability) pairs, likeliest first.

    Args:
        pairs: the pairs. An unreadable file has none.
        file: the picture's path, an open file's name, or `None`.
        error: why the file could not be read.
        familiar: whether it looks like the pictures that the model learnt from. `None` if the model cannot say.

    Example:
        >>> [answer] = keras_nin_lite.predict("nin:cifar10", [keras_nin_lite.SAMPLE_IMAGE])
        >>> answer[0][0], answer.file.name, answer.familiar
        ('cat', 'cat.jpg', True)
    """

    def __init__(
        self,
        pairs: Iterable[tuple[str, float]] = (),
        file: Name = None,
        error: UnreadablePicture | None = None,
        familiar: bool | None = None,
    ) -> None:
        super().__init__(pairs)
        self.file = file
        self.error = error
        self.familiar = familiar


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
        return self._answers(images, top)

    def _answers(self, images: Images, top: int) -> Iterator[Answer]:
        labels = self.card.labels
        for files, batch in self._batches(images):
            if isinstance(batch, UnreadablePicture):
                yield Answer(file=files[0], error=batch)
                continue
            if self.card.has_familiar and batch.shape[1:3] == self.card.frame.size:
                probabilities, flags = self.outputs(batch, [PROBABILITIES, FAMILIAR])
            else:
                probabilities = self.probabilities(batch)
                flags = np.full(len(batch), None)
            for pairs, file, familiar in zip(ranked(probabilities, labels, top), files, flags.tolist(), strict=True):
                yield Answer(pairs, file, familiar=familiar)

    def class_maps(self, images: Images) -> np.ndarray:
        """The evidence for each class at each place, shaped (pictures, height, width, classes)."""
        maps = []
        for _, batch in self._batches(images):
            if isinstance(batch, UnreadablePicture):
                raise batch
            maps.append(self.outputs(batch, [CLASS_MAPS])[0])
        if len({part.shape[1:] for part in maps}) != 1:
            raise ValueError("`class_maps` needs at least one picture, and pictures of one size.")
        return np.concatenate(maps)

    def outputs(self, pixels: np.ndarray, names: Sequence[str]) -> list[np.ndarray]:
        """Some of `card.outputs`, for any number of pictures that are already in the model's frame."""
        if CLASS_MAPS in names and not self.card.has_maps:
            raise ValueError(
                f"{self.card.name} has no class maps. They need global pooling in place of a fully connected head, "
                "and a file must have been exported with them."
            )
        step = self._batch_size(pixels.shape[1:])
        parts = [self.engine.outputs(pixels[at : at + step], names) for at in range(0, len(pixels), step)]
        found = dict(zip(names, map(np.concatenate, zip(*parts, strict=True)), strict=True))
        if CLASS_MAPS in found and self.card.map_size:
            found[CLASS_MAPS] = found[CLASS_MAPS].reshape(len(pixels), *self.card.map_size, -1)
        if FAMILIAR in found:
            found[FAMILIAR] = found[FAMILIAR].ravel() > 0.5
        return list(found.values())

    def probabilities(self, pixels: np.ndarray) -> np.ndarray:
        """As `outputs` gives them."""
        return self.outputs(pixels, [PROBABILITIES])[0]

    def _batch_size(self, shape: Sequence[int]) -> int:
        return max(1, self.engine.batch_pixels // math.prod(shape[:2]))

    def _batches(self, images: Images) -> Iterator[tuple[Sequence[Name], np.ndarray | UnreadablePicture]]:
        """In order, the files and the batch of each run of pictures of one size, or one file and its error."""
        for shape, group in groupby(self._pictures(images), lambda pair: getattr(pair[1], "shape", None)):
            while chunk := list(islice(group, self._batch_size(shape) if shape else 1)):
                files, pictures = zip(*chunk, strict=True)
                yield files, np.stack(pictures) if shape else pictures[0]

    def _pictures(self, images: Images) -> Iterator[tuple[Name, np.ndarray | UnreadablePicture]]:
        frame = self.card.frame
        for are_files, group in groupby(each_source(images), lambda x: isinstance(x, str | os.PathLike | Encoded)):
            if not are_files:
                yield from ((None, pixels) for source in group for pixels in self._in_memory(source))
            elif frame.channels in (1, 3):
                for file, picture in read_pictures(cast(Iterator[File], group), frame):
                    yield file.name if isinstance(file, Encoded) else file, picture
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
