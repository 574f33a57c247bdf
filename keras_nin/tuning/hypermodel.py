"""The paper's search space for keras-tuner."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import keras
import tensorflow as tf

from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.graph.inspection import blueprint_of
from keras_nin.models.loading import FAMILIES, ModelLike
from keras_nin.training.callbacks import FollowPlan, StopOnDivergence, TrainingDiverged
from keras_nin.training.finishing import finish
from keras_nin.training.fitting import compile_learner, fit, make_learner
from keras_nin.training.history import History
from keras_nin.training.job import Job, job_for
from keras_nin.training.learner import Learner
from keras_nin.training.pins import Pins
from keras_nin.training.presets import RecipeLike, find_recipe, recipe_for_built
from keras_nin.training.recipe import Recipe
from keras_nin.training.seeding import seeded
from keras_nin.training.start import family_named
from keras_nin.training.team import Team
from keras_nin.tuning.trials import Also, Builder
from keras_nin_lite.checks import check_choice, require
from keras_nin_lite.files import Json
from keras_nin_lite.metrics import score

if TYPE_CHECKING:
    import keras_tuner
else:
    keras_tuner = require("keras_tuner", "tune")

# The other columns of `trials.csv`, and the search's own stamp.
RESERVED = frozenset(
    ("trial", "epochs", "val_accuracy", "val_loss", "temperature", "search", "learning_rate", "weight_decay")
)


class HyperNIN(keras_tuner.HyperModel):
    """Searches each mlpconv's receptive field and the weight decay, as the NIN paper did, for any keras-tuner tuner.

    A kernel is tried at its own size and 2 either side. `search` needs no data, and the objective is `"val_accuracy"`.

    Args:
        model: `"family"` or `"family:variant"`, or a function from hyperparameters to a model, which is then the space.
        data, recipe: as for `train`.
        also: what else to search.
        pins: those of a stored search, which `tune` passes.
        **changes: fields of the recipe, such as `epochs`.

    Example:
        >>> hypermodel = keras_nin.HyperNIN("nin", "mnist", epochs=2)  # doctest: +SKIP
        >>> keras_tuner.RandomSearch(hypermodel, "val_accuracy").search()  # doctest: +SKIP
    """

    def __init__(
        self,
        model: str | Builder = "nin",
        data: DataLike = "cifar10",
        recipe: RecipeLike = "fast",
        also: Sequence[Also] = (),
        *,
        pins: Pins | None = None,
        **changes: object,
    ) -> None:
        super().__init__()
        self.dataset = load_dataset(data)
        self.model = model
        self.also = sorted(also)
        self.pins = pins or Pins()
        self.declared = keras_tuner.HyperParameters()
        if callable(model) and not isinstance(model, keras.Model):
            first = self._built(self.declared, 0)
            asked = recipe_for_built(first, recipe, changes)
            if taken := RESERVED.intersection(self.declared.values):
                raise ValueError(f"`tune` uses the names {sorted(taken)} itself. Rename yours, or see `also`.")
        elif named := family_named(model, self.dataset):
            first = model
            asked = find_recipe(recipe, named[0].name, named[1]).replace(**changes)
        else:
            raise ValueError(
                f"A search builds new networks, so `model` is one of {list(FAMILIES)}, or a function from "
                f"hyperparameters to a model. Received: {model}"
            )
        if callable(model) and not self.declared.space and not also:
            raise ValueError(
                "The function asks for no hyperparameter, such as `hp.Int(...)`, so there is nothing to search."
            )
        self.baseline = job_for(first, self.dataset, recipe, changes, self.pins)
        self.options = {} if callable(model) else blueprint_of(self.baseline.start)["options"]
        self.base_recipe = asked.replace(mirror=self.baseline.plan.recipe.mirror)
        for name in also:
            check_choice("also", name, ["learning_rate", "weight_decay", *({"dropout"} & self.options.keys())])
        if not self.baseline.data.validation:
            raise ValueError("A search chooses on validation data, so it needs some, and `validation` cannot be 0.")

    def recipe(self, hp: keras_tuner.HyperParameters) -> Recipe:
        """The recipe that a set of hyperparameters stands for."""
        own = self.baseline.plan.recipe
        assert own.learning_rate
        options: Json = {}
        changes = {}
        if self.options:
            options["kernel_sizes"] = [
                hp.Int(f"kernel_size_{number}", max(size - 2, 1), size + 2, step=2, default=size)
                for number, size in enumerate(self.options["kernel_sizes"], 1)
            ]
        if self.options or "weight_decay" in self.also:
            # Muon's and AdamW's decay is multiplied by the rate, and so takes larger figures than L2 does.
            least, most = (1e-3, 1.0) if own.optimizer in ("muon", "adamw") else (1e-6, 1e-2)
            changes["weight_decay"] = hp.Float("weight_decay", least, most, sampling="log")
        if "learning_rate" in self.also:
            rate = own.learning_rate
            changes["learning_rate"] = hp.Float("learning_rate", rate / 8, rate * 3, sampling="log", default=rate)
        if "dropout" in self.also:
            options["dropout"] = hp.Float("dropout", 0.0, 0.5)
        return self.base_recipe.replace(options=options, **changes)

    def _built(self, hp: keras_tuner.HyperParameters, seed: int) -> ModelLike:
        if not callable(self.model):
            return self.model
        with seeded(seed):
            built = self.model(hp)
        if not isinstance(built, keras.Model):
            raise ValueError(f"The function must return a Keras model of 0-255 pixels. It returned: {built!r}")
        return built

    def job(self, hp: keras_tuner.HyperParameters, **changes: object) -> Job:
        model = self._built(hp, self.base_recipe.seed)
        # A user's function may change the input size, and the winner has no validation split.
        is_divided_alike = not callable(self.model) and "validation" not in changes
        data = self.baseline.data if is_divided_alike else None
        return job_for(model, self.dataset, self.recipe(hp), changes, self.pins, data)

    def build(self, hp: keras_tuner.HyperParameters, strategy: tf.distribute.Strategy | None = None) -> Learner:
        return make_learner(self.job(hp), strategy or tf.distribute.get_strategy())

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: Learner,
        epochs: int | None = None,
        initial_epoch: int = 0,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        verbose: object = None,
    ) -> dict[str, float]:
        """Every trial gets a whole schedule over its own epochs, so that it is judged annealed."""
        job = self.job(hp, epochs=max(epochs - initial_epoch, 1)) if epochs else self.job(hp)
        compile_learner(model, job, model.distribute_strategy)
        with seeded(job.plan.recipe.seed):
            try:
                fit(
                    job,
                    model,
                    Team(model.distribute_strategy),
                    [*callbacks, StopOnDivergence(), FollowPlan(job.plan, History())],
                )
            except TrainingDiverged:  # That is a result. keras-tuner would end the search after three errors.
                return {"val_accuracy": 0.0}
            finished = finish(job, model.network)
        scores = score(finished.probabilities, job.data.validation.labels)
        return {"val_accuracy": scores["accuracy"], "val_loss": scores["loss"], "temperature": finished.temperature}
