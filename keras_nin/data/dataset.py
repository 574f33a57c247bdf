"""The one dataset type."""

import hashlib
import math
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from keras_nin.common import check_count
from keras_nin.data.images import Frame

MOST_HELD_OUT = 2000


@dataclass(frozen=True)
class Split:
    """Labelled uint8 images of one size. Subsets share their `store`, and `rows` says which part is theirs."""

    store: np.ndarray
    rows: np.ndarray
    labels: np.ndarray

    @classmethod
    def collect(cls, batches: Iterable[tuple[np.ndarray, np.ndarray]]) -> "Split":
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

    def batches(self, size: int = 250) -> Iterator[tuple[np.ndarray, np.ndarray]]:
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

    def hold_out(self, count: Callable[[int], int], seed: int) -> tuple["Split", "Split"]:
        """Split at random into (kept, held). `count` says how many to hold of a class of a given size."""
        rng = np.random.default_rng(seed)
        held = np.zeros(len(self), bool)
        for label in np.unique(self.labels):
            members = rng.permutation(np.flatnonzero(self.labels == label))
            held[members[: min(count(len(members)), len(members) - 1)]] = True
        return self.subset(~held), self.subset(held)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Class names, and splits that are decoded when they are first asked for.

    `readers` has `"train"`, and may have `"validation"`, `"test"` and SVHN's `"extra"`. Each yields batches of
    (images, labels) in a given frame. `image_size` is `None` where the pictures' sizes differ or are not known.
    """

    name: str
    class_names: list[str]
    readers: Mapping[str, Callable[[Frame], Iterator[tuple[np.ndarray, np.ndarray]]]]
    image_size: tuple[int, int] | None = None
    channels: int = 3
    _decoded: dict[tuple[str, Frame], Split] = field(default_factory=dict, repr=False)

    def batches(self, split: str, frame: Frame) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if split not in self.readers:
            raise ValueError(f"{self.name} has no {split!r} split. It has {list(self.readers)}.")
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
        return Dataset(self.name, self.class_names, readers, self.image_size, self.channels)

    @property
    def is_writing(self) -> bool:
        """Whether the classes are digits or letters, which a mirror turns into something else."""
        return all(len(name) == 1 for name in self.class_names)

    def check_trainable(self) -> None:
        if len(self.class_names) < 2:
            raise ValueError(f"{self.name} has only the class {self.class_names[0]!r}. Training needs at least two.")

    def for_training(self, frame: Frame, validation: float | None, seed: int) -> tuple[Split, Split]:
        """The images to train on and those to validate on.

        `validation` is a share below 1 or a count, held out of each class in proportion. `None` takes the dataset's
        own validation split, or else a tenth, at most 2,000. `0` trains on both splits together.
        """
        train = self.split("train", frame)
        if "extra" in self.readers:
            # The Maxout and NIN papers' SVHN protocol.
            train, held = train.hold_out(lambda size: 400, seed)
            extra, more = self.split("extra", frame).hold_out(lambda size: 200, seed)
            train = train.joined(extra)
            held = held.joined(more)
        elif "validation" in self.readers and not validation:
            held = self.split("validation", frame)
        else:
            wanted = min(0.1, MOST_HELD_OUT / len(train)) if validation is None else validation
            share = wanted if wanted < 1 else wanted / len(train)
            if share >= 1:
                raise ValueError(f"validation={validation} leaves none of {self.name}'s {len(train)} training images.")
            return train.hold_out(lambda size: math.ceil(round(size * share, 6)), seed)
        return (train.joined(held), held.subset(slice(0))) if validation == 0 else (train, held)
