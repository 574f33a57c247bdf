"""From a folder of pictures to a model of them."""

import math
import sys
from typing import Any

import keras

from keras_nin.common import PathLike, check_choice
from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.inference.confusion import plot_confusion
from keras_nin.inference.evaluation import evaluate, report
from keras_nin.inference.metrics import probabilities_of
from keras_nin.models.inspection import any_size, frame_of, weights_digest
from keras_nin.models.registry import ModelLike, load_model
from keras_nin.training.hardware import make_strategy
from keras_nin.training.head import SOLVERS, fit_head, with_new_head
from keras_nin.training.job import Job
from keras_nin.training.presets import FINETUNE, FINETUNE_WRITING, RecipeLike, recipe_for_built
from keras_nin.training.recipe import Recipe
from keras_nin.training.run_folder import write_json
from keras_nin.training.trainer import run_job, working_folder

DEFAULT_MODEL = "fastnin:cifar100"
PHOTO_SIZE = 88
IMAGES_SHOWN = 95_000


def finetune(
    model: ModelLike = DEFAULT_MODEL,
    data: DataLike | None = None,
    out: PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    solver: str = "lbfgs",
    replicas: int | None = None,
    verbose: bool = True,
    **changes: Any,
) -> keras.Model:
    """Give a pretrained model the classes of `data`, and return it. `model.report` is as `evaluate` gives.

    A new class layer is fitted to the frozen features by `solver`, `"lbfgs"` or `"cg"`. Then the whole network is
    trained, and whichever of the two does better on validation data is kept. The report is on the test split if there
    is one. The other arguments are those of `train`, but the default recipe is made for fine-tuning.

    Example:
        >>> model = keras_nin.finetune(data="flowers", out="runs/flowers")  # doctest: +SKIP
    """
    check_choice("solver", solver, SOLVERS)
    if data is None:
        raise ValueError("Say what to learn: `data=` is a folder of class folders, or a TFDS name.")
    strategy = make_strategy(replicas)
    with working_folder(out, "run.json", data) as folder:
        dataset = load_dataset(data)
        base = load_model(model)
        dataset.check_trainable()
        recipe = recipe_for_built(base, recipe or (FINETUNE_WRITING if dataset.is_writing else FINETUNE), changes)
        start = with_new_head(base, dataset.class_names, _size(base, dataset.image_size, recipe.image_size))

        frame = frame_of(start)
        train, _ = dataset.for_training(frame, recipe.validation, recipe.seed)
        if "test" in dataset.readers:
            dataset.split("test", frame)  # An unreadable picture there must not spoil a finished run.
        if verbose:
            print(f"fitting {len(dataset.class_names)} classes to {len(train):,} pictures", file=sys.stderr)
        fit_head(start, train, recipe.balance, solver)
        job = Job.create(start, dataset, _sized_for(recipe, len(train)))
        origin = f"weights {weights_digest(base)} and a new head"
        tuned = run_job(job, folder, strategy, verbose, origin, start_competes=True)

        if "test" in dataset.readers:
            tuned.report = evaluate(tuned, dataset, "test")
        else:
            name, split = ("validation", job.validation) if job.validation else ("train", train)
            tuned.report = {**report(probabilities_of(tuned, split), split.labels, dataset.class_names), "split": name}
        write_json(folder / "report.json", tuned.report)
        plot_confusion(tuned.report, folder / "confusion.png")
    return tuned


def _sized_for(recipe: Recipe, pictures: int) -> Recipe:
    """Few pictures cannot teach again what large steps would make the network forget."""
    rate = {"learning_rate": round(min(max(pictures / 50_000, 0.006), 0.04), 4)} if recipe.optimizer == "muon" else {}
    epochs = min(max(math.ceil(IMAGES_SHOWN / pictures), 3), 40)
    return recipe.with_defaults(epochs=epochs, batch_size=min(max(pictures // 192 * 8, 32), 96), **rate)


def _size(base: keras.Model, data_size: tuple[int, int] | None, asked: int | None) -> tuple[int, int]:
    """Photographs gain from more pixels than a CIFAR network was trained on. Small images and digits do not."""
    own = frame_of(base).size
    if own and not any_size(base):
        return own
    if asked:
        return asked, asked
    if own and (max(own) > PHOTO_SIZE or frame_of(base).channels == 1):
        return own
    return data_size if data_size and max(data_size) < PHOTO_SIZE else (PHOTO_SIZE, PHOTO_SIZE)
