"""The paper's search space for keras-tuner."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf

from keras_nin.common import check_choice, require
from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.inference.metrics import score
from keras_nin.models.inspection import blueprint_of
from keras_nin.models.registry import FAMILIES, parse_name
from keras_nin.training.callbacks import Steward, TrainingDiverged
from keras_nin.training.job import Job
from keras_nin.training.learner import Learner
from keras_nin.training.presets import RecipeLike, find_recipe
from keras_nin.training.recipe import Recipe

keras_tuner = require("keras_tuner", "tune")


class HyperNIN(keras_tuner.HyperModel):  # type: ignore[name-defined]
    """Searches each mlpconv's receptive field and the weight decay, as the NIN paper did, for any keras-tuner tuner.

    A kernel is tried at its own size and 2 either side. `also` adds `"learning_rate"` and `"dropout"`. The other
    arguments are those of `train`. `search` needs no data, and the objective is `"val_accuracy"`.

    Example:
        >>> hypermodel = keras_nin.HyperNIN("nin", "mnist", epochs=2)  # doctest: +SKIP
        >>> keras_tuner.RandomSearch(hypermodel, "val_accuracy").search()  # doctest: +SKIP
    """

    def __init__(
        self,
        model: str = "nin",
        data: DataLike = "cifar10",
        recipe: RecipeLike = "fast",
        also: Sequence[str] = (),
        **changes: Any,
    ) -> None:
        super().__init__()
        if not parse_name(model):
            raise ValueError(f"A search builds new networks, so `model` is one of {list(FAMILIES)}. Received: {model}")
        self.model = model
        self.dataset = load_dataset(data)
        self.also = sorted(also)
        self.baseline = Job.create(model, self.dataset, recipe, **changes)
        blueprint = blueprint_of(self.baseline.start)
        self.options = blueprint["options"]
        self.base_recipe = find_recipe(recipe, blueprint["family"], blueprint["variant"]).replace(**changes)
        for name in also:
            check_choice("also", name, ["learning_rate", *(["dropout"] if "dropout" in self.options else [])])
        if not self.baseline.validation:
            raise ValueError("A search chooses on validation data, so `validation` cannot be 0.")

    def recipe(self, hp: Any) -> Recipe:
        """The recipe that a set of hyperparameters stands for."""
        sizes = [
            hp.Int(f"kernel_size_{number}", max(size - 2, 1), size + 2, step=2, default=size)
            for number, size in enumerate(self.options["kernel_sizes"], 1)
        ]
        own = self.baseline.recipe
        assert own.learning_rate
        # Muon's and AdamW's decay is multiplied by the rate, and so takes larger figures than L2 does.
        least, most = (1e-3, 1.0) if own.optimizer in ("muon", "adamw") else (1e-6, 1e-2)
        changes = {"weight_decay": hp.Float("weight_decay", least, most, sampling="log")}
        options: dict[str, Any] = {"kernel_sizes": sizes}
        if "learning_rate" in self.also:
            rate = own.learning_rate
            changes["learning_rate"] = hp.Float("learning_rate", rate / 8, rate * 3, sampling="log", default=rate)
        if "dropout" in self.also:
            options["dropout"] = hp.Float("dropout", 0.0, 0.5)
        return self.base_recipe.replace(options=options, **changes)

    def build(self, hp: Any, strategy: tf.distribute.Strategy | None = None) -> Learner:
        return Job.create(self.model, self.dataset, self.recipe(hp)).learner(strategy or tf.distribute.get_strategy())

    def fit(
        self,
        hp: Any,
        model: Learner,
        epochs: int | None = None,
        initial_epoch: int = 0,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        verbose: Any = None,
    ) -> dict[str, float]:
        """Every trial gets a whole schedule over its own epochs, so that it is judged annealed."""
        changes = {"epochs": max(epochs - initial_epoch, 1)} if epochs else {}
        job = Job.create(self.model, self.dataset, self.recipe(hp), **changes)
        job.compile(model, model.distribute_strategy)
        try:
            job.fit(model, [*callbacks, Steward(job.recipe, {})])
        except TrainingDiverged:  # That is a result. keras-tuner would end the search after three errors.
            return {"val_accuracy": 0.0}
        _, temperature, probabilities = job.finish(model.network)
        scores = score(probabilities, job.validation.labels)
        return {"val_accuracy": scores["accuracy"], "val_loss": scores["loss"], "temperature": temperature}
