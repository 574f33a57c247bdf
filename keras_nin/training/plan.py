"""The one place where a recipe's defaults are filled in, from the data and the hardware."""

import dataclasses
import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from keras_nin.data.splitting import TrainingData
from keras_nin.data.symmetry import harmful_augmentations
from keras_nin.training.hardware import gains_from_fourier, usable_precision
from keras_nin.training.optimizers import keras_optimizer
from keras_nin.training.recipe import Recipe

SMALL_SCALE = 0.75
# Validating and saving add about this much to an epoch.
VALIDATION_SHARE = 0.15


@dataclass(frozen=True)
class Sizing:
    """How a kind of run sets what its recipe leaves open. Each pair is the least and the most."""

    images_shown: int
    epochs: tuple[int, int]
    steps_per_epoch: int
    batch_size: tuple[int, int]
    # If set, the rate grows with the pictures: few cannot teach again what large steps make a network forget.
    rate: tuple[float, float] | None = None


FROM_SCRATCH = Sizing(images_shown=380_000, epochs=(1, 100), steps_per_epoch=40, batch_size=(16, 256))


@dataclass(frozen=True)
class Plan:
    """A `recipe` with nothing left open, and how it runs here. `dropped` are augmentations that the data ruled out."""

    recipe: Recipe
    epochs: int
    batch_size: int
    steps_per_epoch: int
    precision: str
    fourier: bool
    dropped: tuple[str, ...] = ()

    @property
    def steps(self) -> int:
        return self.steps_per_epoch * self.epochs

    def with_epochs(self, epochs: int) -> "Plan":
        return dataclasses.replace(self, recipe=self.recipe.replace(epochs=epochs), epochs=epochs)

    @property
    def small_steps(self) -> int:
        return int(self.steps * self.recipe.small_share)

    def seconds_from(self, step: int, step_seconds: float) -> float:
        """How long the rest takes, given the time of a step like this one."""
        small = max(self.small_steps - step, 0)
        full_seconds = step_seconds / SMALL_SCALE**2 if small else step_seconds
        return (small * step_seconds + (self.steps - step - small) * full_seconds) * (1 + VALIDATION_SHARE)


def make_plan(
    recipe: Recipe,
    data: TrainingData,
    *,
    any_size: bool = True,
    sizing: Sizing = FROM_SCRATCH,
    negotiable: Collection[str] = (),
    inspect_data: bool = True,
) -> Plan:
    """`negotiable` names augmentations that are only a preset's, and so are dropped if they would change the class."""
    images = len(data.train)
    epochs = recipe.epochs or int(np.clip(math.ceil(sizing.images_shown / images), *sizing.epochs))
    batch_size = recipe.batch_size or _multiple_of_8(images / sizing.steps_per_epoch, *sizing.batch_size)
    batch_size = min(batch_size, images)
    steps_per_epoch = images // batch_size
    recipe = recipe.replace(epochs=epochs, batch_size=batch_size, small_share=recipe.small_share if any_size else 0.0)

    if recipe.optimizer != "muon":
        own_rate = round(float(keras_optimizer(recipe).learning_rate), 8)
        recipe = recipe.with_defaults(learning_rate=own_rate, weight_decay=0.0)
    else:
        # Kernels wander by the rate times the root of the steps, so longer runs want a lower rate.
        rate = round(0.08 * min(1, (1500 / (steps_per_epoch * epochs)) ** 0.4), 4)
        own_rate = round(float(np.clip(images / 50_000, *sizing.rate)), 4) if sizing.rate else rate
        recipe = recipe.with_defaults(learning_rate=own_rate, weight_decay=round(rate * 0.875, 4), momentum=0.7)

    if recipe.mirror is None:
        recipe = recipe.replace(mirror=not data.dataset.is_writing)
        negotiable = ["mirror", *negotiable]
    strengths = {name: getattr(recipe, name) for name in negotiable}
    dropped = harmful_augmentations(data.train, strengths) if inspect_data else []
    recipe = recipe.replace(**{name: False if name == "mirror" else 0.0 for name in dropped})

    precision = usable_precision(recipe.precision)
    return Plan(recipe, epochs, batch_size, steps_per_epoch, precision, gains_from_fourier(precision), tuple(dropped))


def _multiple_of_8(wanted: float, least: int, most: int) -> int:
    """So that a batch divides among the usual numbers of GPUs."""
    return int(np.clip(wanted // 8 * 8, least, most))
