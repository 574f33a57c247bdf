"""The one dataset type."""

import dataclasses
import hashlib
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from keras_nin_lite.checks import check_count
from keras_nin_lite.pictures.frame import Frame

Batch: TypeAlias = tuple[np.ndarray, np.ndarray]  # Images and their labels.
Reader: TypeAlias = Callable[[Frame], Iterator[Batch]]


@dataclass(frozen=True)
class Split:
    """Labelled uint8 images of one size. Subsets share their `store`, and `rows` says which part is theirs."""

    store: np.ndarray
    rows: np.ndarray
    labels: np.ndarray

    @classmethod
    def collect(cls, batches: Iterable[Batch]) -> "Split":
        """Decode once into a nameless temporary file, so that data larger than memory can still be shuffled."""
        labels = []
        with tempfile.TemporaryFile() as file:
            for images, batch_labels in batches:
                file.write(images.tobytes())
                labels.append(batch_labels)
            file.flush()
            joined = np.concatenate(labels).astype("int32")
            store = np.memmap(file, "uint8", "r", shape=(len(joined), *images.shape[1:]))
        return cls(store, np.arange(len(joined)), joined)

    def __len__(self) -> int:
        return len(self.rows)

    def images(self, which: slice | np.ndarray = slice(None)) -> np.ndarray:
        return np.asarray(self.store[self.rows[which]])

    def batches(self, size: int = 200) -> Iterator[Batch]:
        for start in range(0, len(self), size):
            yield self.images(slice(start, start + size)), self.labels[start : start + size]

    def subset(self, which: slice | np.ndarray) -> "Split":
        return Split(self.store, self.rows[which], self.labels[which])

    def sample(self, count: int, seed: int = 0) -> "Split":
        return self.subset(np.random.default_rng(seed).permutation(len(self))[:count])

    def joined(self, other: "Split") -> "Split":
        if self.store is other.store:
            return Split(self.store, np.append(self.rows, other.rows), np.append(self.labels, other.labels))
        return Split.collect(batch for split in (self, other) for batch in split.batches())

    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.labels.tobytes())
        for images, _ in self.batches():
            digest.update(images.data)
        return f"{len(self)} images, {digest.hexdigest()[:12]}"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Class names, and splits that are decoded when they are first asked for.

    Args:
        name: the folder or the TFDS name.
        class_names: in the order of the labels.
        readers: for each split, such as `"train"`, `"validation"` and `"test"`, what yields its batches in a frame.
        image_size: `None` where the pictures' sizes differ or are not known.
        channels: the most that a picture has.
        files: each split's files in its reader's order, if the data is a folder.
    """

    name: str
    class_names: list[str]
    readers: Mapping[str, Reader]
    image_size: tuple[int, int] | None = None
    channels: int = 3
    files: Mapping[str, list[str]] | None = None
    _decoded: dict[tuple[str, Frame], Split] = field(default_factory=dict, repr=False, init=False)

    def batches(self, split: str, frame: Frame) -> Iterator[Batch]:
        if split not in self.readers:
            raise ValueError(f"{self.name} has no {split!r} split with labels. It has {list(self.readers)}.")
        decoded = self._decoded.get((split, frame))
        return decoded.batches() if decoded else self.readers[split](frame)

    def split(self, name: str, frame: Frame) -> Split:
        if (name, frame) not in self._decoded:
            self._decoded[name, frame] = Split.collect(self.batches(name, frame))
        return self._decoded[name, frame]

    def sample(self, count: int) -> "Dataset":
        """The same data with only `count` images of its `"train"` split, always the same ones, for quick trials."""
        check_count("count", count)
        readers = {**self.readers, "train": lambda frame: self.split("train", frame).sample(count).batches()}
        files = self.files and {split: names for split, names in self.files.items() if split != "train"}
        return dataclasses.replace(self, readers=readers, files=files)

    def in_order(self, class_names: list[str]) -> "Dataset":
        """The same data, labelled by position in `class_names`, which must include its own."""
        if class_names == self.class_names:
            return self
        positions = {name: position for position, name in enumerate(class_names)}
        relabel = np.array([positions[name] for name in self.class_names])

        def reader(split: str) -> Reader:
            return lambda frame: ((images, relabel[labels]) for images, labels in self.batches(split, frame))

        return dataclasses.replace(self, class_names=class_names, readers={x: reader(x) for x in self.readers})

    @property
    def keras_order(self) -> list[str]:
        """The classes as a model without names has learnt them: Keras sorts folders as text, so 10 comes before 2."""
        return self.class_names if self.files is None else sorted(self.class_names)

    @property
    def is_writing(self) -> bool:
        """Whether the classes are digits or letters."""
        return all(len(name) == 1 for name in self.class_names)

    def check_trainable(self) -> None:
        if len(self.class_names) < 2:
            raise ValueError(f"{self.name} has only the class {self.class_names[0]!r}. Training needs at least two.")
