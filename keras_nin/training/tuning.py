"""The NIN paper's protocol: choose on validation data, train again on all of it, and only then look at test."""

import hashlib
import json
import os
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from keras_nin.common import PathLike, check_choice, check_count
from keras_nin.data.sources import DataLike
from keras_nin.inference.evaluation import evaluate
from keras_nin.models.arguments import as_json
from keras_nin.training import run_folder
from keras_nin.training.hardware import make_strategy
from keras_nin.training.job import Job
from keras_nin.training.presets import RecipeLike
from keras_nin.training.recipe import Recipe
from keras_nin.training.trainer import run_job, working_folder
from keras_nin.training.trials import write_trials


def tune(
    model: str = "nin",
    data: DataLike = "cifar10",
    out: PathLike | None = None,
    recipe: RecipeLike = "fast",
    *,
    trials: int = 20,
    search: str = "bayesian",
    also: Sequence[str] = (),
    replicas: int | None = None,
    verbose: bool = True,
    **changes: Any,
) -> keras.Model | None:
    """Search `HyperNIN`'s space, and return the winner trained from scratch on training and validation data.

    `search` is `"bayesian"`, `"hyperband"` or `"random"`. Calling again goes on from the last whole trial. A
    keras-tuner worker returns `None`: the chief writes the results. The other arguments are those of `train`.

    Example:
        >>> model = keras_nin.tune("nin", "mnist", "runs/search", trials=20, epochs=2)  # doctest: +SKIP
    """
    check_count("trials", trials)
    check_choice("search", search, ("bayesian", "hyperband", "random"))
    strategy = make_strategy(replicas)
    # keras-tuner is an extra.
    from keras_nin.training.hypermodel import HyperNIN
    from keras_nin.training.search import Search, make_oracle, restamp, searched

    hypermodel = HyperNIN(model, data, recipe, also, **changes)
    baseline = hypermodel.baseline
    identity = {**baseline.identity(), "search": search, "trials": trials, "also": hypermodel.also}
    stamp = _stamp(identity)
    assert baseline.recipe.epochs
    oracle = make_oracle(search, trials, baseline.recipe.epochs, baseline.recipe.seed, stamp)

    if "KERASTUNER_ORACLE_IP" in os.environ and "chief" not in os.environ.get("KERASTUNER_TUNER_ID", ""):
        with tempfile.TemporaryDirectory() as scratch:
            Search(oracle, hypermodel, Path(scratch), strategy, verbose, stamp).search(verbose=0)
        return None

    with working_folder(out, "search.json", data) as folder, run_folder.locked(folder):
        run_folder.claim(folder, "search.json", identity)
        tuner = Search(oracle, hypermodel, folder, strategy, verbose)
        restamp(oracle, stamp)
        if not (folder / "trials.csv").exists():  # A chief would otherwise wait for workers that have gone.
            tuner.search(verbose=0)
        ranked = [trial for trial in oracle.get_best_trials(trials) if trial.status == "COMPLETED"]
        rows = [_row(trial, searched(trial), baseline.recipe.epochs) for trial in ranked]
        write_trials(rows, list(searched(ranked[0])), folder)

        # With no validation data left to fit a temperature on, the winning trial's is used.
        best = hypermodel.recipe(ranked[0].hyperparameters).replace(validation=0, temperature=rows[0]["temperature"])
        job = Job.create(model, hypermodel.dataset, best.with_defaults(epochs=baseline.recipe.epochs))
        run_folder.write_json(folder / "recipe.json", as_json(job.recipe.to_dict()))
        winner = run_job(job, folder / "final", strategy, verbose)
        run_folder.save_model(folder, winner)
        has_test = "test" in hypermodel.dataset.readers
        test = {"test_accuracy": evaluate(winner, hypermodel.dataset, "test")["accuracy"]} if has_test else {}
        run_folder.write_json(folder / "result.json", {**rows[0], **test})
    return winner


def _stamp(identity: dict[str, Any]) -> str:
    """Fields at their defaults are left out, so that a stored search survives a new field."""
    defaults = Recipe().to_dict()
    chosen = {name: value for name, value in identity["recipe"].items() if value != defaults[name]}
    return hashlib.sha256(json.dumps({**identity, "recipe": chosen}, sort_keys=True).encode()).hexdigest()[:12]


def _row(trial: Any, values: dict[str, Any], epochs: int) -> dict[str, Any]:
    names = ("val_accuracy", "val_loss", "temperature")
    metrics = {
        name: float(trial.metrics.get_last_value(name)) if trial.metrics.exists(name) else None for name in names
    }
    epochs = trial.hyperparameters.values.get("tuner/epochs", epochs)
    return {"trial": trial.trial_id, **values, "epochs": epochs, **metrics}
