"""Runs keras-tuner's oracles over `HyperNIN`."""

import contextlib
import gc
import hashlib
import io
import json
import sys
from pathlib import Path
from typing import TypeAlias

import tensorflow as tf

from keras_nin.training.recipe import Recipe
from keras_nin.tuning.hypermodel import HyperNIN, keras_tuner
from keras_nin.tuning.trials import shown
from keras_nin_lite.files import Json

Trial: TypeAlias = keras_tuner.engine.trial.Trial

# The fixed hyperparameter that carries the chief's stamp to the workers.
STAMP = "search"


def stamp_of(identity: Json) -> str:
    """A search's format, and a digest of its settings. Fields at their defaults are left out, so new ones may come."""
    defaults = Recipe().to_dict()
    chosen = {name: value for name, value in identity["recipe"].items() if value != defaults[name]}
    digest = hashlib.sha256(json.dumps({**identity, "recipe": chosen}, sort_keys=True).encode()).hexdigest()[:12]
    return " ".join([str(identity["format"]), digest, *identity.get("checkpoints", ())])


def make_oracle(hypermodel: HyperNIN, search: str, trials: int, stamp: str) -> keras_tuner.Oracle:
    space = keras_tuner.HyperParameters()
    space.Fixed(STAMP, stamp)
    space.merge(hypermodel.declared)
    hypermodel.recipe(space)  # Asking for each value declares it.
    plan = hypermodel.baseline.plan
    # keras-tuner reads a seed of 0 as no seed.
    seed = plan.recipe.seed + 1
    shared = {"objective": keras_tuner.Objective("val_accuracy", "max"), "seed": seed, "hyperparameters": space}
    if search == "hyperband":
        oracle = keras_tuner.oracles.HyperbandOracle(max_epochs=plan.epochs, hyperband_iterations=None, **shared)
        oracle.max_trials = trials
        return oracle
    if search == "random":
        return keras_tuner.oracles.RandomSearchOracle(max_trials=trials, **shared)
    return keras_tuner.oracles.BayesianOptimizationOracle(max_trials=trials, num_initial_points=6, **shared)


class Search(keras_tuner.Tuner):
    """Every trial starts from scratch, Hyperband's later rounds too, so workers need no shared disk."""

    def __init__(
        self,
        oracle: keras_tuner.Oracle,
        hypermodel: HyperNIN,
        folder: Path,
        strategy: tf.distribute.Strategy,
        verbose: bool,
    ) -> None:
        self.space = hypermodel
        self.strategy = strategy
        self.verbose = verbose
        stamp = oracle.hyperparameters.values[STAMP]
        # Given the hypermodel, keras-tuner would clear the caller's Keras session before each build.
        with contextlib.redirect_stdout(io.StringIO()):  # It announces a resumed search on standard output.
            super().__init__(oracle, directory=str(folder), project_name="tuner")
        # keras-tuner reloads only what a process of the same name wrote, and would write over the rest.
        if not oracle.trials and (folder / "tuner/oracle.json").exists():
            oracle.reload()
        # A reloaded search gets this release's stamp, which is the one that workers expect.
        for hp in (oracle.hyperparameters, *(trial.hyperparameters for trial in oracle.trials.values())):
            hp.values[STAMP] = hp.space[0].value = stamp

    def run_trial(self, trial: Trial, verbose: int = 0) -> dict[str, float]:
        hp = trial.hyperparameters
        gc.collect()  # The last trial's graphs are in cycles, and memory would grow with every trial.
        try:
            result = self.space.fit(hp, self.space.build(hp, self.strategy), epochs=hp.values.get("tuner/epochs"))
        except Exception as error:  # keras-tuner would hide it and try the next.
            errors = keras_tuner.errors
            fatal = errors.FatalValueError if isinstance(error, ValueError) else errors.FatalRuntimeError
            raise fatal(str(error)) from error
        if self.verbose:
            values = "  ".join(f"{name} {shown(value)}" for name, value in searched(trial).items())
            print(f"trial {trial.trial_id}  {values}  val_accuracy {result['val_accuracy']:.4f}", file=sys.stderr)
        return result


def searched(trial: Trial) -> Json:
    return {k: v for k, v in trial.hyperparameters.values.items() if k != STAMP and not k.startswith("tuner/")}
