"""Accuracy on labelled data."""

from collections.abc import Sequence

from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.inference.opening import open_predictor
from keras_nin.models.loading import ModelLike
from keras_nin_lite import evaluation
from keras_nin_lite.evaluation import Views
from keras_nin_lite.files import Json


def evaluate(
    model: ModelLike | Sequence[ModelLike],
    data: DataLike | None = None,
    split: str | None = None,
    views: Views = "one",
    class_names: Sequence[str] | None = None,
) -> Json:
    """Score a model, or the mean probabilities of several.

    Args:
        model: as for `predict`, or a list of models.
        data: what `load_dataset` takes. A checkpoint implies its own dataset.
        split: the default is the first that exists of `"test"`, `"validation"` and `"train"`.
        views: `"one"`, or the mean over `"mirror"` or `"ten_crop"` views.
        class_names: for a model that carries none. Without any, it is taken to have the folders in Keras's order.

    Returns:
        `accuracy`, `top5_accuracy`, `loss`, `calibration_error`, `images`, `split`, `class_names`,
        `per_class_accuracy`, and `confusion`, whose rows are the true classes. For a folder that has a training split
        too, `copies` lists the pictures that are also there, and `accuracy_without_copies` leaves them out.

    Example:
        >>> keras_nin.evaluate("nin:cifar10", "cifar10")["images"]  # doctest: +SKIP
        10000
    """
    models = list(model) if isinstance(model, list | tuple) else [model]
    if not models:
        raise ValueError("`model` is an empty list.")
    predictors = [open_predictor(member).named(class_names) for member in models]
    dataset = load_dataset(evaluation.own_dataset(predictors[0].card) if data is None else data)
    return evaluation.evaluate(predictors, dataset, split, views)
