"""The one place where a recipe's defaults are filled in, from the data and the hardware."""

import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from keras_nin.data.splitting import TrainingData
from keras_nin.data.symmetry import harmful_augmentations
from keras_nin.training.hardware import gains_from_fourier, usable_precision
from keras_nin.training.optimizers import keras_optimizer
from keras_nin.training.recipe import Recipe

# With no `epochs`, a run shows about this many images.
IMAGES_SHOWN = 380_000
MOST_EPOCHS = 100
FINETUNING_IMAGES_SHOWN = 95_000
FINETUNING_EPOCHS = (3, 40)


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

    @property
    def small_steps(self) -> int:
        return int(self.steps * self.recipe.small_share)


def make_plan(
    recipe: Recipe,
    data: TrainingData,
    *,
    any_size: bool = True,
    finetuning: bool = False,
    negotiable: Collection[str] = (),
    inspect_data: bool = True,
) -> Plan:
    """`negotiable` names augmentations that are only a preset's, and so are dropped if they would change the class."""
    images = len(data.train)
    if finetuning:
        epochs = recipe.epochs or int(np.clip(math.ceil(FINETUNING_IMAGES_SHOWN / images), *FINETUNING_EPOCHS))
        batch_size = recipe.batch_size or _multiple_of_8(images / 24, 32, 96)
    else:
        epochs = recipe.epochs or min(math.ceil(IMAGES_SHOWN / images), MOST_EPOCHS)
        batch_size = recipe.batch_size or _multiple_of_8(images / 40, 16, 256)
    batch_size = min(batch_size, images)
    steps_per_epoch = images // batch_size
    recipe = recipe.replace(epochs=epochs, batch_size=batch_size, small_share=recipe.small_share if any_size else 0.0)

    if recipe.optimizer != "muon":
        own_rate = round(float(keras_optimizer(recipe).learning_rate), 8)
        recipe = recipe.with_defaults(learning_rate=own_rate, weight_decay=0.0)
    else:
        # Kernels wander by the rate times the root of the steps, so longer runs want a lower rate.
        rate = round(0.08 * min(1, (1500 / (steps_per_epoch * epochs)) ** 0.4), 4)
        # Few pictures cannot teach again what large steps would make a network forget.
        gentle_rate = round(float(np.clip(images / 50_000, 0.006, 0.04)), 4)
        recipe = recipe.with_defaults(
            learning_rate=gentle_rate if finetuning else rate, weight_decay=round(rate * 0.875, 4), momentum=0.7
        )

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
