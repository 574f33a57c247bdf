"""Runs keras-tuner's oracles over `HyperNIN`."""

import contextlib
import io
import sys
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from keras_nin.training.hypermodel import HyperNIN, keras_tuner


def make_oracle(search: str, trials: int, epochs: int, seed: int, stamp: str) -> Any:
    space = keras_tuner.HyperParameters()
    space.Fixed("search", stamp)
    # keras-tuner reads a seed of 0 as no seed.
    shared = {"objective": keras_tuner.Objective("val_accuracy", "max"), "seed": seed + 1, "hyperparameters": space}
    if search == "hyperband":
        oracle = keras_tuner.oracles.HyperbandOracle(max_epochs=epochs, hyperband_iterations=None, **shared)
        oracle.max_trials = trials
        return oracle
    if search == "random":
        return keras_tuner.oracles.RandomSearchOracle(max_trials=trials, **shared)
    return keras_tuner.oracles.BayesianOptimizationOracle(max_trials=trials, num_initial_points=6, **shared)


class Search(keras_tuner.Tuner):  # type: ignore[name-defined]
    """Every trial starts from scratch, Hyperband's later rounds too, so workers need no shared disk.

    A digest of the chief's settings travels with each trial. A worker has its own as `stamp`, and refuses another.
    """

    def __init__(
        self,
        oracle: Any,
        hypermodel: HyperNIN,
        folder: Path,
        strategy: tf.distribute.Strategy,
        verbose: bool,
        stamp: str | None = None,
    ) -> None:
        self.strategy = strategy
        self.stamp = stamp
        self.verbose = verbose
        with contextlib.redirect_stdout(io.StringIO()):  # It announces a resumed search on standard output.
            super().__init__(oracle, hypermodel, directory=str(folder), project_name="tuner")
        # keras-tuner reloads only what a process of the same name wrote, and would write over the rest.
        if not oracle.trials and (folder / "tuner/oracle.json").exists():
            oracle.reload()

    def run_trial(self, trial: Any, **kwargs: Any) -> dict[str, float]:
        hp = trial.hyperparameters
        if self.stamp and hp.values["search"] != self.stamp:
            raise keras_tuner.errors.FatalValueError("This worker's model, data or recipe differs from the chief's.")
        try:
            keras.utils.clear_session()  # Memory would otherwise grow with every trial.
            model = self.hypermodel.build(hp, self.strategy)
            result: dict[str, float] = self.hypermodel.fit(hp, model, epochs=hp.values.get("tuner/epochs"))
        except Exception as error:  # keras-tuner would hide it and try the next.
            errors = keras_tuner.errors
            fatal = errors.FatalValueError if isinstance(error, ValueError) else errors.FatalRuntimeError
            raise fatal(str(error)) from error
        if self.verbose:
            values = "  ".join(f"{name} {value:.3g}" for name, value in searched(trial).items())
            print(f"trial {trial.trial_id}  {values}  val_accuracy {result['val_accuracy']:.4f}", file=sys.stderr)
        return result


def restamp(oracle: Any, stamp: str) -> None:
    """Give a reloaded search this release's digest of its settings, which is the one that workers expect."""
    for hp in (oracle.hyperparameters, *(trial.hyperparameters for trial in oracle.trials.values())):
        hp.values["search"] = hp.space[0].value = stamp


def searched(trial: Any) -> dict[str, Any]:
    return {k: v for k, v in trial.hyperparameters.values.items() if k != "search" and not k.startswith("tuner/")}
