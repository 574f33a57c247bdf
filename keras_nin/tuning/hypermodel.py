"""The paper's search space for keras-tuner."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

import keras
import tensorflow as tf

from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.graph.inspection import blueprint_of
from keras_nin.models.loading import FAMILIES
from keras_nin.training.callbacks import FollowPlan, StopOnDivergence, TrainingDiverged
from keras_nin.training.finishing import finish
from keras_nin.training.fitting import compile_learner, fit, make_learner
from keras_nin.training.history import History
from keras_nin.training.job import Job, job_for
from keras_nin.training.learner import Learner
from keras_nin.training.pins import Pins
from keras_nin.training.presets import RecipeLike, find_recipe
from keras_nin.training.recipe import Recipe
from keras_nin.training.seeding import seeded
from keras_nin.training.start import family_named
from keras_nin_lite.checks import check_choice, require
from keras_nin_lite.files import Json
from keras_nin_lite.metrics import score

if TYPE_CHECKING:
    import keras_tuner
else:
    keras_tuner = require("keras_tuner", "tune")


class HyperNIN(keras_tuner.HyperModel):
    """Searches each mlpconv's receptive field and the weight decay, as the NIN paper did, for any keras-tuner tuner.

    A kernel is tried at its own size and 2 either side. `search` needs no data, and the objective is `"val_accuracy"`.

    Args:
        model: `"family"` or `"family:variant"`.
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
        model: str = "nin",
        data: DataLike = "cifar10",
        recipe: RecipeLike = "fast",
        also: Sequence[Literal["learning_rate", "dropout"]] = (),
        *,
        pins: Pins | None = None,
        **changes: object,
    ) -> None:
        super().__init__()
        self.dataset = load_dataset(data)
        if not (named := family_named(model, self.dataset)):
            raise ValueError(f"A search builds new networks, so `model` is one of {list(FAMILIES)}. Received: {model}")
        family, variant = named
        self.model = model
        self.also = sorted(also)
        self.baseline = job_for(model, self.dataset, recipe, changes, pins or Pins())
        self.options = blueprint_of(self.baseline.start)["options"]
        asked = find_recipe(recipe, family.name, variant).replace(**changes)
        self.base_recipe = asked.replace(mirror=self.baseline.plan.recipe.mirror)
        for name in also:
            check_choice("also", name, ["learning_rate", *(["dropout"] if "dropout" in self.options else [])])
        if not self.baseline.data.validation:
            raise ValueError("A search chooses on validation data, so it needs some, and `validation` cannot be 0.")

    def recipe(self, hp: keras_tuner.HyperParameters) -> Recipe:
        """The recipe that a set of hyperparameters stands for."""
        sizes = [
            hp.Int(f"kernel_size_{number}", max(size - 2, 1), size + 2, step=2, default=size)
            for number, size in enumerate(self.options["kernel_sizes"], 1)
        ]
        own = self.baseline.plan.recipe
        assert own.learning_rate
        # Muon's and AdamW's decay is multiplied by the rate, and so takes larger figures than L2 does.
        least, most = (1e-3, 1.0) if own.optimizer in ("muon", "adamw") else (1e-6, 1e-2)
        changes = {"weight_decay": hp.Float("weight_decay", least, most, sampling="log")}
        options: Json = {"kernel_sizes": sizes}
        if "learning_rate" in self.also:
            rate = own.learning_rate
            changes["learning_rate"] = hp.Float("learning_rate", rate / 8, rate * 3, sampling="log", default=rate)
        if "dropout" in self.also:
            options["dropout"] = hp.Float("dropout", 0.0, 0.5)
        return self.base_recipe.replace(options=options, **changes)

    def _job(self, hp: keras_tuner.HyperParameters, **changes: object) -> Job:
        return job_for(self.model, self.dataset, self.recipe(hp), changes, self.baseline.pins, self.baseline.data)

    def build(self, hp: keras_tuner.HyperParameters, strategy: tf.distribute.Strategy | None = None) -> Learner:
        return make_learner(self._job(hp), strategy or tf.distribute.get_strategy())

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
        job = self._job(hp, epochs=max(epochs - initial_epoch, 1)) if epochs else self._job(hp)
        compile_learner(model, job, model.distribute_strategy)
        with seeded(job.plan.recipe.seed):
            try:
                fit(job, model, [*callbacks, StopOnDivergence(), FollowPlan(job.plan, History())])
            except TrainingDiverged:  # That is a result. keras-tuner would end the search after three errors.
                return {"val_accuracy": 0.0}
            finished = finish(job, model.network)
        scores = score(finished.probabilities, job.data.validation.labels)
        return {"val_accuracy": scores["accuracy"], "val_loss": scores["loss"], "temperature": finished.temperature}
