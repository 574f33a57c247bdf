"""Training steps and the input pipeline."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from peers import stock_nin
from timing import race

from keras_nin.data.dataset import Dataset
from keras_nin.data.images import Frame
from keras_nin.training.hardware import best_precision
from keras_nin.training.job import Job

BATCH = 128


def noise(frame: Frame) -> Any:
    assert frame.size
    images = np.random.default_rng(0).integers(0, 256, (3 * BATCH, *frame.size, frame.channels), "uint8")
    return iter([(images, np.arange(len(images)) % 10)])


NOISE = Dataset("noise", [f"class {number}" for number in range(10)], {"train": noise})


def job(name: str, batch_size: int = BATCH, **fields: Any) -> Job:
    return Job.create(name, NOISE, "fast", batch_size=batch_size, epochs=100_000, small_share=0.0, **fields)


def our_step(work: Job) -> Callable[[], object]:
    """The trainer's whole step: augmentation, forward, backward and Muon."""
    learner = work.learner(tf.distribute.get_strategy())
    work.compile(learner, tf.distribute.get_strategy())
    learner.make_train_function()
    batches = iter(work.pipeline().dataset())
    return lambda: learner.train_function(batches)["loss"].numpy()


def stock_step(batch_norm: bool, precision: str) -> Callable[[], object]:
    model = stock_nin(batch_norm, precision)
    (images, labels) = next(noise(Frame((32, 32))))
    model.compile(keras.optimizers.SGD(0.01, 0.9), "sparse_categorical_crossentropy", jit_compile=False)
    return lambda: model.train_on_batch(images[:BATCH].astype("float32"), labels[:BATCH])


def steps() -> None:
    precision = best_precision()
    batches = iter(job("nin", cutout=8).pipeline().dataset())
    rivals = {
        f"stock NIN with batch norm, {precision}": stock_step(True, precision),
        "stock NIN without, float32": stock_step(False, "float32"),
        f"NIN, {precision}": our_step(job("nin")),
        f"FastNIN, {precision}": our_step(job("fastnin")),
        "the input pipeline alone": lambda: [next(batches)],
    }
    race(f"Training step, batch {BATCH} (images)", rivals, BATCH, seconds=3)


def families() -> None:
    rivals = {name: our_step(job(name, 32)) for name in ("nin", "min", "maxoutnet", "convnet", "alexnet")}
    race("Training step of each family's first variant, batch 32 (images)", rivals, 32)


if __name__ == "__main__":
    steps()
