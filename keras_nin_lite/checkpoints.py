"""The shipped checkpoints. Each is immutable, and a name such as `nin:cifar10` points at its newest tag."""

import copy
import functools
import hashlib
import io
import json
from dataclasses import dataclass, field
from pathlib import Path

import keras_nin_weights
import numpy as np

from keras_nin_lite.familiarity import Familiarity
from keras_nin_lite.files import Json

FORMAT = 2
FAMILIARITY_SUFFIX = ".familiar.npz"
WEIGHTS_FOLDER = Path(keras_nin_weights.__file__).parent
# Each family, and the checkpoint that its bare name stands for.
DEFAULT_CHECKPOINTS = {
    "nin": "cifar10",
    "fastnin": "cifar10",
    "min": "cifar10",
    "maxoutnet": "mnist",
    "alexnet": "imagenet",
    "convnet": "cifar10",
}


@dataclass(frozen=True)
class Checkpoint:
    """Everything about one set of shipped weights. `docs/models.md` describes the fields.

    Example:
        >>> [record] = keras_nin_lite.list_weights("maxoutnet")
        >>> record.id, record.tagged_id
        ('maxoutnet:mnist', 'maxoutnet:mnist.v1')
    """

    family: str
    name: str
    tag: str
    variant: str
    options: Json
    input_shape: list[int]
    class_names: list[str]
    sha256: str
    digests: list[str]
    parameters: int
    macs: int
    dataset: str | None
    test_accuracy: float
    calibration_error: float
    temperature: float
    command: str
    recipe: Json
    seed: int
    training_flops: float
    hardware: str
    learnt_from: list[str] = field(default_factory=list)
    licence: str = "Apache-2.0"
    format: int = FORMAT

    @property
    def id(self) -> str:
        """The name that points at the newest tag."""
        return f"{self.family}:{self.name}"

    @property
    def tagged_id(self) -> str:
        """The name of these very weights, in every release."""
        return f"{self.id}.{self.tag}"

    @property
    def version(self) -> int:
        return int(self.tag.removeprefix("v"))

    def path(self, suffix: str) -> Path:
        return WEIGHTS_FOLDER / f"{self.family}-{self.name}.{self.tag}{suffix}"

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights by `layer/position`, once the file has matched its recorded hash."""
        content = self.path(".npz").read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise ValueError(f"{self.path('.npz')} does not match its recorded SHA-256. Reinstall keras_nin.")
        with np.load(io.BytesIO(content)) as stored:
            return {key: stored[key].astype("float32") for key in stored.files}

    def familiarity(self) -> Familiarity:
        return Familiarity.load(self.path(FAMILIARITY_SUFFIX))


@functools.cache
def _records() -> tuple[Checkpoint, ...]:
    """Every tag, the oldest of each name first."""
    records = [Checkpoint(**json.loads(path.read_bytes())) for path in WEIGHTS_FOLDER.glob("*.json")]
    return tuple(sorted(records, key=lambda record: (record.family, record.name, record.version)))


def list_weights(family: str | None = None, all_tags: bool = False) -> list[Checkpoint]:
    """The records of the shipped checkpoints.

    Args:
        family: list only this family's.
        all_tags: also list the earlier tags of each name.

    Returns:
        The records, sorted by name.

    Example:
        >>> "nin:cifar10" in [checkpoint.id for checkpoint in keras_nin.list_weights()]
        True
    """
    records = [record for record in _records() if family is None or record.family == family.lower()]
    newest = {record.id: record for record in records}
    return copy.deepcopy(records if all_tags else list(newest.values()))


def split_name(model: object) -> tuple[str, str | None] | None:
    """The family and the part after the colon, if `model` is a name such as `nin` or `nin:cifar10`."""
    if not isinstance(model, str):
        return None
    family, _, rest = model.lower().partition(":")
    family = family.replace("_", "").replace("-", "")
    return (family, rest or None) if family in DEFAULT_CHECKPOINTS else None


def find_checkpoint(model: object) -> Checkpoint | None:
    """The checkpoint that `nin`, `nin:cifar10` or `nin:cifar10.v1` names."""
    if not (parts := split_name(model)):
        return None
    family, name = parts
    wanted = f"{family}:{name or DEFAULT_CHECKPOINTS[family]}"
    return next((record for record in reversed(_records()) if wanted in (record.id, record.tagged_id)), None)


def dataset_with_classes(family: str | None, class_names: list[str] | None) -> str | None:
    """The dataset of the checkpoint that a model has its family and class names from."""
    return next((x.dataset for x in _records() if x.family == family and x.class_names == class_names), None)
