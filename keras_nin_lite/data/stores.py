"""Where a split's pixels are kept: decoded in a temporary file, or still in the pictures' own files."""

import math
import os
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from keras_nin_lite.files import naming_a_temporary_disk
from keras_nin_lite.pictures.decoding import Encoded, File, UnreadablePicture
from keras_nin_lite.pictures.frame import Frame
from keras_nin_lite.pictures.sources import read_pictures


class Store(Protocol):
    """Reads like an array of uint8 images, by an array of rows."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


class DecodedStore:
    """A nameless temporary file. It is read and not mapped, so that it never counts as the process's memory."""

    def __init__(self) -> None:
        self.shape: tuple[int, ...] = (0,)
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.raw.close)

    def append(self, images: np.ndarray) -> None:
        with naming_a_temporary_disk():
            self._file.write(images.tobytes())
            self._file.flush()
        self.shape = (self.shape[0] + len(images), *images.shape[1:])

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        images = np.empty((len(rows), *self.shape[1:]), "uint8")
        size = math.prod(self.shape[1:])
        with self._lock:
            for image, row in zip(images, rows.tolist(), strict=True):
                self._file.seek(row * size)
                self._file.readinto(image.data)
        return images


@dataclass(frozen=True)
class Catalogue:
    """Pictures that have not been decoded: each one's label and size in bytes, and the way to its file."""

    labels: np.ndarray
    sizes: np.ndarray
    file: Callable[[int], File]

    def joined(self, other: "Catalogue") -> "Catalogue":
        count = len(self.labels)
        labels = np.append(self.labels, other.labels)
        sizes = np.append(self.sizes, other.sizes)
        return Catalogue(labels, sizes, lambda row: self.file(row) if row < count else other.file(row - count))


class StreamedStore:
    """Decodes a picture whenever it is asked for.

    Taking a damaged one out would make the data another, and lose the run. So it is named, and the next of its class
    stands in. `sides` keeps a held-out picture from standing in for one that is trained on, and the other way round.
    """

    def __init__(self, catalogue: Catalogue, frame: Frame, sides: np.ndarray) -> None:
        self.catalogue = catalogue
        self.frame = frame
        self.sides = sides
        self.shape: tuple[int, ...] = (len(catalogue.labels), *frame.shape)
        self._named: set[int] = set()

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        images = np.empty((len(rows), *self.frame.shape), "uint8")
        pictures = read_pictures(map(self.catalogue.file, rows.tolist()), self.frame)
        for image, row, (_, picture) in zip(images, rows.tolist(), pictures, strict=True):
            image[:] = self._stand_in(row, picture) if isinstance(picture, UnreadablePicture) else picture
        return images

    def _stand_in(self, row: int, error: UnreadablePicture) -> np.ndarray:
        if not isinstance(file := self.catalogue.file(row), Encoded) and not os.access(file, os.R_OK):
            raise error  # The disk has failed, not the picture.
        labels = self.catalogue.labels
        peers = np.flatnonzero((labels == labels[row]) & (self.sides == self.sides[row]))
        for other in np.roll(peers, -1 - np.searchsorted(peers, row)).tolist():
            [(_, picture)] = read_pictures([self.catalogue.file(other)], self.frame)
            if not isinstance(picture, UnreadablePicture):
                if row not in self._named:
                    self._named.add(row)
                    print(f"{error}. Another of its class stands in.", file=sys.stderr)
                return picture
        raise error
