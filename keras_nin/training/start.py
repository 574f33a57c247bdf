"""The network that a run starts from."""

import keras

from keras_nin import layers
from keras_nin.graph.backbone import Backbone
from keras_nin.graph.cards import card_of
from keras_nin.graph.inspection import frame_of, input_shape_of
from keras_nin.graph.rebuild import rebuild
from keras_nin.models.building import build
from keras_nin.models.family import Family
from keras_nin.models.loading import FAMILIES
from keras_nin.training.recipe import Recipe
from keras_nin_lite.checkpoints import split_name
from keras_nin_lite.data.dataset import Dataset
from keras_nin_lite.files import Json

# Batch norm and augmentation regularise the rich network, and these would only slow it down.
RICH_OPTIONS = {"dropout": 0.0, "input_dropout": 0.0, "max_norm": False, "kernel_initializer": "he_normal"}


def family_named(model: object, dataset: Dataset) -> tuple[Family, str] | None:
    """The family and variant of a name such as `nin` or `nin:cifar10`. One with a tag names weights, not a network."""
    parts = split_name(model)
    if not parts or "." in (parts[1] or ""):
        return None
    family = FAMILIES[parts[0]]
    variant = parts[1] or _variant_for(family, dataset)
    if variant not in family.variants:
        raise ValueError(f"{family.title}'s variants are {list(family.variants)}. Received: {model}")
    return family, variant


def _variant_for(family: Family, dataset: Dataset) -> str:
    """The variant made for a TFDS dataset, as `svhn` is for `svhn_cropped`, or else the default."""

    def suits(name: str) -> bool:
        height, width, _ = family.variants[name].input_shape
        return dataset.name.startswith(name) and dataset.image_size in (None, (height, width))

    matches = filter(suits, family.variants) if dataset.files is None else ()
    return max(matches, key=len, default=family.default_variant)


def new_network(family: Family, variant: str, dataset: Dataset, recipe: Recipe, may_centre_ink: bool) -> keras.Model:
    *size, channels = family.variants[variant].input_shape
    if recipe.image_size:
        size = [recipe.image_size] * 2
    defaults = family.defaults(variant)
    options = {name: value for name, value in RICH_OPTIONS.items() if recipe.rich and name in defaults}
    if {**defaults, **recipe.options}["preprocessing"] == "digits":
        options["centre_ink"] = may_centre_ink and dataset.is_writing
    return build(
        family,
        variant=variant,
        input_shape=(*size, min(channels, dataset.channels)),
        class_names=dataset.class_names,
        options={**options, **recipe.options},
    )


def learnt_order(model: keras.Model, dataset: Dataset) -> list[str]:
    """The class of each of a model's outputs, which must be the data's classes."""
    card = card_of(Backbone(model))
    names = card.class_names or dataset.keras_order
    if card.classes != len(names) or sorted(names) != sorted(dataset.class_names):
        raise ValueError(
            f"{model.name} has the classes {card.class_names or card.classes}, and {dataset.name} has "
            f"{dataset.class_names}. Use `finetune` to give a model new classes."
        )
    return names


def given_network(model: keras.Model, class_names: list[str], image_size: int | None) -> keras.Model:
    """A float32 copy at the recipe's size, which carries the class names if it has a layer for them."""
    backbone = Backbone(model)
    own_size = frame_of(model).size
    size = (image_size, image_size) if image_size else own_size
    if not size:
        raise ValueError(f"{model.name} takes any input size, so the recipe needs an `image_size`.")
    if size != own_size and not backbone.any_size:
        raise ValueError(f"{model.name} takes only {own_size}. Received: image_size={image_size}")
    last = backbone.graph.steps[-1].operation

    def edit(layer: keras.Layer) -> Json:
        if isinstance(layer, layers.Pixels):
            return {"size": size}
        return {"class_names": class_names} if layer is last and isinstance(last, layers.Classifier) else {}

    shape = input_shape_of(model)
    return rebuild(model, edit, input_shape=(*size, shape[-1]) if image_size else shape)
