"""Makes a recipe's optimiser."""

import inspect
from collections.abc import Sequence

import keras

from keras_nin.training.muon import Muon
from keras_nin.training.recipe import Recipe
from keras_nin.training.schedules import make_schedule
from keras_nin_lite.files import Json


def l2_decay(recipe: Recipe) -> float:
    """The part of the weight decay that belongs in the loss. `SGD(weight_decay=)` would bypass momentum."""
    own = recipe.optimizer == "muon" or isinstance(keras_optimizer(recipe), keras.optimizers.AdamW)
    return 0.0 if own else recipe.weight_decay or 0.0


def keras_optimizer(recipe: Recipe) -> keras.Optimizer:
    try:
        return keras.optimizers.get(recipe.optimizer)
    except (TypeError, ValueError):
        raise ValueError(
            f"`optimizer` must be 'muon', or a Keras optimiser's name or config. Received: {recipe.optimizer!r}"
        ) from None


def make_optimizer(recipe: Recipe, steps: int, head: Sequence[keras.Variable], precision: str) -> keras.Optimizer:
    assert recipe.learning_rate and recipe.weight_decay is not None
    arguments: Json = {"learning_rate": make_schedule(recipe, float(recipe.learning_rate), steps)}
    if recipe.average:
        arguments.update(use_ema=True, ema_momentum=recipe.average)
    if recipe.momentum is not None:
        arguments["momentum"] = float(recipe.momentum)
    if recipe.optimizer == "muon":
        dtype = "bfloat16" if precision == "mixed_bfloat16" else "float32"
        own = {"kernel_decay": recipe.weight_decay, "head": head, "head_rate": recipe.head_rate}
        return Muon(peak_rate=recipe.learning_rate, iteration_dtype=dtype, **own, **arguments)  # type: ignore[arg-type]
    template = keras_optimizer(recipe)
    if "momentum" not in inspect.signature(type(template)).parameters:
        arguments.pop("momentum", None)
    if isinstance(template, keras.optimizers.AdamW):
        arguments["weight_decay"] = recipe.weight_decay
    return type(template)(**{**template.get_config(), **arguments})
