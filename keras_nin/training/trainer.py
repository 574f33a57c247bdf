"""Runs a job in a folder, from wherever it last got to."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_nin.common import PathLike
from keras_nin.data.dataset import Dataset
from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.inference.metrics import score
from keras_nin.models.inspection import read_keras_file
from keras_nin.models.registry import ModelLike
from keras_nin.training import run_folder
from keras_nin.training.calibration import logits_of
from keras_nin.training.callbacks import Progress, Steward, TrainingDiverged
from keras_nin.training.curves import plot_curves
from keras_nin.training.hardware import describe_hardware, make_strategy
from keras_nin.training.job import Finished, Job
from keras_nin.training.learner import Learner
from keras_nin.training.presets import RecipeLike
from keras_nin.training.run_folder import read_json, write_json


def train(
    model: ModelLike = "nin",
    data: DataLike = "cifar10",
    out: PathLike | None = None,
    recipe: RecipeLike = "fast",
    *,
    replicas: int | None = None,
    verbose: bool = True,
    **changes: Any,
) -> keras.Model:
    """Train, and return the plain float32 model. `model.history.history` has the curves. Test data is never read.

    Args:
        model: `"family"` or `"family:variant"` trains a new network. A model or a `.keras` file is copied and trained
            on from its weights.
        data: a TFDS name or a folder of class folders.
        out: the run folder. Calling again goes on from the last whole epoch. `None` keeps nothing.
        recipe: `"fast"`, `"paper"`, a `Recipe` or a JSON file.
        replicas: how many devices to mirror over. The default is all the GPUs.
        verbose: show progress on standard error.
        **changes: fields of the recipe, such as `epochs`.

    Example:
        >>> model = keras_nin.train("fastnin", "cifar10", "runs/first", epochs=6)  # doctest: +SKIP
    """
    strategy = make_strategy(replicas)
    with working_folder(out, "run.json", data) as folder:
        return run_job(Job.create(model, load_dataset(data), recipe, **changes), folder, strategy, verbose)


@contextmanager
def working_folder(out: PathLike | None, marker: str, data: DataLike) -> Iterator[Path]:
    if out is None:
        with tempfile.TemporaryDirectory() as temporary:
            yield Path(temporary)
    else:
        run_folder.check_usable(out, marker)  # Before the data is decoded, which can take minutes.
        source = Path(data.name if isinstance(data, Dataset) else data)
        if source.is_dir() and Path(out).resolve().is_relative_to(source.resolve()):
            raise ValueError(f"{out} is inside {source}, where it would be taken for a class. Choose a folder outside.")
        yield Path(out)


def run_job(
    job: Job,
    folder: Path,
    strategy: tf.distribute.Strategy,
    verbose: bool,
    origin: str | None = None,
    start_competes: bool = False,
) -> keras.Model:
    """`origin` stands for `job.start` in the run's identity. With `start_competes`, it wins if training is no help."""
    identity = {**job.identity(), **({"model": origin} if origin else {})}
    result, learner = folder / "result.json", None  # It is written last.
    if not result.exists():
        # Whatever is wrong with the job shows here, before the folder is marked as this job's.
        learner = job.learner(strategy)
        job.compile(learner, strategy)
    with run_folder.locked(folder):
        run_folder.claim(folder, "run.json", identity)
        if learner is not None and not result.exists():
            write_json(folder / "recipe.json", identity["recipe"])
            _train(job, learner, folder, verbose, start_competes)
        (folder / "state.npz").unlink(missing_ok=True)
    model = read_keras_file(folder / "model.keras")
    model.history = keras.callbacks.History()
    model.history.history = read_json(folder / "history.json")
    return model


def _train(job: Job, learner: Learner, folder: Path, verbose: bool, start_competes: bool) -> None:
    variables = [*learner.network.variables, *learner.optimizer.variables]
    history = run_folder.restore_state(folder, variables)

    def publish_history() -> None:
        write_json(folder / "history.json", history)
        plot_curves(history, folder / "curves.png")

    def save() -> None:
        run_folder.save_state(folder, variables, history)
        write_json(folder / "history.json", history)

    steward = Steward(job.recipe, history, save)
    first_epoch = len(history.get("loss", ()))
    try:
        if steward.is_done:
            learner.optimizer.finalize_variable_values(learner.network.trainable_weights)
        else:
            job.fit(learner, [steward, *([Progress(first_epoch)] if verbose else [])], first_epoch)
    except TrainingDiverged as error:
        if not run_folder.restore_state(folder, variables):
            raise
        publish_history()
        run_folder.save_model(folder, job.finish(learner.network).model)
        raise TrainingDiverged(f"{error} {folder / 'model.keras'} is from epoch {len(history['loss'])}.") from None

    publish_history()
    kept = job.finish(learner.network)
    contest = dict[str, Any]()
    if start_competes and job.validation:
        kept, contest = _choose(kept, job.finish(job.start), job.validation.labels)
    scores = score(kept.probabilities, job.validation.labels) if job.validation else {}
    run_folder.save_model(folder, kept.model)
    result = {
        **{f"val_{key}": value for key, value in scores.items()},
        **contest,
        "temperature": kept.temperature,
        "epochs": len(history["loss"]),
        "seconds": round(sum(history["seconds"]), 1),
        "training_flops": job.flops(len(history["loss"])),
        "precision": job.precision,
        "replicas": learner.distribute_strategy.num_replicas_in_sync,
        "hardware": describe_hardware(),
    }
    write_json(folder / "result.json", result)


def _choose(trained: Finished, start: Finished, labels: np.ndarray) -> tuple[Finished, dict[str, Any]]:
    """A few validation pictures often favour the worse model, so the start must lead by a standard error."""
    lead = (logits_of(start.probabilities) - logits_of(trained.probabilities))[np.arange(len(labels)), labels]
    name, kept = ("start", start) if lead.mean() > lead.std() / np.sqrt(len(lead)) else ("trained", trained)
    return kept, {"head_only_val_accuracy": score(start.probabilities, labels)["accuracy"], "kept": name}
