"""The shipped checkpoints: a JSON record and an `.npz` of float16 weights for each."""

import hashlib
import io
import json
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import numpy as np

FORMAT = 1


@dataclass(frozen=True)
class Checkpoint:
    """Everything about one set of shipped weights. `docs/models.md` describes the fields."""

    family: str
    name: str
    variant: str
    options: dict[str, Any]
    input_shape: list[int]
    class_names: list[str]
    sha256: str
    digests: list[str]
    parameters: int
    macs: int
    dataset: str
    test_accuracy: float
    calibration_error: float
    temperature: float
    command: str
    recipe: dict[str, Any]
    seed: int
    training_flops: float
    hardware: str
    licence: str = "Apache-2.0"
    format: int = FORMAT

    @property
    def id(self) -> str:
        """What `--model` takes."""
        return f"{self.family}:{self.name}"

    def path(self, suffix: str) -> Path:
        return weights_folder() / f"{self.family}-{self.name}{suffix}"

    def arrays(self) -> dict[str, np.ndarray]:
        """The weights by `layer/position`, once the file has matched its recorded hash."""
        content = self.path(".npz").read_bytes()
        if hashlib.sha256(content).hexdigest() != self.sha256:
            raise ValueError(f"{self.path('.npz')} does not match its recorded SHA-256. Reinstall keras_nin.")
        with np.load(io.BytesIO(content)) as stored:
            return {key: stored[key].astype("float32") for key in stored.files}


def weights_folder() -> Path:
    return Path(str(resources.files("keras_nin_weights")))


def list_weights(family: str | None = None) -> list[Checkpoint]:
    """The records of the shipped checkpoints, of every family or of one.

    Example:
        >>> "nin:cifar10" in [checkpoint.id for checkpoint in keras_nin.list_weights()]
        True
    """
    records = [Checkpoint(**json.loads(path.read_bytes())) for path in sorted(weights_folder().glob("*.json"))]
    return [record for record in records if family is None or record.family == family.lower()]
