"""Sizes a run to the time that the user has."""

import dataclasses
import time
from pathlib import Path

from keras_nin.training.callbacks import TIMED_STEPS
from keras_nin.training.fitting import make_learner
from keras_nin.training.job import Job
from keras_nin.training.loop import spread, step_function
from keras_nin.training.pipeline import Pipeline
from keras_nin.training.team import Team
from keras_nin_lite.files import read_json
from keras_nin_lite.locations import RUN_FILE


def sized_to(minutes: float, job: Job, folder: Path, team: Team) -> Job:
    """The job with as many whole epochs as fit, and at least one. A run that has begun keeps the number that it had."""
    if (folder / RUN_FILE).exists():
        epochs = read_json(folder / RUN_FILE)["recipe"]["epochs"]
    else:
        epoch_seconds = job.plan.seconds_from(0, _step_seconds(job, team)) / job.plan.epochs
        epochs = max(round(60 * minutes / epoch_seconds), 1)
    return dataclasses.replace(job, plan=job.plan.with_epochs(epochs), minutes=minutes)


def _step_seconds(job: Job, team: Team) -> float:
    """Of the run's first step, on a learner that is then thrown away."""
    learner = make_learner(job, team.strategy)
    batch = Pipeline(job.data.source, job.image_shape[:2], job.plan).dataset().take(1).cache()
    batches = spread(batch.repeat(), job.plan.batch_size, team)
    step = step_function(learner, team.strategy)
    float(step(batches)["loss"])  # The first call builds the graph.
    began = time.monotonic()
    for _ in range(TIMED_STEPS):
        float(step(batches)["loss"])
    return (time.monotonic() - began) / TIMED_STEPS
