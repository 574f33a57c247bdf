"""Training batches. Each depends on the seed and the step alone, so a resumed run sees the same ones."""

import functools

import numpy as np
import tensorflow as tf

from keras_nin.data.autotuning import without_autotuning
from keras_nin.layers.types import Tensor
from keras_nin.preprocessing import PCAColorJitter
from keras_nin.training.plan import SMALL_SCALE, Plan
from keras_nin.training.recipe import Recipe
from keras_nin.training.team import ALONE, Place
from keras_nin_lite.data.dataset import Split
from keras_nin_lite.machine import usable_cores


def small_size(size: tuple[int, int]) -> tuple[int, int]:
    return round(size[0] * SMALL_SCALE), round(size[1] * SMALL_SCALE)


def class_weights(labels: np.ndarray, balance: bool) -> np.ndarray:
    """Each image's weight in the loss, with a mean of 1. Balanced, every class weighs the same in all."""
    weights = 1 / np.bincount(labels)[labels] if balance else np.ones(len(labels))
    return (weights / weights.mean()).astype("float32")


class Pipeline:
    """Augmented batches of (images, labels, weights) of one `size`, from images stored at that size or larger.

    Each machine of a team reads and augments only its own share of a batch.
    """

    def __init__(self, split: Split, size: tuple[int, int], plan: Plan, place: Place = ALONE) -> None:
        recipe = plan.recipe
        self.split = split
        self.size = size
        self.plan = plan
        self.count = plan.batch_size // place.count
        self.share = slice(place.index * self.count, (place.index + 1) * self.count)
        self.recipe = recipe
        # Resampling blurs and blending fades, so a run may end on images as sharp as those that it will be shown.
        self._plain = recipe.replace(zoom=0.0, rotation=0.0, lighting=0.0, mixup=0.0)
        self._weights = class_weights(split.labels, recipe.balance)
        self._mirrored = np.random.default_rng([recipe.seed, 0]).random(len(split)) < 0.5
        self._order = functools.lru_cache(2)(
            lambda n: np.random.default_rng([recipe.seed, 1, n]).permutation(len(split))
        )
        if recipe.color_jitter:
            self._jitter = PCAColorJitter(recipe.color_jitter)
            self._jitter.adapt(split.sample(500).batches(50))

    def dataset(self, first_epoch: int = 0) -> tf.data.Dataset:
        steps = tf.data.Dataset.range(first_epoch * self.plan.steps_per_epoch, self.plan.steps)
        # Half of a host's cores keep its GPUs fed. On a CPU, the network needs them all.
        parallel = max(usable_cores() // 2, 1) if tf.config.get_visible_devices("GPU") else None
        return without_autotuning(steps.map(self._batch, parallel).prefetch(2))

    def _draw(self, step: int) -> tuple[np.ndarray, ...]:
        """A step's images, and all of its random numbers."""
        recipe = self._plain if step >= self.plan.steps * (1 - self.recipe.plain_share) else self.recipe
        epoch, position = divmod(int(step), self.plan.steps_per_epoch)
        rows = self._order(epoch)[position * self.plan.batch_size :][: self.plan.batch_size]
        rng = np.random.default_rng([recipe.seed, 2, step])
        # Mirroring the whole set on alternate epochs shows each image both ways sooner than a coin would.
        mirrored = (self._mirrored[rows] ^ (epoch % 2 == 1)) & bool(recipe.mirror)
        holes = (rng.random((len(rows), 2)) * self.size - recipe.cutout / 2).round().astype("int32")
        colours = rng.standard_normal((len(rows), self.split.image_shape[-1]), "float32")
        transforms = self._transforms(rng, mirrored, recipe)
        light = 1 + recipe.lighting * rng.uniform(-1, 1, (2, len(rows), 1, 1, 1)).astype("float32")
        blends = rng.uniform(0, 0.5, len(rows)).astype("float32") * (rng.random(len(rows)) < recipe.mixup)
        own = self.share
        examples = (self.split.images(rows[own]), self.split.labels[rows[own]], self._weights[rows[own]])
        return *examples, transforms[own], holes[own], colours[own], light[:, own], blends[own]

    def _transforms(self, rng: np.random.Generator, mirrored: np.ndarray, recipe: Recipe) -> np.ndarray:
        """Each image's affine map from output to stored (x, y): crop, shift, zoom, rotation and mirror in one."""
        count = len(mirrored)
        size = np.array(self.size[::-1])
        stored = np.array(self.split.image_shape[1::-1])
        scale = 1 - recipe.zoom * (0.75 * rng.random((count, 1)) + 0.25 * rng.random((count, 2)))
        angle = np.radians(recipe.rotation) * rng.uniform(-1, 1, count)
        turn = np.stack([np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)], -1).reshape(count, 2, 2)
        linear = turn * (scale * np.stack([1 - 2 * mirrored, np.ones(count)], -1))[:, None]
        corner = rng.integers(-recipe.shift, (stored - size * scale).astype(int) + recipe.shift, endpoint=True)
        offset = corner + (size * scale - 1) / 2 - linear @ ((size - 1) / 2)
        affine = np.concatenate([linear, offset[..., None]], -1).reshape(count, 6)
        return np.pad(affine, ((0, 0), (0, 2))).astype("float32")

    def _batch(self, step: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        recipe = self.recipe
        count = self.count
        channels = self.split.image_shape[-1]
        types = (tf.uint8, tf.int32, tf.float32, tf.float32, tf.int32, tf.float32, tf.float32, tf.float32)
        drawn = tf.numpy_function(self._draw, [step], types)
        images, labels, weights, transforms, holes, colours, light, blends = drawn
        labels, weights, blends = (tf.ensure_shape(part, (count,)) for part in (labels, weights, blends))
        images = tf.raw_ops.ImageProjectiveTransformV3(
            images=tf.cast(images, tf.float32),
            transforms=transforms,
            output_shape=self.size,
            fill_value=0.0,
            interpolation="BILINEAR" if recipe.zoom or recipe.rotation else "NEAREST",
            fill_mode="REFLECT",
        )
        images = tf.ensure_shape(images, (count, *self.size, channels))
        if recipe.lighting:
            brightness, contrast = tf.unstack(tf.ensure_shape(light, (2, count, 1, 1, 1)))
            mean = tf.reduce_mean(images, (1, 2, 3), keepdims=True)
            images = tf.clip_by_value(images * (contrast * brightness) + mean * (1 - contrast) * brightness, 0, 255)
        if recipe.color_jitter:
            images += self._jitter.offsets(tf.ensure_shape(colours, (count, channels)))
        if recipe.cutout:
            holes = tf.ensure_shape(holes, (count, 2))
            past = [tf.range(side) - holes[:, axis, None] for axis, side in enumerate(self.size)]
            rows, columns = ((0 <= distance) & (distance < recipe.cutout) for distance in past)  # noqa: SIM300
            inside = rows[:, :, None, None] & columns[:, None, :, None]
            images = tf.where(inside, tf.reduce_mean(images, (1, 2), keepdims=True), images)
        if self.plan.small_steps:
            full = images
            small = functools.partial(tf.image.resize, full, small_size(self.size), antialias=True)
            images = tf.cond(step < self.plan.small_steps, small, lambda: full)
        return _mix_up(images, labels, weights, blends) if recipe.mixup else (images, labels, weights)


def _mix_up(images: Tensor, labels: Tensor, weights: Tensor, shares: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Blend a share of its neighbour into each image (Zhang et al. 2018). Labels and weights gain a column for it."""
    other_images, other_labels, other_weights = (tf.roll(part, 1, 0) for part in (images, labels, weights))
    return (
        images + shares[:, None, None, None] * (other_images - images),
        tf.stack([labels, other_labels], -1),
        tf.stack([weights * (1 - shares), other_weights * shares], -1),
    )
