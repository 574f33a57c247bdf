"""One piece of training with everything decided: the starting network, the images and the plan."""

import dataclasses
import math
from collections.abc import Collection
from dataclasses import dataclass

import keras
import numpy as np

from keras_nin.data.splitting import TrainingData, is_large, split_for_training
from keras_nin.graph.architecture import describe
from keras_nin.graph.backbone import Backbone
from keras_nin.graph.counting import count_macs
from keras_nin.graph.inspection import frame_of, weights_digest
from keras_nin.models.adaptation import adapt_preprocessing
from keras_nin.models.loading import ModelLike, load_model
from keras_nin.models.options import as_json
from keras_nin.training.pins import Pins
from keras_nin.training.pipeline import small_size
from keras_nin.training.plan import FROM_SCRATCH, Plan, Sizing, make_plan
from keras_nin.training.presets import RecipeLike, find_recipe, recipe_for_built
from keras_nin.training.recipe import Recipe
from keras_nin.training.seeding import seeded
from keras_nin.training.start import family_named, given_network, learnt_order, new_network
from keras_nin_lite.checkpoints import find_checkpoint
from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.files import Json


@dataclass(frozen=True)
class Origin:
    """What a run's network came from: a new one's name or some weights' digest, and the checkpoint, if it was one."""

    description: str
    checkpoint: str | None = None

    @classmethod
    def of(cls, argument: ModelLike, model: keras.Model, suffix: str = "") -> "Origin":
        record = find_checkpoint(argument)
        return cls(f"weights {weights_digest(model)}{suffix}", record.tagged_id if record else None)


@dataclass(frozen=True)
class Job:
    """`start` is the network before training. `fresh` says that its weights mean nothing yet."""

    start: keras.Model
    fresh: bool
    origin: Origin
    data: TrainingData
    plan: Plan
    pins: Pins
    teacher: keras.Model | None
    minutes: float | None = None

    @property
    def image_shape(self) -> tuple[int, int, int]:
        return self.data.train.image_shape

    def plain_sample(self, pixels: int, fewest: int = 16) -> np.ndarray:
        """Unaugmented training images, about this many pixels in all."""
        return self.data.train.sample(min(max(fewest, pixels // math.prod(self.image_shape[:2])), 2500)).images()

    def flops(self, epochs: int) -> float:
        """Six for each multiply-add of each image shown, and two more for each of a teacher's."""
        height, width, channels = self.image_shape
        steps = epochs * self.plan.steps_per_epoch
        small_steps = min(steps, self.plan.small_steps)

        def step_cost(size: tuple[int, int]) -> int:
            teaching = 2 * count_macs(self.teacher, (*size, channels)) if self.teacher else 0
            return self.plan.batch_size * (6 * count_macs(self.start, (*size, channels)) + teaching)

        small = small_steps and small_steps * step_cost(small_size((height, width)))
        return float(small + (steps - small_steps) * step_cost((height, width)))

    def identity(self) -> Json:
        """What must match for a run to go on in a folder."""
        identity = {
            "format": self.pins.format,
            "model": self.origin.description,
            "recipe": as_json(self.plan.recipe.to_dict()),
            "classes": self.data.dataset.class_names,
            "data": f"{self.data.source.fingerprint()} and {self.data.validation.fingerprint()}",
        }
        if self.pins.format == 1:
            return identity
        teacher = find_checkpoint(self.pins.resolve(self.plan.recipe.teacher))
        return {
            **identity,
            "checkpoints": [name for name in (self.origin.checkpoint, teacher and teacher.tagged_id) if name],
            "minutes": self.minutes,
            "teacher_weights": self.teacher and weights_digest(self.teacher),
            "architecture": None if self.fresh else describe(self.start),
        }


def job_for(
    model: ModelLike, dataset: Dataset, recipe: RecipeLike, changes: Json, pins: Pins, data: TrainingData | None = None
) -> Job:
    """The job of `train`. A search passes the `data` of its first job, which saves dividing it again."""
    dataset.check_trainable()
    if named := family_named(model, dataset):
        family, variant = named
        recipe = find_recipe(recipe, family.name, variant).replace(**changes)
        with seeded(recipe.seed):
            start = new_network(family, variant, dataset, recipe, pins.inspects_data)
        job = make_job(start, Origin(start.name), dataset, recipe, pins, data=data, fresh=True)
        adapt_preprocessing(start, job.data.train)
        return job
    given = load_model(model)
    recipe = recipe_for_built(given, recipe, changes)
    dataset = dataset.named_for(Backbone(given).class_names)
    names = learnt_order(given, dataset)
    dataset = dataset.in_order(names) if pins.inspects_data else dataset
    start = given_network(given, dataset.class_names, recipe.image_size)
    return make_job(start, Origin.of(model, start), dataset, recipe, pins)


def divide(dataset: Dataset, start: keras.Model, recipe: Recipe, pins: Pins) -> TrainingData:
    frame = dataclasses.replace(frame_of(start), to_srgb=pins.inspects_data)
    streams = pins.may_stream and is_large(dataset, frame)
    return split_for_training(dataset, frame, recipe.validation, recipe.seed, pins.inspects_data, streams)


def make_job(
    start: keras.Model,
    origin: Origin,
    dataset: Dataset,
    recipe: Recipe,
    pins: Pins,
    *,
    data: TrainingData | None = None,
    fresh: bool = False,
    sizing: Sizing = FROM_SCRATCH,
    negotiable: Collection[str] = (),
) -> Job:
    teacher = load_model(pins.resolve(recipe.teacher)) if recipe.teacher else None
    if teacher:
        learnt_order(teacher, dataset)
    data = data or divide(dataset, start, recipe, pins)
    plan = make_plan(
        recipe,
        data,
        any_size=Backbone(start).any_size,
        sizing=sizing,
        negotiable=negotiable,
        inspect_data=pins.inspects_data,
    )
    return Job(start, fresh, origin, data, plan, pins, teacher)
