"""The machines that train one network together, as `TF_CONFIG` lists them. A single machine is a team of one."""

import functools
import io
import json
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tensorflow as tf

from keras_nin.training.hardware import make_strategy

ROLES = ("chief", "worker")


@dataclass(frozen=True)
class Place:
    """This machine's `index` among `count`. The first is the chief."""

    index: int = 0
    count: int = 1

    @classmethod
    def from_environment(cls) -> "Place":
        try:
            config = json.loads(os.environ.get("TF_CONFIG") or "{}")
            cluster = config.get("cluster", {})
            tasks = [(role, index) for role in ROLES for index in range(len(cluster.get(role, ())))]
            if len(tasks) < 2:
                return cls()
            return cls(tasks.index((config["task"]["type"], int(config["task"]["index"]))), len(tasks))
        except (ValueError, KeyError, TypeError, AttributeError):
            raise ValueError(
                'TF_CONFIG must be JSON that lists the workers and says which this is, such as {"cluster": {"worker": '
                '["one:2222", "two:2222"]}, "task": {"type": "worker", "index": 0}}.'
            ) from None


ALONE = Place()


@dataclass(frozen=True)
class Team:
    """Every member must call its methods in the same order."""

    strategy: tf.distribute.Strategy
    place: Place = ALONE

    @property
    def is_chief(self) -> bool:
        return self.place.index == 0

    def exchange(self, message: bytes) -> list[bytes]:
        """Each member's message, the chief's first."""
        if self.place.count == 1:
            return [message]
        # GPUs pass 64-bit words to each other, but not bytes.
        words = np.frombuffer(message + bytes(-len(message) % 8), "int64")
        lengths = self._gathered(np.array([len(message)], "int64"))
        content = self._gathered(np.append(words, 0)).tobytes()
        starts = np.cumsum([0, *(8 + length + -length % 8 for length in lengths)])
        return [content[start : start + length] for start, length in zip(starts, lengths, strict=False)]

    def _gathered(self, words: np.ndarray) -> np.ndarray:
        local_replicas = self.strategy.num_replicas_in_sync // self.place.count

        def on_first_device(context: tf.distribute.experimental.ValueContext) -> tf.Tensor:
            return tf.constant(words[:0] if context.replica_id_in_sync_group % local_replicas else words)

        values = self.strategy.experimental_distribute_values_from_function(on_first_device)
        return np.asarray(self.strategy.gather(values, 0))

    def any(self, flag: bool) -> bool:
        return any(self.exchange(b"1" if flag else b""))

    def copy_from_chief(self, folder: Path, names: Sequence[str]) -> None:
        """Those of the files that the chief's folder has appear in each other member's."""
        if self.place.count == 1:
            return
        parcel = io.BytesIO()
        with zipfile.ZipFile(parcel, "w") as archive:
            for name in names:
                if self.is_chief and (folder / name).exists():
                    archive.writestr(name, (folder / name).read_bytes())
        received = self.exchange(parcel.getvalue())[0]
        if not self.is_chief:
            with zipfile.ZipFile(io.BytesIO(received)) as archive:
                archive.extractall(folder, [name for name in names if name in archive.namelist()])


@contextmanager
def joined_team(replicas: int | None) -> Iterator[Team]:
    place = Place.from_environment()
    if place.count == 1:
        yield Team(make_strategy(replicas))
        return
    if replicas is not None:
        raise ValueError("With TF_CONFIG, every machine uses all its visible GPUs. Leave `replicas` out.")
    try:
        yield Team(_multi_worker_strategy(), place)
    except (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError) as error:
        raise ConnectionError(
            "Another worker has stopped, or cannot be reached. Run the same commands again, and they go on from the "
            "last whole epoch."
        ) from error


@functools.cache
def _multi_worker_strategy() -> tf.distribute.Strategy:
    """A process can have only one. It waits here for the others."""
    try:
        return tf.distribute.MultiWorkerMirroredStrategy()
    except RuntimeError:
        raise ValueError(
            "With TF_CONFIG, call `train` before TensorFlow's first operation, so before building any model. Pass a "
            "family's name or a .keras file."
        ) from None
