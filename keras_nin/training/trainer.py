"""Runs a job in a folder, from wherever it last got to."""

import json
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

import keras
import numpy as np

from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.graph.inspection import read_keras_file
from keras_nin.models.loading import ModelLike
from keras_nin.training import run_folder
from keras_nin.training.calibration import logits_of
from keras_nin.training.callbacks import (
    FollowPlan,
    KeepBest,
    Progress,
    StopOnDivergence,
    TrainingDiverged,
    check_callbacks,
)
from keras_nin.training.curves import plot_curves
from keras_nin.training.familiarising import familiarise
from keras_nin.training.finishing import Finished, finish
from keras_nin.training.fitting import fit, make_learner
from keras_nin.training.hardware import describe_hardware
from keras_nin.training.history import History
from keras_nin.training.job import Job, job_for
from keras_nin.training.learner import Learner
from keras_nin.training.pins import Pins
from keras_nin.training.presets import RecipeLike
from keras_nin.training.seeding import seeded
from keras_nin.training.statistics import probabilities_of
from keras_nin.training.team import Team, joined_team
from keras_nin_lite.files import Json, PathLike, read_json, write_json
from keras_nin_lite.locations import HISTORY_FILE, MODEL_FILE, RECIPE_FILE, RESULT_FILE, RUN_FILE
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
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: bool = True,
    **changes: object,
) -> keras.Model:
    """Train a network. Test data is never read.

    Args:
        model: `"family"` or `"family:variant"` trains a new network. A model, a `.keras` file or a checkpoint with its
            tag, such as `"nin:cifar10.v1"`, is copied and trained on from its weights.
        data: what `load_dataset` takes.
        out: the run folder. Calling again goes on from the last whole epoch. `None` keeps nothing.
        recipe: `"fast"`, `"paper"`, a `Recipe` or a JSON file.
        replicas: how many devices to mirror over. The default is all the GPUs. `TF_CONFIG` adds other machines.
        callbacks: Keras callbacks, such as `TensorBoard` and `EarlyStopping`.
        verbose: show progress on standard error.
        **changes: fields of the recipe, such as `epochs`.

    Returns:
        The plain float32 model. `model.history.history` has the curves.

    Example:
        >>> model = keras_nin.train("fastnin", "cifar10", "runs/first", epochs=6)  # doctest: +SKIP
    """
    check_callbacks(callbacks)
    with (
        joined_team(replicas) as team,
        seeded(0),
        run_folder.working_folder(out if team.is_chief else None, RUN_FILE, data) as folder,
    ):
        # Every machine does the same work. All but the chief do it in a temporary copy of its folder.
        team.copy_from_chief(folder, [RUN_FILE, run_folder.STATE_FILE, RESULT_FILE, MODEL_FILE, HISTORY_FILE])
        job = job_for(model, load_dataset(data), recipe, changes, Pins.read(folder / RUN_FILE))
        _check_agrees(job, team)
        return run_job(job, folder, team, verbose, callbacks)


def _check_agrees(job: Job, team: Team) -> None:
    if team.place.count == 1:
        return
    own = {**job.identity(), "precision used": job.plan.precision}
    chiefs, *others = map(json.loads, team.exchange(json.dumps(own).encode()))
    for number, other in enumerate(others, 1):
        if changes := run_folder.differences(chiefs, other):
            raise ValueError(f"Worker {number} has other data or settings than the chief: {'; '.join(changes)}.")


def run_job(
    job: Job,
    folder: Path,
    team: Team,
    verbose: bool,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    start_competes: bool = False,
) -> keras.Model:
    """With `start_competes`, the starting network is saved at once, and is kept if training is no help."""
    # Whatever is wrong with the job shows here, before the folder is marked as this job's.
    learner = None if (folder / RESULT_FILE).exists() else make_learner(job, team.strategy)

    def work() -> Json:
        assert learner
        start = finish(job, job.start, is_trained=False) if start_competes else None
        if start and not (folder / MODEL_FILE).exists():
            run_folder.save_model(folder, start.model)
        history = _run_epochs(job, learner, team, folder, verbose, callbacks, start_competes)
        kept = finish(job, learner.network)
        comparison: Json = {}
        if start and job.data.validation:
            labels = job.data.validation.labels
            start_wins = _leads(start.probabilities, kept.probabilities, labels)
            comparison["head_only_val_accuracy"] = score(start.probabilities, labels)["accuracy"]
            comparison["kept"] = "start" if start_wins else "trained"
            kept = start if start_wins else kept
        familiarise(kept.model, job.data.train, job.data.validation)
        _publish(history, kept.model, folder)
        return {**result_of(job, kept, history), **comparison, "replicas": team.strategy.num_replicas_in_sync}

    return do_once(job, folder, work)


def do_once(job: Job, folder: Path, work: Callable[[], Json]) -> keras.Model:
    """Claim the folder and, unless it is finished, call `work`, which saves the model and returns the result."""
    identity = job.identity()
    with run_folder.locked(folder):
        run_folder.claim(folder, RUN_FILE, identity)
        if not (folder / RESULT_FILE).exists():
            write_json(folder / RECIPE_FILE, identity["recipe"])
            write_json(folder / RESULT_FILE, work())
        (folder / run_folder.STATE_FILE).unlink(missing_ok=True)
    if read_json(folder / RESULT_FILE).get("at_chance"):
        warnings.warn(AT_CHANCE, NoBetterThanChance, stacklevel=4)
    model = read_keras_file(folder / MODEL_FILE)
    model.history = keras.callbacks.History()
    model.history.history = read_json(folder / HISTORY_FILE)
    return model


def _run_epochs(
    job: Job,
    learner: Learner,
    team: Team,
    folder: Path,
    verbose: bool,
    users_callbacks: Sequence[keras.callbacks.Callback],
    keep_best: bool,
) -> History:
    variables = [*learner.network.variables, *learner.optimizer.variables]
    history = run_folder.restore_state(folder, variables)

    def save() -> None:
        run_folder.save_state(folder, variables, history)
        write_json(folder / HISTORY_FILE, history)

    follow_plan = FollowPlan(job.plan, history, save)
    best = KeepBest()
    callbacks = [StopOnDivergence(), *([best] if keep_best else []), follow_plan, *users_callbacks]
    if verbose:
        _announce(job)
        callbacks.append(Progress(job.plan, history.epochs_done))
    try:
        if follow_plan.is_done:
            learner.optimizer.finalize_variable_values(learner.network.trainable_weights)
        else:
            fit(job, learner, team, callbacks, history.epochs_done)
    except TrainingDiverged as error:
        if not run_folder.restore_state(folder, variables):
            raise
        _publish(history, finish(job, learner.network).model, folder)
        raise TrainingDiverged(f"{error} {folder / MODEL_FILE} is from epoch {history.epochs_done}.") from None
    except KeyboardInterrupt:
        if keep_best:
            _save_best_so_far(job, learner.network, best, folder)
        raise
    return history


def _save_best_so_far(job: Job, network: keras.Model, best: KeepBest, folder: Path) -> None:
    validation = job.data.validation
    model = read_keras_file(folder / MODEL_FILE)
    if best.weights:
        network.set_weights(best.weights)
        trained = finish(job, network)
        if not _leads(probabilities_of(model, validation), trained.probabilities, validation.labels):
            model = trained.model
    familiarise(model, job.data.train, validation)
    run_folder.save_model(folder, model)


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
    write_json(folder / HISTORY_FILE, history)
    plot_curves(history, folder / "curves.png")
    run_folder.save_model(folder, model)


def result_of(job: Job, kept: Finished, history: History) -> Json:
    validation = job.data.validation
    scores = score(kept.probabilities, validation.labels) if validation else {}
    judged = validation or job.data.train.sample(1000)
    probabilities = kept.probabilities if validation else probabilities_of(kept.model, judged)
    return {
        **{f"val_{key}": value for key, value in scores.items()},
        "at_chance": is_at_chance(probabilities, judged.labels),
        "temperature": kept.temperature,
        "epochs": history.epochs_done,
        "seconds": round(sum(history.get("seconds", ())), 1),
        "training_flops": job.flops(history.epochs_done),
        "precision": job.plan.precision,
        "hardware": describe_hardware(),
    }


def _leads(earlier: np.ndarray, later: np.ndarray, labels: np.ndarray) -> bool:
    """A few validation pictures often favour the worse model, so the earlier one must lead clearly, in two ways."""
    more_right = np.sum(earlier.argmax(1) == labels) - np.sum(later.argmax(1) == labels)
    lead = (logits_of(earlier) - logits_of(later))[np.arange(len(labels)), labels]
    return bool(more_right >= 2 and lead.mean() > lead.std() / np.sqrt(len(lead)))
