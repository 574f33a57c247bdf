"""What a run fixes when it begins, so that it goes on in the same way under a later release."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from keras_nin_lite.checkpoints import find_checkpoint, list_weights
from keras_nin_lite.files import read_json

FORMAT = 3

Model = TypeVar("Model")


@dataclass(frozen=True)
class Pins:
    """The folder's `format`, and the tagged ids of the `checkpoints` that the run uses."""

    format: int = FORMAT
    checkpoints: tuple[str, ...] = ()

    @classmethod
    def read(cls, marker: Path) -> "Pins":
        """Those in a folder's marker file, or a new run's."""
        if not marker.exists():
            return cls()
        stored = read_json(marker)
        if stored["format"] > FORMAT:
            raise ValueError(f"{marker.parent} was written by a newer keras_nin. Upgrade to go on with it.")
        return cls.of(stored["format"], stored.get("checkpoints", ()))

    @classmethod
    def of(cls, format: int, checkpoints: Sequence[str]) -> "Pins":
        if format == 1:  # It is from before tags, when each name had what is now its first.
            return cls(1, tuple(record.tagged_id for record in list_weights(all_tags=True) if record.version == 1))
        return cls(format, tuple(checkpoints))

    @property
    def inspects_data(self) -> bool:
        """Format 1 ignored colour profiles, ink, copies and symmetry. Its runs must go on with the batches they had."""
        return self.format > 1

    @property
    def may_stream(self) -> bool:
        """Earlier formats know their data by its pixels, so they must decode it all."""
        return self.format > 2

    def resolve(self, model: Model) -> Model | str:
        """A checkpoint's name becomes the tag that it had when the run began. Anything else is returned as it is."""
        record = find_checkpoint(model)
        if not record or str(model).lower().endswith(f".{record.tag}"):
            return record.tagged_id if record else model
        return next((pinned for pinned in self.checkpoints if pinned.startswith(f"{record.id}.")), record.tagged_id)
