"""What happens between the steps and epochs of a run."""

import math
import sys
import time
from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from tqdm import tqdm

from keras_nin.training.recipe import Recipe
from keras_nin.training.run_folder import History
from keras_nin.training.schedules import plateaus


class TrainingDiverged(ArithmeticError):
    """The loss or the weights stopped being finite."""


class Steward(keras.callbacks.Callback):
    """Keeps the history, stops a run that diverges, drops the rate on plateaus, and calls `save` each good epoch."""

    def __init__(self, recipe: Recipe, history: History, save: Callable[[], None] = lambda: None) -> None:
        super().__init__()
        self.recipe = recipe
        self.history = history
        self.save = save

    def _plateaus(self) -> int:
        on_plateaus = self.recipe.schedule == "plateau"
        return plateaus(self.history.get("accuracy", ()), self.recipe.patience) if on_plateaus else 0

    @property
    def is_done(self) -> bool:
        epochs = len(self.history.get("loss", ()))
        return epochs == self.recipe.epochs or self._plateaus() > self.recipe.plateau_drops

    def on_epoch_begin(self, epoch: int, logs: Any = None) -> None:
        self.epoch = epoch + 1
        self.began = time.monotonic()
        self.optimizer = getattr(self.model.optimizer, "inner_optimizer", self.model.optimizer)
        if self.recipe.schedule == "plateau" and self.recipe.learning_rate:
            self.optimizer.learning_rate = self.recipe.learning_rate / 10 ** self._plateaus()
        self.rate = float(np.asarray(self.optimizer.learning_rate))

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if not math.isfinite(logs["loss"]):
            self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        # ReLU can turn NaN into 0, so a finite loss does not prove that the weights are finite.
        if not all(np.isfinite(value).all() for value in (*logs.values(), *self.model.network.get_weights())):
            raise TrainingDiverged(
                f"The loss became NaN or infinite in epoch {self.epoch}. Try a lower learning rate, in a new folder."
            )
        for key, value in {**logs, "learning_rate": self.rate, "seconds": time.monotonic() - self.began}.items():
            self.history.setdefault(key, []).append(float(value))
        self.save()
        self.model.stop_training = self.is_done


class Progress(keras.callbacks.Callback):
    """One bar for the whole run and one line for each epoch, on standard error."""

    def __init__(self, first_epoch: int) -> None:
        super().__init__()
        self.first_epoch = first_epoch

    def on_train_begin(self, logs: Any = None) -> None:
        steps = self.params["steps"]
        interval = 0.2 if sys.stderr.isatty() else 60
        total = steps * self.params["epochs"]
        done = steps * self.first_epoch
        self.bar = tqdm(total=total, initial=done, unit="step", mininterval=interval, maxinterval=60, leave=False)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.bar.update()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        figures = "  ".join(f"{key} {value:.4f}" for key, value in logs.items())
        self.bar.write(f"epoch {epoch + 1}/{self.params['epochs']}  {figures}", file=sys.stderr)

    def on_train_end(self, logs: Any = None) -> None:
        self.bar.close()
