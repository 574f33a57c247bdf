"""One piece of training, with everything decided: the starting network, the images and the recipe."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from keras_nin import layers
from keras_nin.data.dataset import Dataset, Split
from keras_nin.data.images import Frame
from keras_nin.inference.metrics import probabilities_of
from keras_nin.models.adaptation import adapt_preprocessing
from keras_nin.models.arguments import as_json
from keras_nin.models.construct import construct
from keras_nin.models.family import Family
from keras_nin.models.fourier import use_fourier
from keras_nin.models.inspection import (
    any_size,
    class_names_of,
    count_macs,
    frame_of,
    input_shape_of,
    walk,
    weights_digest,
)
from keras_nin.models.rebuild import rebuild
from keras_nin.models.registry import ModelLike, load_model, parse_name
from keras_nin.models.scores import class_count, output_kind
from keras_nin.training.calibration import apply_temperature, at_temperature, can_scale, fit_temperature
from keras_nin.training.distillation import with_hints
from keras_nin.training.enrichment import enrich
from keras_nin.training.folding import fold
from keras_nin.training.hardware import gains_from_fourier, usable_precision
from keras_nin.training.learner import Learner
from keras_nin.training.optimizers import make_optimizer, optimizer_defaults
from keras_nin.training.pipeline import Pipeline, plain_batches, small_size
from keras_nin.training.presets import RecipeLike, find_recipe, recipe_for_built
from keras_nin.training.recipe import Recipe
from keras_nin.training.statistics import with_settled_statistics

# With no `epochs`, a run shows about this many images.
IMAGES_SHOWN = 380_000
MOST_EPOCHS = 100
# Batch norm and augmentation regularise the rich network, and these would only slow it down.
RICH_OPTIONS = {"dropout": 0.0, "input_dropout": 0.0, "max_norm": False, "kernel_initializer": "he_normal"}


class Finished(NamedTuple):
    """The plain float32 model, the temperature that was folded into it, and its validation probabilities, if any."""

    model: keras.Model
    temperature: float
    probabilities: np.ndarray


@dataclass(frozen=True)
class Job:
    """`start` is the network before training, and is never changed. `fresh` says that its weights mean nothing yet."""

    start: keras.Model
    fresh: bool
    dataset: Dataset
    recipe: Recipe
    train: Split
    validation: Split

    @classmethod
    def create(cls, model: ModelLike, dataset: Dataset, recipe: RecipeLike, **changes: Any) -> "Job":
        dataset.check_trainable()
        if named := parse_name(model):
            family = named[0]
            variant = named[1] or _variant_for(named[0], dataset)
            if variant not in family.variants:
                raise ValueError(f"{family.title}'s variants are {list(family.variants)}. Received: {model}")
            recipe = find_recipe(recipe, family.name, variant).replace(**changes)
            start = _new_network(family, variant, dataset, recipe)
        else:
            start = load_model(model)
            recipe = recipe_for_built(start, recipe, changes)
            start = _given_network(start, dataset, recipe)

        frame = frame_of(start)
        train, validation = dataset.for_training(frame, recipe.validation, recipe.seed)
        recipe = _complete(recipe, dataset, len(train))
        recipe = recipe if any_size(start) else recipe.replace(small_share=0.0)
        if frame.crop:  # Random crops are cut from larger pictures. The same seed holds out the same ones.
            train, _ = dataset.for_training(frame.widened(frame.crop), recipe.validation, recipe.seed)
        return cls(start, bool(named), dataset, recipe, train, validation)

    @property
    def size(self) -> tuple[int, int]:
        return self.validation.store.shape[1:3]

    @property
    def precision(self) -> str:
        return usable_precision(self.recipe.precision)

    def pipeline(self) -> Pipeline:
        return Pipeline(self.train, self.size, self.recipe)

    def learner(self, strategy: tf.distribute.Strategy) -> Learner:
        """The network to train, rich and in the recipe's precision."""
        if (self.recipe.batch_size or 0) % (replicas := strategy.num_replicas_in_sync):
            raise ValueError(f"batch_size={self.recipe.batch_size} must be a multiple of the {replicas} replicas.")
        keras.utils.set_random_seed(self.recipe.seed)
        kind = output_kind(self.start)
        network = self.start
        if self.recipe.rich:
            network = enrich(network, self._sample(500_000), keep_weights=not self.fresh)
        teacher = load_model(self.recipe.teacher) if self.recipe.teacher else None
        with strategy.scope():
            return Learner(self._for_training(network), kind, self.recipe, teacher and self._teacher(teacher))

    def _sample(self, pixels: int) -> np.ndarray:
        """Unaugmented training images at the network's size, about this many pixels in all."""
        images = self.train.sample(min(max(16, pixels // math.prod(self.size)), 2500)).images()
        top, left = ((stored - side) // 2 for stored, side in zip(images.shape[1:3], self.size, strict=True))
        return images[:, top : top + self.size[0], left : left + self.size[1]]

    def _for_training(self, network: keras.Model) -> keras.Model:
        size = (None, None) if self.recipe.small_share else self.size
        channels = self.train.store.shape[-1]
        network = rebuild(network, precision=self.precision, input_shape=(*size, channels))
        if gains_from_fourier(self.precision):
            use_fourier(network, (self.recipe.batch_size, *self.size, channels))
        return network

    def _teacher(self, model: keras.Model) -> keras.Model:
        _check_classes(model, self.dataset)
        return with_hints(self._for_training(fold(model)), output_kind(model))

    def compile(self, learner: Learner, strategy: tf.distribute.Strategy) -> None:
        assert self.recipe.batch_size and self.recipe.epochs
        steps = len(self.train) // self.recipe.batch_size * self.recipe.epochs
        with strategy.scope():
            optimizer = make_optimizer(self.recipe, steps, learner.head, self.precision)
            if self.precision == "mixed_float16":
                optimizer = keras.optimizers.LossScaleOptimizer(optimizer)
            # XLA is several times slower on a CPU, and has crashed with several replicas.
            learner.compile(optimizer, jit_compile=False, auto_scale_loss=False)
            optimizer.build(learner.network.trainable_weights)

    def fit(self, learner: Learner, callbacks: Sequence[keras.callbacks.Callback], first_epoch: int = 0) -> Any:
        assert self.recipe.batch_size
        pipeline = self.pipeline()
        return learner.fit(
            pipeline.dataset(first_epoch),
            validation_data=plain_batches(self.validation, self.recipe.batch_size) if self.validation else None,
            epochs=self.recipe.epochs,
            initial_epoch=first_epoch,
            steps_per_epoch=pipeline.steps_per_epoch,
            callbacks=list(callbacks),
            shuffle=False,
            verbose=0,
        )

    def finish(self, network: keras.Model) -> Finished:
        network = with_settled_statistics(network, self._sample(8_000_000))
        model = fold(network, input_shape_of(self.start))
        temperature = 1.0
        table = probabilities_of(model, self.validation) if self.validation else np.empty((0, class_count(model)))
        if can_scale(model) and self.recipe.temperature:
            temperature = self.recipe.temperature
        elif can_scale(model) and self.validation:
            temperature = fit_temperature(table, self.validation.labels)
        apply_temperature(model, temperature)
        return Finished(model, temperature, at_temperature(table, temperature))

    def flops(self, epochs: int) -> float:
        """Six for each multiply-add of each image shown, and two more for each of a teacher's."""
        pipeline = self.pipeline()
        channels = self.train.store.shape[-1]
        steps = epochs * pipeline.steps_per_epoch
        small = min(steps, pipeline.small_steps)
        models = [(6, self.start)] + ([(2, load_model(self.recipe.teacher))] if self.recipe.teacher else [])
        return float(pipeline.batch_size) * sum(
            cost * count * count_macs(rebuild(model, input_shape=(*size, channels)))
            for cost, model in models
            for count, size in ((small, small_size(self.size)), (steps - small, self.size))
            if count
        )

    def identity(self) -> dict[str, Any]:
        """What must match for a run to go on in a folder."""
        return {
            "model": self.start.name if self.fresh else f"weights {weights_digest(self.start)}",
            "recipe": as_json(self.recipe.to_dict()),
            "classes": self.dataset.class_names,
            "data": f"{self.train.fingerprint()} and {self.validation.fingerprint()}",
        }


def _variant_for(family: Family, dataset: Dataset) -> str:
    """The variant made for a dataset, as `svhn` is for `svhn_cropped`, or else the first."""
    matches = [name for name in family.variants if dataset.name.startswith(name) and dataset.image_size]
    return max(matches, key=len, default=next(iter(family.variants)))


def _new_network(family: Family, variant: str, dataset: Dataset, recipe: Recipe) -> keras.Model:
    keras.utils.set_random_seed(recipe.seed)
    *size, channels = family.variants[variant].input_shape
    if recipe.image_size:
        size = [recipe.image_size] * 2
    rich = {name: value for name, value in RICH_OPTIONS.items() if recipe.rich and name in family.defaults(variant)}
    if unknown := [name for name in recipe.options if name not in family.defaults(variant)]:
        raise ValueError(f"{family.title}'s options are {sorted(family.defaults(variant))}. Received: {unknown[0]}")
    shape = (*size, min(channels, dataset.channels))
    options = {**rich, **recipe.options}
    model = construct(family, variant=variant, input_shape=shape, class_names=dataset.class_names, **options)
    if any(hasattr(layer, "adapt") for layer in model.layers):
        adapt_preprocessing(model, dataset.for_training(frame_of(model), recipe.validation, recipe.seed)[0])
    return model


def _given_network(model: keras.Model, dataset: Dataset, recipe: Recipe) -> keras.Model:
    """A float32 copy that carries the dataset's class names, if it has a layer for them."""
    _check_classes(model, dataset)
    frame = Frame((recipe.image_size,) * 2) if recipe.image_size else frame_of(model)
    if not frame.size:
        raise ValueError(f"{model.name} takes any input size, so the recipe needs an `image_size`.")
    if recipe.image_size and frame.size != frame_of(model).size and not any_size(model):
        raise ValueError(f"{model.name} takes only {frame_of(model).size}. Received: image_size={recipe.image_size}")
    last = list(walk(model))[-1]
    shape = input_shape_of(model)

    def edit(layer: keras.Layer) -> dict[str, Any]:
        if isinstance(layer, layers.Pixels):
            return {"size": frame.size}
        return {"class_names": dataset.class_names} if layer is last and isinstance(last, layers.Classifier) else {}

    return rebuild(model, edit, input_shape=(*frame.size, shape[-1]) if recipe.image_size else shape)


def _check_classes(model: keras.Model, dataset: Dataset) -> None:
    output_kind(model)
    names = class_names_of(model)
    if class_count(model) != len(dataset.class_names) or names not in (None, dataset.class_names):
        raise ValueError(
            f"{model.name} has the classes {names or class_count(model)}, and {dataset.name} has "
            f"{dataset.class_names}. Use `finetune` to give a model new classes."
        )


def _complete(recipe: Recipe, dataset: Dataset, images: int) -> Recipe:
    """Fill in the fields that depend on the data."""
    # A multiple of 8, so that it divides among the usual numbers of GPUs.
    batch_size = min(recipe.batch_size or int(np.clip(images // 320 * 8, 16, 256)), images)
    epochs = recipe.epochs or min(math.ceil(IMAGES_SHOWN / images), MOST_EPOCHS)
    recipe = recipe.replace(batch_size=batch_size, epochs=epochs).with_defaults(mirror=not dataset.is_writing)
    return recipe.with_defaults(**optimizer_defaults(recipe, images // batch_size * epochs))
