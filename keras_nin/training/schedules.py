"""The learning rate over time."""

from collections.abc import Sequence

import keras
from keras import ops

from keras_nin.layers.types import Tensor
from keras_nin.training.recipe import Recipe

WARMUP_STEPS = 20


class WarmupLinear(keras.optimizers.schedules.LearningRateSchedule):
    def __init__(self, peak: float, steps: int, warmup: int) -> None:
        self.peak = peak
        self.steps = steps
        self.warmup = warmup

    def __call__(self, step: Tensor) -> Tensor:
        step = ops.cast(step, "float32")
        return self.peak * ops.minimum((step + 1) / (self.warmup + 1), 1 - step / self.steps)

    def get_config(self) -> dict[str, float]:
        return {"peak": self.peak, "steps": self.steps, "warmup": self.warmup}


def make_schedule(recipe: Recipe, peak: float, steps: int) -> float | keras.optimizers.schedules.LearningRateSchedule:
    warmup = min(WARMUP_STEPS, steps // 5)
    if isinstance(recipe.schedule, dict):
        try:
            return keras.optimizers.schedules.deserialize(recipe.schedule)
        except (TypeError, ValueError):
            raise ValueError(f"Keras cannot make a schedule of {recipe.schedule}.") from None
    if recipe.schedule == "linear":
        return WarmupLinear(peak, steps, warmup)
    if recipe.schedule == "cosine":
        return keras.optimizers.schedules.CosineDecay(0.0, steps - warmup, warmup_target=peak, warmup_steps=warmup)
    return peak


def plateaus(accuracies: Sequence[float], patience: int) -> int:
    """How many times training accuracy has gone `patience` epochs without a new best.

    It comes from the history, so a resumed run needs no further state. `ReduceLROnPlateau` would forget its own.
    """
    count = 0
    best = -1.0
    waited = 0
    for accuracy in accuracies:
        best, waited = (accuracy, 0) if accuracy > best + 1e-3 else (best, waited + 1)
        if waited == patience:
            count = count + 1
            waited = 0
    return count
