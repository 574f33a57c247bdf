"""Runs a job in a folder, from wherever it last got to."""

import sys
import warnings
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.graph.inspection import read_keras_file
from keras_nin.models.loading import ModelLike
from keras_nin.training import run_folder
from keras_nin.training.calibration import logits_of
from keras_nin.training.callbacks import FollowPlan, Progress, StopOnDivergence, TrainingDiverged
from keras_nin.training.curves import plot_curves
from keras_nin.training.finishing import Finished, finish
from keras_nin.training.fitting import fit, make_learner
from keras_nin.training.hardware import describe_hardware, make_strategy
from keras_nin.training.history import History
from keras_nin.training.job import Job, job_for
from keras_nin.training.learner import Learner
from keras_nin.training.pins import Pins
from keras_nin.training.presets import RecipeLike
from keras_nin.training.seeding import seeded
from keras_nin.training.statistics import probabilities_of
from keras_nin_lite.files import Json, PathLike, read_json, write_json
from keras_nin_lite.locations import MODEL_FILE, RUN_FILE
from keras_nin_lite.metrics import is_at_chance, score

AT_CHANCE = "The model does no better than guessing. Check the labels, or train for longer or at another rate."


class NoBetterThanChance(UserWarning):
    """A run has ended with a model that has learnt nothing."""


def train(
    model: ModelLike = "nin",
    data: DataLike = "cifar10",
    out: PathLike | None = None,
    recipe: RecipeLike = "fast",
    *,
    replicas: int | None = None,
    verbose: bool = True,
    **changes: object,
) -> keras.Model:
    """Train a network. Test data is never read.

    Args:
        model: `"family"` or `"family:variant"` trains a new network. A model, a `.keras` file or a checkpoint with its
            tag, such as `"nin:cifar10.v1"`, is copied and trained on from its weights.
        data: a TFDS name or a folder of class folders.
        out: the run folder. Calling again goes on from the last whole epoch. `None` keeps nothing.
        recipe: `"fast"`, `"paper"`, a `Recipe` or a JSON file.
        replicas: how many devices to mirror over. The default is all the GPUs.
        verbose: show progress on standard error.
        **changes: fields of the recipe, such as `epochs`.

    Returns:
        The plain float32 model. `model.history.history` has the curves.

    Example:
        >>> model = keras_nin.train("fastnin", "cifar10", "runs/first", epochs=6)  # doctest: +SKIP
    """
    strategy = make_strategy(replicas)
    with seeded(0), run_folder.working_folder(out, RUN_FILE, data) as folder:
        job = job_for(model, load_dataset(data), recipe, changes, Pins.read(folder / RUN_FILE))
        return run_job(job, folder, strategy, verbose)


def run_job(
    job: Job, folder: Path, strategy: tf.distribute.Strategy, verbose: bool, start_competes: bool = False
) -> keras.Model:
    """With `start_competes`, the starting network is kept if training is no help."""
    identity = job.identity()
    result = folder / "result.json"  # It is written last.
    # Whatever is wrong with the job shows here, before the folder is marked as this job's.
    learner = None if result.exists() else make_learner(job, strategy)
    with run_folder.locked(folder):
        run_folder.claim(folder, RUN_FILE, identity)
        if learner is not None and not result.exists():
            write_json(folder / "recipe.json", identity["recipe"])
            history = _run_epochs(job, learner, folder, verbose)
            write_json(result, _save_result(job, learner, history, folder, start_competes))
        (folder / run_folder.STATE_FILE).unlink(missing_ok=True)
    if read_json(result).get("at_chance"):
        warnings.warn(AT_CHANCE, NoBetterThanChance, stacklevel=3)
    model = read_keras_file(folder / MODEL_FILE)
    model.history = keras.callbacks.History()
    model.history.history = read_json(folder / "history.json")
    return model


def _run_epochs(job: Job, learner: Learner, folder: Path, verbose: bool) -> History:
    variables = [*learner.network.variables, *learner.optimizer.variables]
    history = run_folder.restore_state(folder, variables)

    def save() -> None:
        run_folder.save_state(folder, variables, history)
        write_json(folder / "history.json", history)

    follow_plan = FollowPlan(job.plan, history, save)
    callbacks = [StopOnDivergence(), follow_plan]
    if verbose:
        _announce(job)
        callbacks.append(Progress(job.plan, history.epochs_done))
    try:
        if follow_plan.is_done:
            learner.optimizer.finalize_variable_values(learner.network.trainable_weights)
        else:
            fit(job, learner, callbacks, history.epochs_done)
    except TrainingDiverged as error:
        if not run_folder.restore_state(folder, variables):
            raise
        _publish(history, finish(job, learner.network).model, folder)
        raise TrainingDiverged(f"{error} {folder / MODEL_FILE} is from epoch {history.epochs_done}.") from None
    return history


def _announce(job: Job) -> None:
    """Says where the plan departs from what the recipe's reader would expect."""
    plan = job.plan
    if plan.dropped:
        print(f"leaving out what would change these classes: {', '.join(plan.dropped)}", file=sys.stderr)
    if plan.recipe.precision not in ("auto", plan.precision):
        print(f"training in float32: {plan.recipe.precision} gives wrong gradients on this processor", file=sys.stderr)
    if not job.data.validation and plan.recipe.validation != 0:
        print("there are too few different pictures to hold any out for validation", file=sys.stderr)


def _publish(history: History, model: keras.Model, folder: Path) -> None:
    write_json(folder / "history.json", history)
    plot_curves(history, folder / "curves.png")
    run_folder.save_model(folder, model)


def _save_result(job: Job, learner: Learner, history: History, folder: Path, start_competes: bool) -> Json:
    validation = job.data.validation
    kept = finish(job, learner.network)
    comparison: Json = {}
    if start_competes and validation:
        kept, comparison = _better(kept, finish(job, job.start, is_trained=False), validation.labels)
    _publish(history, kept.model, folder)

    scores = score(kept.probabilities, validation.labels) if validation else {}
    judged = validation or job.data.train.sample(1000)
    probabilities = kept.probabilities if validation else probabilities_of(kept.model, judged)
    return {
        **{f"val_{key}": value for key, value in scores.items()},
        **comparison,
        "at_chance": is_at_chance(probabilities, judged.labels),
        "temperature": kept.temperature,
        "epochs": history.epochs_done,
        "seconds": round(sum(history["seconds"]), 1),
        "training_flops": job.flops(history.epochs_done),
        "precision": job.plan.precision,
        "replicas": learner.distribute_strategy.num_replicas_in_sync,
        "hardware": describe_hardware(),
    }


def _better(trained: Finished, start: Finished, labels: np.ndarray) -> tuple[Finished, Json]:
    """A few validation pictures often favour the worse model, so the start must lead by a standard error."""
    lead = (logits_of(start.probabilities) - logits_of(trained.probabilities))[np.arange(len(labels)), labels]
    start_wins = lead.mean() > lead.std() / np.sqrt(len(lead))
    comparison = {
        "head_only_val_accuracy": score(start.probabilities, labels)["accuracy"],
        "kept": "start" if start_wins else "trained",
    }
    return start if start_wins else trained, comparison
