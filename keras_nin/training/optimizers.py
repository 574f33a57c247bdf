"""Makes a recipe's optimiser."""

import inspect
from collections.abc import Sequence
from typing import Any

import keras

from keras_nin.training.muon import Muon
from keras_nin.training.recipe import Recipe
from keras_nin.training.schedules import make_schedule


def optimizer_defaults(recipe: Recipe, steps: int) -> dict[str, float]:
    if recipe.optimizer == "muon":
        # Kernels wander by the rate times the root of the steps, so longer runs want a lower rate.
        rate = round(0.08 * min(1, (1500 / steps) ** 0.4), 4)
        return {"learning_rate": rate, "weight_decay": round(rate * 0.875, 4), "momentum": 0.7}
    return {"learning_rate": round(float(_keras_optimizer(recipe).learning_rate), 8), "weight_decay": 0.0}


def l2_decay(recipe: Recipe) -> float:
    """The part of the weight decay that belongs in the loss. `SGD(weight_decay=)` would bypass momentum."""
    own = recipe.optimizer == "muon" or isinstance(_keras_optimizer(recipe), keras.optimizers.AdamW)
    return 0.0 if own else recipe.weight_decay or 0.0


def _keras_optimizer(recipe: Recipe) -> keras.Optimizer:
    try:
        return keras.optimizers.get(recipe.optimizer)
    except (TypeError, ValueError):
        raise ValueError(
            f"`optimizer` must be 'muon', or a Keras optimiser's name or config. Received: {recipe.optimizer!r}"
        ) from None


def make_optimizer(recipe: Recipe, steps: int, head: Sequence[keras.Variable], precision: str) -> keras.Optimizer:
    assert recipe.learning_rate and recipe.weight_decay is not None
    arguments: dict[str, Any] = {"learning_rate": make_schedule(recipe, float(recipe.learning_rate), steps)}
    if recipe.average:
        arguments.update(use_ema=True, ema_momentum=recipe.average)
    if recipe.momentum is not None:
        arguments["momentum"] = float(recipe.momentum)
    if recipe.optimizer == "muon":
        dtype = "bfloat16" if precision == "mixed_bfloat16" else "float32"
        own = {"kernel_decay": recipe.weight_decay, "head": head, "head_rate": recipe.head_rate}
        return Muon(peak_rate=recipe.learning_rate, iteration_dtype=dtype, **own, **arguments)  # type: ignore[arg-type]
    template = _keras_optimizer(recipe)
    if "momentum" not in inspect.signature(type(template)).parameters:
        arguments.pop("momentum", None)
    if isinstance(template, keras.optimizers.AdamW):
        arguments["weight_decay"] = recipe.weight_decay
    return type(template)(**{**template.get_config(), **arguments})
