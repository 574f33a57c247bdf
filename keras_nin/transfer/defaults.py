"""What `finetune` does unless it is told otherwise."""

import keras

from keras_nin.graph.backbone import Backbone
from keras_nin.graph.inspection import blueprint_of, frame_of
from keras_nin.training.pins import Pins
from keras_nin.training.plan import Sizing
from keras_nin.training.recipe import Recipe
from keras_nin.transfer import dinov2
from keras_nin_lite.data.dataset import Dataset

# The data may rule these out, unless the user asks for them.
NEGOTIABLE = ("rotation", "lighting", "zoom")

# `fastnin:photos` knows edges and textures already, and needs only a short, gentle run.
PHOTOS = Recipe(
    image_size=160,
    frozen=5,
    weight_decay=0.0,
    balance=True,
    zoom=0.35,
    lighting=0.15,
    small_share=0.6,
    plain_share=0.0,
)
PHOTOS_SIZING = Sizing(
    images_shown=22_000, epochs=(1, 20), steps_per_epoch=60, batch_size=(16, 64), rate=(0.004, 0.015)
)

# Any other network has more to learn. A few thousand photographs are soon memorised, so they are cropped hard. Crops
# enlarge what they show, and training mostly on small images brings it back to the scale of a whole picture.
OTHER = Recipe(
    weight_decay=0.04,
    label_smoothing=0.2,
    balance=True,
    zoom=0.55,
    rotation=20,
    lighting=0.25,
    small_share=0.92,
    plain_share=0.0,
)
OTHER_SIZING = Sizing(images_shown=95_000, epochs=(3, 40), steps_per_epoch=24, batch_size=(32, 96), rate=(0.006, 0.04))
OTHER_SIZE = 88

# Half of a digit may be another digit.
WRITING = {"zoom": 0.15, "rotation": 10, "small_share": 0.0}


def model_for(pins: Pins) -> str:
    """A run in a format 1 folder began when the default was another."""
    return "fastnin:cifar100" if pins.format == 1 else "fastnin:photos"


def preset_for(base: keras.Model, dataset: Dataset) -> tuple[Recipe, Sizing]:
    if base.name == dinov2.NAME:
        return Recipe(balance=True, mirror=False), OTHER_SIZING
    is_photos = blueprint_of(base).get("variant") == "photos"
    recipe = PHOTOS if is_photos else OTHER
    return recipe.replace(**WRITING) if dataset.is_writing else recipe, PHOTOS_SIZING if is_photos else OTHER_SIZING


def size_for(base: keras.Model, data_size: tuple[int, int] | None, asked: int | None) -> tuple[int, int]:
    """Photographs gain from more pixels than a CIFAR network was trained on. Small images and digits do not."""
    frame = frame_of(base)
    own = frame.size
    if own and not Backbone(base).any_size:
        if asked and own != (asked, asked):
            raise ValueError(f"{base.name} takes only {own}. Received: image_size={asked}")
        return own
    if asked:
        return asked, asked
    if own and (max(own) > OTHER_SIZE or frame.channels == 1):
        return own
    return data_size if data_size and max(data_size) < OTHER_SIZE else (OTHER_SIZE, OTHER_SIZE)
