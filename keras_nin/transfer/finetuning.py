"""From a folder of pictures to a model of them."""

import sys

import keras

from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.graph.backbone import Backbone
from keras_nin.graph.cards import frame_of
from keras_nin.inference.evaluation import evaluate
from keras_nin.models.loading import ModelLike, load_model
from keras_nin.training.hardware import make_strategy
from keras_nin.training.job import Job, Origin, make_job
from keras_nin.training.pins import Pins
from keras_nin.training.presets import RecipeLike, recipe_for_built
from keras_nin.training.recipe import Recipe
from keras_nin.training.run_folder import working_folder
from keras_nin.training.seeding import seeded
from keras_nin.training.statistics import probabilities_of
from keras_nin.training.trainer import run_job
from keras_nin.transfer.head import SOLVERS, Solver, fit_head, with_new_head
from keras_nin_lite.checks import check_choice
from keras_nin_lite.confusion import plot_confusion
from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.files import Json, PathLike, write_json
from keras_nin_lite.locations import RUN_FILE
from keras_nin_lite.metrics import report

DEFAULT_MODEL = "fastnin:cifar100"
PHOTO_SIZE = 88

# A few thousand photographs are soon memorised, so they are cropped hard. Crops enlarge what they show, and training
# mostly on small images brings it back to the scale of a whole picture.
PHOTOS = Recipe(
    weight_decay=0.04,
    label_smoothing=0.2,
    balance=True,
    zoom=0.55,
    rotation=20,
    lighting=0.25,
    small_share=0.92,
    plain_share=0.0,
)
# Half of a digit may be another digit.
WRITING = PHOTOS.replace(zoom=0.15, rotation=10, small_share=0.0)
# The data may rule these out, unless the user asks for them.
NEGOTIABLE = ("rotation", "lighting", "zoom")


def finetune(
    model: ModelLike = DEFAULT_MODEL,
    data: DataLike | None = None,
    out: PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    solver: Solver = "lbfgs",
    replicas: int | None = None,
    verbose: bool = True,
    **changes: object,
) -> keras.Model:
    """Give a pretrained model the classes of `data`.

    A new class layer is fitted to the frozen features. Then the whole network is trained, and whichever of the two does
    better on validation data is kept.

    Args:
        model: what `load_model` takes. It must take 0-255 pixels, and may lack its top.
        data: a folder of class folders, or a TFDS name.
        out: the run folder. Calling again goes on from the last whole epoch. `None` keeps nothing.
        recipe: as for `train`. The default is made for fine-tuning.
        solver: fits the new class layer, by L-BFGS or by conjugate gradient.
        replicas, verbose: as for `train`.
        **changes: fields of the recipe, such as `epochs`.

    Returns:
        The plain float32 model. `model.report` is as `evaluate` gives, on the test split if there is one.

    Example:
        >>> model = keras_nin.finetune(data="flowers", out="runs/flowers")  # doctest: +SKIP
    """
    check_choice("solver", solver, SOLVERS)
    if data is None:
        raise ValueError("Say what to learn: `data=` is a folder of class folders, or a TFDS name.")
    strategy = make_strategy(replicas)
    with seeded(0), working_folder(out, RUN_FILE, data) as folder:
        dataset = load_dataset(data)
        job = _job(model, dataset, recipe, changes, Pins.read(folder / RUN_FILE))
        if "test" in dataset.readers:
            dataset.split("test", frame_of(job.start))  # An unreadable picture there must not spoil a finished run.
        if verbose:
            print(f"fitting {len(dataset.class_names)} classes to {len(job.data.train):,} pictures", file=sys.stderr)
        fit_head(job.start, job.data.train, job.plan.recipe.balance, solver)
        tuned = run_job(job, folder, strategy, verbose, start_competes=True)
        tuned.report = _report(tuned, job)
        write_json(folder / "report.json", tuned.report)
        plot_confusion(tuned.report, folder / "confusion.png")
    return tuned


def _job(model: ModelLike, dataset: Dataset, recipe: RecipeLike | None, changes: Json, pins: Pins) -> Job:
    dataset.check_trainable()
    model = pins.resolve(model)
    base = load_model(model)
    negotiable = [] if recipe else [name for name in NEGOTIABLE if name not in changes]
    recipe = recipe_for_built(base, recipe or (WRITING if dataset.is_writing else PHOTOS), changes)
    size = _size(base, dataset.image_size, recipe.image_size)
    start = with_new_head(base, dataset.class_names, size, pins.inspects_data and dataset.is_writing)
    origin = Origin.of(model, base, " and a new head")
    return make_job(start, origin, dataset, recipe, pins, finetuning=True, negotiable=negotiable)


def _size(base: keras.Model, data_size: tuple[int, int] | None, asked: int | None) -> tuple[int, int]:
    """Photographs gain from more pixels than a CIFAR network was trained on. Small images and digits do not."""
    frame = frame_of(base)
    own = frame.size
    if own and not Backbone(base).any_size:
        if asked and own != (asked, asked):
            raise ValueError(f"{base.name} takes only {own}. Received: image_size={asked}")
        return own
    if asked:
        return asked, asked
    if own and (max(own) > PHOTO_SIZE or frame.channels == 1):
        return own
    return data_size if data_size and max(data_size) < PHOTO_SIZE else (PHOTO_SIZE, PHOTO_SIZE)


def _report(tuned: keras.Model, job: Job) -> Json:
    dataset = job.data.dataset
    if "test" in dataset.readers:
        return evaluate(tuned, dataset, "test")
    split = job.data.validation or job.data.train
    name = "validation" if job.data.validation else "train"
    return {**report(probabilities_of(tuned, split), split.labels, dataset.class_names), "split": name}
