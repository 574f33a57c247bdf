"""The NIN paper's protocol: choose on validation data, train again on all of it, and only then look at test."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

import keras
import tensorflow as tf

from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.inference.evaluation import evaluate
from keras_nin.models.options import as_json
from keras_nin.training import run_folder
from keras_nin.training.hardware import make_strategy
from keras_nin.training.pins import Pins
from keras_nin.training.presets import RecipeLike
from keras_nin.training.seeding import seeded
from keras_nin.training.team import Team
from keras_nin.training.trainer import run_job
from keras_nin.tuning.trials import Also, Builder, ranked_trials, write_trials
from keras_nin_lite.checks import check_choice, check_count
from keras_nin_lite.files import Json, PathLike, write_json
from keras_nin_lite.locations import RECIPE_FILE, RESULT_FILE

# These need keras-tuner, which is an extra, so each function imports its own.
if TYPE_CHECKING:
    from keras_nin.tuning.hypermodel import HyperNIN
    from keras_nin.tuning.search import Trial

Method: TypeAlias = Literal["bayesian", "hyperband", "random"]

MARKER = "search.json"


def tune(
    model: str | Builder = "nin",
    data: DataLike = "cifar10",
    out: PathLike | None = None,
    recipe: RecipeLike = "fast",
    *,
    trials: int = 20,
    search: Method = "bayesian",
    also: Sequence[Also] = (),
    replicas: int | None = None,
    verbose: bool = True,
    **changes: object,
) -> keras.Model | None:
    """Search each mlpconv's kernel size and the weight decay.

    Args:
        model: `"family"` or `"family:variant"`. Or your own function from keras-tuner's `HyperParameters` to a model
            of 0-255 pixels, whose hyperparameters are then searched in place of those.
        data, recipe, replicas, verbose: as for `train`.
        out: the search's folder. Calling again goes on from the last whole trial.
        trials: how many to run.
        search: how the next trial is chosen.
        also: what else to search.
        **changes: fields of the recipe, such as `epochs`.

    Returns:
        The winner, trained from scratch on training and validation data. A keras-tuner worker returns `None`.

    Example:
        >>> model = keras_nin.tune("nin", "mnist", "runs/search", trials=20, epochs=2)  # doctest: +SKIP
    """
    check_count("trials", trials)
    check_choice("search", search, get_args(Method))
    strategy = make_strategy(replicas)
    from keras_nin.tuning.hypermodel import HyperNIN

    dataset = load_dataset(data)

    def prepare(pins: Pins) -> tuple[HyperNIN, Json]:
        hypermodel = HyperNIN(model, dataset, recipe, also, pins=pins, **changes)
        identity = {**hypermodel.baseline.identity(), "search": search, "trials": trials, "also": sorted(also)}
        if callable(model):
            identity["space"] = as_json(hypermodel.declared.get_config())["space"]
        return hypermodel, identity

    with seeded(0):
        if _has_chief() and "chief" not in os.environ.get("KERASTUNER_TUNER_ID", ""):
            _work(prepare, strategy, verbose)
            return None
        with run_folder.working_folder(out, MARKER, data) as folder:
            hypermodel, identity = prepare(Pins.read(folder / MARKER))
            with run_folder.locked(folder):
                run_folder.claim(folder, MARKER, identity)
                return _lead(hypermodel, identity, folder, strategy, verbose)


def _has_chief() -> bool:
    return "KERASTUNER_ORACLE_IP" in os.environ


def _work(prepare: Callable[[Pins], tuple["HyperNIN", Json]], strategy: tf.distribute.Strategy, verbose: bool) -> None:
    from keras_nin.tuning.cluster import Worker, chiefs_stamp, heartbeat
    from keras_nin.tuning.search import make_oracle, stamp_of

    stamp = chiefs_stamp()
    format, _, *checkpoints = stamp.split(" ")
    with heartbeat():
        hypermodel, identity = prepare(Pins.of(int(format), checkpoints))
    if stamp_of(identity) != stamp:
        raise ValueError("This worker's model, data or recipe differs from the chief's.")
    oracle = make_oracle(hypermodel, identity["search"], identity["trials"], stamp)
    with tempfile.TemporaryDirectory() as scratch:
        Worker(oracle, hypermodel, Path(scratch), strategy, verbose).search(verbose=0)


def _lead(
    hypermodel: "HyperNIN", identity: Json, folder: Path, strategy: tf.distribute.Strategy, verbose: bool
) -> keras.Model:
    from keras_nin.tuning.cluster import run_chief
    from keras_nin.tuning.search import Search, make_oracle, searched, stamp_of

    baseline = hypermodel.baseline
    oracle = make_oracle(hypermodel, identity["search"], identity["trials"], stamp_of(identity))
    tuner = Search(oracle, hypermodel, folder, strategy, verbose)
    if not (folder / "trials.csv").exists():
        if _has_chief():
            tuner.save()
            run_chief(oracle)
        else:
            tuner.search(verbose=0)

    finished = {trial.trial_id: trial for trial in oracle.trials.values() if trial.status == "COMPLETED"}
    rows = ranked_trials([_row(trial, searched(trial), baseline.plan.epochs) for trial in finished.values()], folder)
    best = finished[rows[0]["trial"]]
    write_trials(rows, list({name: None for trial in finished.values() for name in searched(trial)}), folder)

    # With no validation data left to fit a temperature on, the winning trial's is used.
    final = {"validation": 0, "temperature": rows[0]["temperature"], "epochs": baseline.plan.epochs}
    job = hypermodel.job(best.hyperparameters, **final)
    write_json(folder / RECIPE_FILE, as_json(job.plan.recipe.to_dict()))
    winner = run_job(job, folder / "final", Team(strategy), verbose)
    run_folder.save_model(folder, winner)
    result = dict(rows[0])
    if "test" in hypermodel.dataset.readers:
        report = evaluate(winner, hypermodel.dataset, "test")
        result["test_accuracy"] = report["accuracy"]
        if report.get("copies"):
            result.update(copies=report["copies"], test_accuracy_without_copies=report["accuracy_without_copies"])
    write_json(folder / RESULT_FILE, result)
    return winner


def _row(trial: "Trial", values: Json, epochs: int) -> Json:
    names = ("val_accuracy", "val_loss", "temperature")
    metrics = {
        name: float(trial.metrics.get_last_value(name)) if trial.metrics.exists(name) else None for name in names
    }
    epochs = trial.hyperparameters.values.get("tuner/epochs", epochs)
    return {"trial": trial.trial_id, **values, "epochs": epochs, **metrics}
