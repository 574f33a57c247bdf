"""Views of unlabelled pictures, with DINOv2's tokens for each. Those are dear, so they are worked out once."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from PIL import Image
from tqdm import tqdm

from keras_nin.graph.rebuild import rebuild
from keras_nin.transfer import dinov2
from keras_nin_lite.files import Json, atomic
from keras_nin_lite.pictures.decoding import open_picture
from keras_nin_lite.pictures.frame import Frame

STRIDE = 32
# Small pictures get a small view, which blurs them less and costs less.
VIEW_SIZE = 128
SMALL_VIEW_SIZE = 96
BATCH = 32


@dataclass(frozen=True)
class Lessons:
    """uint8 `views`, and float16 `targets`: DINOv2's maps at each of the student's positions."""

    views: np.ndarray
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.views)


def prepare_lessons(files: Sequence[str], count: int, stem: Path, precision: str, verbose: bool) -> Lessons:
    """`count` random crops, spread evenly over the files. They are kept in two files named after `stem`."""
    views_path = stem.with_suffix(".views.npy")
    targets_path = stem.with_suffix(".targets.npy")
    if not targets_path.exists():
        is_small = max(open_picture(files[0], Frame()).size) <= SMALL_VIEW_SIZE
        size = SMALL_VIEW_SIZE if is_small else VIEW_SIZE
        teach = _teacher(size, precision)
        rng = np.random.default_rng(0)
        order = np.resize(rng.permutation(len(files)), count)
        with atomic(targets_path) as partial_targets, atomic(views_path) as partial_views:
            create = functools.partial(np.lib.format.open_memmap, mode="w+")
            side = size // STRIDE
            views = create(partial_views, dtype="uint8", shape=(count, size, size, 3))
            targets = create(partial_targets, dtype="float16", shape=(count, side, side, 2 * dinov2.WIDTH))
            for start in tqdm(range(0, count, BATCH), dinov2.NAME, disable=not verbose, mininterval=10, leave=False):
                part = slice(start, start + BATCH)
                views[part] = [_view(files[index], size, 0.8 if is_small else 0.2, rng) for index in order[part]]
                targets[part] = teach(views[part])
            views.flush()
            targets.flush()
    return Lessons(np.load(views_path, "r"), np.load(targets_path, "r"))


def _view(file: str, size: int, least_area: float, rng: np.random.Generator) -> np.ndarray:
    picture = open_picture(file, Frame((size, size))).convert("RGB")
    area = rng.uniform(least_area, 1)
    stretch = math.exp(rng.uniform(-0.25, 0.25))
    extent = np.minimum(np.sqrt([area * stretch, area / stretch]), 1) * picture.size
    left, top = rng.random(2) * (picture.size - extent)
    box = (left, top, min(left + extent[0], picture.width), min(top + extent[1], picture.height))
    enlarges = extent.min() < size
    return np.asarray(
        picture.resize((size, size), Image.Resampling.BICUBIC if enlarges else Image.Resampling.BILINEAR, box)
    )


def _quick_gelu(layer: keras.Layer) -> Json:
    """In half precision, the exact function takes a third of the time."""
    is_gelu = getattr(layer, "activation", None) is keras.activations.gelu
    return {"activation": lambda x: keras.ops.gelu(x, approximate=True)} if is_gelu else {}


def _teacher(size: int, precision: str) -> Callable[[np.ndarray], np.ndarray]:
    """DINOv2 sees a view at the size that gives it two patches each way for each of the student's positions."""
    own_size = 2 * dinov2.PATCH * size // STRIDE
    transformer = rebuild(dinov2.load_dinov2(size=own_size), _quick_gelu, precision=precision)

    @tf.function(autograph=False)
    def teach(views: tf.Tensor) -> tf.Tensor:
        images = tf.cast(views, tf.float32)
        tokens = tf.cast(transformer(tf.image.resize(images, (own_size, own_size), antialias=True)), tf.float32)
        return tf.nn.avg_pool2d(tokens, 2, 2, "VALID")

    return lambda views: np.asarray(teach(np.asarray(views)))
