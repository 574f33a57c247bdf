"""From a folder of pictures to a model of them."""

import sys
from collections.abc import Sequence

import keras

from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.graph.inspection import frame_of
from keras_nin.inference.evaluation import evaluate
from keras_nin.models.loading import ModelLike, load_model
from keras_nin.training.callbacks import check_callbacks
from keras_nin.training.hardware import make_strategy
from keras_nin.training.job import Job, Origin, divide, make_job
from keras_nin.training.pins import Pins
from keras_nin.training.presets import RecipeLike, recipe_for_built
from keras_nin.training.recipe import Recipe
from keras_nin.training.run_folder import working_folder
from keras_nin.training.seeding import seeded
from keras_nin.training.statistics import probabilities_of
from keras_nin.training.team import Team
from keras_nin.training.trainer import run_job
from keras_nin.transfer import defaults, dinov2
from keras_nin.transfer.frozen import run_frozen
from keras_nin.transfer.head import SOLVERS, Solver, fit_head, with_new_head
from keras_nin.transfer.teaching import with_taught_pictures
from keras_nin.transfer.timing import sized_to
from keras_nin_lite.checks import check_choice
from keras_nin_lite.confusion import plot_confusion
from keras_nin_lite.files import Json, PathLike, write_json
from keras_nin_lite.locations import RESULT_FILE, RUN_FILE
from keras_nin_lite.metrics import report


def finetune(
    model: ModelLike | None = None,
    data: DataLike | None = None,
    out: PathLike | None = None,
    recipe: RecipeLike | None = None,
    *,
    minutes: float | None = None,
    teacher: str | None = None,
    unlabelled: PathLike | None = None,
    solver: Solver = "lbfgs",
    replicas: int | None = None,
    callbacks: Sequence[keras.callbacks.Callback] = (),
    verbose: bool = True,
    **changes: object,
) -> keras.Model:
    """Give a pretrained model the classes of `data`.

    A new class layer is fitted to the frozen features, and saved. Then the network is trained, and whichever of the two
    does better on validation data is kept. DINOv2 stays frozen.

    Args:
        model: what `load_model` takes, of 0-255 pixels and with or without its top; or `"dinov2"`, or a folder that
            holds its file. The default is `"fastnin:photos"`.
        data: what `load_dataset` takes.
        out: the run folder. Calling again goes on from the last whole epoch. `None` keeps nothing.
        recipe: as for `train`. The default is made for fine-tuning.
        minutes: train for about this long on this computer, in place of `epochs`.
        teacher: `"dinov2"` or its folder, which learns the classes and labels the `unlabelled` pictures. Any other is
            the recipe's `teacher`.
        unlabelled: a folder of more pictures of the same classes.
        solver: fits the new class layer, by L-BFGS or by conjugate gradient.
        replicas, callbacks, verbose: as for `train`.
        **changes: fields of the recipe, such as `epochs`.

    Returns:
        The plain float32 model. `model.report` is as `evaluate` gives, on the test split if there is one.

    Example:
        >>> model = keras_nin.finetune(data="flowers", out="runs/flowers")  # doctest: +SKIP
    """
    check_choice("solver", solver, SOLVERS)
    if data is None:
        raise ValueError("Say what to learn: `data=` is a folder of class folders, or whatever `load_dataset` takes.")
    is_frozen = dinov2.names_dinov2(model)
    if dinov2.names_dinov2(teacher) != (unlabelled is not None):
        raise ValueError("`teacher='dinov2'` teaches by labelling the `unlabelled` pictures, so give both or neither.")
    if minutes is not None and (not minutes > 0 or "epochs" in changes):
        raise ValueError(f"`minutes` must be above 0, and takes the place of `epochs`. Received: minutes={minutes}")
    if is_frozen and (teacher or minutes or callbacks):
        raise ValueError("DINOv2 only gets a new head, so it takes no `teacher`, `minutes` or `callbacks`.")
    if teacher and unlabelled is None:
        changes["teacher"] = teacher
    check_callbacks(callbacks)
    team = Team(make_strategy(replicas))

    with seeded(0), working_folder(out, RUN_FILE, data) as folder:
        dataset = load_dataset(data)
        dataset.check_trainable()
        pins = Pins.read(folder / RUN_FILE)
        model = pins.resolve(defaults.model_for(pins) if model is None else model)
        base = dinov2.load_dinov2(model, Recipe().replace(**changes).image_size) if is_frozen else load_model(model)
        preset, sizing = defaults.preset_for(base, dataset)
        chosen = recipe_for_built(base, recipe or preset, changes)
        size = defaults.size_for(base, dataset.image_size, chosen.image_size)
        start = with_new_head(base, dataset.class_names, size, pins.inspects_data and dataset.is_writing)

        divided = divide(dataset, start, chosen, pins)
        if "test" in dataset.readers:
            dataset.split("test", frame_of(start))  # An unreadable picture there must not spoil a finished run.
        if verbose:
            print(f"fitting {len(dataset.class_names)} classes to {len(divided.train):,} pictures", file=sys.stderr)
        if teacher and unlabelled is not None:
            divided = with_taught_pictures(divided, frame_of(start), chosen, teacher, unlabelled, folder, verbose)
        negotiable = [] if recipe or is_frozen else [name for name in defaults.NEGOTIABLE if name not in changes]
        origin = Origin.of(model, base, " and a new head")
        job = make_job(start, origin, dataset, chosen, pins, data=divided, sizing=sizing, negotiable=negotiable)

        if is_frozen:
            tuned = run_frozen(job, folder, solver)
        else:
            if not (folder / RESULT_FILE).exists():
                fit_head(start, job.data.train, chosen.balance, solver)
            job = sized_to(minutes, job, folder, team) if minutes else job
            tuned = run_job(job, folder, team, verbose, callbacks, start_competes=True)
        tuned.report = _report(tuned, job)
        write_json(folder / "report.json", tuned.report)
        plot_confusion(tuned.report, folder / "confusion.png")
    return tuned


def _report(tuned: keras.Model, job: Job) -> Json:
    dataset = job.data.dataset
    if "test" in dataset.readers:
        return evaluate(tuned, dataset, "test")
    split = job.data.validation or job.data.train
    name = "validation" if job.data.validation else "train"
    return {**report(probabilities_of(tuned, split), split.labels, dataset.class_names), "split": name}
