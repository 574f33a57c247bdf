"""The families by name, and what a `model` argument may be."""

from pathlib import Path
from typing import TypeAlias

import keras

from keras_nin.common import PathLike
from keras_nin.models import alexnet, convnet, fast_nin, maxout_net, min, nin
from keras_nin.models.construct import construct
from keras_nin.models.family import Family
from keras_nin.models.inspection import blueprint_of, class_names_of, read_keras_file
from keras_nin.zoo.checkpoints import Checkpoint, list_weights

ModelLike: TypeAlias = keras.Model | PathLike

FAMILIES = {module.FAMILY.name: module.FAMILY for module in (nin, fast_nin, min, maxout_net, alexnet, convnet)}


def parse_name(model: ModelLike) -> tuple[Family, str | None] | None:
    """The family, and the part after the colon, if `model` is a name such as `nin` or `nin:cifar10`."""
    if not isinstance(model, str):
        return None
    family, _, rest = model.lower().partition(":")
    family = family.replace("_", "").replace("-", "")
    return (FAMILIES[family], rest or None) if family in FAMILIES else None


def checkpoint_named(model: ModelLike) -> Checkpoint | None:
    if not (parsed := parse_name(model)):
        return None
    family, name = parsed
    return next((x for x in list_weights(family.name) if x.name == (name or next(iter(family.variants)))), None)


def load_model(model: ModelLike) -> keras.Model:
    """Open `family:checkpoint`, a `.keras` file or a run folder. A model is returned as it is.

    Example:
        >>> keras_nin.load_model("nin:cifar10").name
        'nin_cifar10'
    """
    if isinstance(model, keras.Model):
        return model
    if checkpoint := checkpoint_named(model):
        return construct(FAMILIES[checkpoint.family], weights=checkpoint.name)
    path = Path(model).expanduser()
    if path.is_dir():
        return read_keras_file(path / "model.keras")
    if path.exists() or path.suffix == ".keras":
        return read_keras_file(path)
    shipped = ", ".join(checkpoint.id for checkpoint in list_weights())
    raise ValueError(f"{str(model)!r} is neither a .keras file nor one of the checkpoints: {shipped}")


def own_dataset(model: keras.Model) -> str | None:
    """The dataset of the checkpoint that a model has its family and class names from."""
    family = blueprint_of(model).get("family", "")
    names = class_names_of(model)
    return next((record.dataset for record in list_weights(family) if record.class_names == names), None)
