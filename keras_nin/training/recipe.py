"""How to train: one frozen dataclass."""

import dataclasses
import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias, get_args

from keras_nin_lite.checks import check_choice, check_count, check_rate
from keras_nin_lite.files import Json, PathLike

Precision: TypeAlias = Literal["auto", "float32", "mixed_bfloat16", "mixed_float16"]
Schedule: TypeAlias = Literal["linear", "cosine", "constant", "plateau"]


@dataclass(frozen=True)
class Recipe:
    """The defaults are the fast recipe. A field that is `None` is worked out from the data.

    Args:
        epochs, batch_size, seed, validation, precision: the run's length, and what it runs on.
        options, image_size, rich, frozen: the network.
        optimizer, learning_rate, momentum, weight_decay, head_rate, schedule, patience, plateau_drops, average: the
            optimisation.
        label_smoothing, balance, teacher, temperature: the loss.
        mirror, shift, zoom, rotation, cutout, mixup, lighting, color_jitter, small_share, plain_share: the
            augmentation. `docs/training.md` describes every field.

    Example:
        >>> keras_nin.Recipe(epochs=30).replace(cutout=8).epochs
        30
    """

    epochs: int | None = None
    batch_size: int | None = None
    seed: int = 0
    validation: float | None = None
    precision: Precision = "auto"

    # The network
    options: Json = field(default_factory=dict)
    image_size: int | None = None
    rich: bool = True
    frozen: int = 0

    # Optimisation
    optimizer: str | Json = "muon"
    learning_rate: float | None = None
    momentum: float | None = None
    weight_decay: float | None = None
    head_rate: float = 1.0
    schedule: Schedule | Json = "linear"
    patience: int = 10
    plateau_drops: int = 2
    average: float = 0.0

    # The loss
    label_smoothing: float = 0.1
    balance: bool = False
    teacher: str | None = None
    temperature: float | None = None

    # Augmentation
    mirror: bool | None = None
    shift: int = 2
    zoom: float = 0.0
    rotation: float = 0.0
    cutout: int = 0
    mixup: float = 0.0
    lighting: float = 0.0
    color_jitter: float = 0.0
    small_share: float = 0.5
    plain_share: float = 0.2

    def __post_init__(self) -> None:
        least = {"epochs": 1, "batch_size": 1, "image_size": 8, "patience": 1}
        for name, count in {
            **least,
            **dict.fromkeys(("seed", "frozen", "shift", "cutout", "plateau_drops"), 0),
        }.items():
            if self._is_set(name):
                check_count(name, getattr(self, name), count)
        for name in (
            "momentum",
            "average",
            "label_smoothing",
            "zoom",
            "lighting",
            "mixup",
            "small_share",
            "plain_share",
        ):
            if self._is_set(name):
                check_rate(name, getattr(self, name))
        positive = ("learning_rate", "temperature")
        for name in (*positive, "validation", "weight_decay", "head_rate", "rotation", "color_jitter"):
            value = getattr(self, name)
            bound = "above" if name in positive else "at least"
            in_range = isinstance(value, int | float) and 0 <= value < math.inf and (value or name not in positive)
            if self._is_set(name) and not in_range:
                raise ValueError(f"`{name}` must be a number {bound} 0. Received: {name}={value!r}")
        for name in ("rich", "balance", "mirror"):
            if self._is_set(name):
                check_choice(name, getattr(self, name), (True, False))
        check_choice("precision", self.precision, get_args(Precision))
        if not isinstance(self.schedule, dict):
            check_choice("schedule", self.schedule, get_args(Schedule))
        for name, kinds in {"options": (dict,), "optimizer": (str, dict), "teacher": (str,)}.items():
            if self._is_set(name) and not isinstance(value := getattr(self, name), kinds):
                raise ValueError(f"`{name}` must be a {' or '.join(k.__name__ for k in kinds)}. Received: {value!r}")

    def _is_set(self, name: str) -> bool:
        return getattr(self, name) is not None or self.__dataclass_fields__[name].default is not None

    def replace(self, **changes: Any) -> "Recipe":
        """A copy with some fields changed. `options` are added to those it has."""
        if unknown := [name for name in changes if name not in self.__dataclass_fields__]:
            raise ValueError(f"A recipe has no {unknown[0]!r}. Its fields are {list(self.__dataclass_fields__)}.")
        if isinstance(changes.get("options"), dict):
            changes["options"] = {**self.options, **changes["options"]}
        return dataclasses.replace(self, **changes)

    def with_defaults(self, **defaults: Any) -> "Recipe":
        return self.replace(**{name: value for name, value in defaults.items() if getattr(self, name) is None})

    def to_dict(self) -> Json:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}

    @classmethod
    def load(cls, path: PathLike) -> "Recipe":
        """Read a JSON object of fields, such as a run's `recipe.json`, or the recipe in a checkpoint's record."""
        try:
            fields = json.loads(Path(path).read_bytes())
            if not isinstance(fields, dict):
                raise ValueError("it must be one JSON object of fields")
            return cls().replace(**fields.get("recipe", fields))
        except ValueError as error:
            raise ValueError(f"Cannot use the recipe in {path}: {error}") from None
