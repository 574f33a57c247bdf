"""Training steps and the input pipeline."""

import dataclasses
import functools
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from command_line import pictures
from peers import stock_nin
from timing import race

from keras_nin import load_dataset
from keras_nin.data.splitting import split_for_training
from keras_nin.training.fitting import make_learner
from keras_nin.training.hardware import best_precision
from keras_nin.training.job import Job, job_for
from keras_nin.training.loop import step_function
from keras_nin.training.pins import Pins
from keras_nin.training.pipeline import Pipeline
from keras_nin_lite.data.dataset import Batch, Dataset
from keras_nin_lite.pictures.frame import Frame

BATCH = 128


def noise(frame: Frame) -> Iterator[Batch]:
    assert frame.size
    images = np.random.default_rng(0).integers(0, 256, (5 * BATCH, *frame.size, frame.channels), "uint8")
    return iter([(images, np.arange(len(images)) % 10)])


NOISE = Dataset("noise", [f"class {number}" for number in range(10)], {"train": noise})


def job(name: str, batch_size: int = BATCH, **fields: object) -> Job:
    return job_for(
        name, NOISE, "fast", {"batch_size": batch_size, "epochs": 100_000, "small_share": 0.0, **fields}, Pins()
    )


def batches_of(work: Job) -> Iterator[object]:
    return iter(Pipeline(work.data.source, work.image_shape[:2], work.plan).dataset())


def our_step(work: Job) -> Callable[[], object]:
    """The trainer's whole step: augmentation, forward, backward and Muon."""
    strategy = tf.distribute.get_strategy()
    step = step_function(make_learner(work, strategy), strategy)
    batches = batches_of(work)
    return lambda: step(batches)["loss"].numpy()


def stock_step(batch_norm: bool, precision: str) -> Callable[[], object]:
    model = stock_nin(batch_norm, precision)
    (images, labels) = next(noise(Frame((32, 32))))
    model.compile(keras.optimizers.SGD(0.01, 0.9), "sparse_categorical_crossentropy", jit_compile=False)
    return lambda: model.train_on_batch(images[:BATCH].astype("float32"), labels[:BATCH])


def steps() -> None:
    for precision in dict.fromkeys(("float32", best_precision())):
        rivals = {
            "stock NIN with batch norm": stock_step(True, precision),
            "stock NIN without": stock_step(False, precision),
            "NIN": our_step(job("nin", precision=precision)),
            "FastNIN": our_step(job("fastnin", precision=precision)),
        }
        race(f"Training step, batch {BATCH}, {precision} (images)", rivals, BATCH, seconds=4)


def pipeline() -> None:
    """What a host can feed its GPUs. Pin it to one core, and multiply by half of the host's."""
    with tempfile.TemporaryDirectory() as root:
        photos = pictures(Path(root), 5 * BATCH, (500, 375))  # ImageNet's usual size.
        shutil.copytree(photos / "cat", photos / "dog")
        for size in (32, 224):
            work = job("fastnin", image_size=size, zoom=0.3, lighting=0.2, cutout=8, mirror=True)
            streamed = split_for_training(load_dataset(photos), Frame((size, size)), stream=True)
            sources = {"decoded once": work, "streamed JPEGs": dataclasses.replace(work, data=streamed)}
            rivals = {name: functools.partial(next, batches_of(source)) for name, source in sources.items()}
            race(f"The input pipeline alone, {size} pixels (images)", rivals, BATCH, seconds=6)


def fourier() -> None:
    """The smallest batches at which the trainer uses Fourier convolutions, in float32."""
    for name, batch_size in (("nin", 64), ("fastnin", 128), ("maxoutnet", 64), ("convnet", 64)):
        work = job(name, batch_size, precision="float32")
        without = dataclasses.replace(work, plan=dataclasses.replace(work.plan, fourier=False))
        rivals = {"ordinary": our_step(without), "as the trainer chooses": our_step(work)}
        race(f"Training step of {name}, batch {batch_size} (images)", rivals, batch_size, seconds=2)


def families() -> None:
    rivals = {name: our_step(job(name, 32)) for name in ("nin", "min", "maxoutnet", "convnet", "alexnet")}
    race("Training step of each family's first variant, batch 32 (images)", rivals, 32)


if __name__ == "__main__":
    steps()
