"""A picture of what a model looks at."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageOps

from keras_nin.common import PathLike, check_choice
from keras_nin.data.images import fit, open_image
from keras_nin.inference import drawing
from keras_nin.inference.class_maps import maps_of
from keras_nin.models.inspection import frame_of
from keras_nin.models.registry import ModelLike, load_model
from keras_nin.models.scores import resolve_names, run

SIDE = 512


@dataclass(frozen=True)
class Explanation:
    """`box` is the evidence's (left, top, right, bottom), as shares of the upright picture's width and height."""

    label: str
    probability: float
    box: tuple[float, ...]
    image: Image.Image


def explain(
    model: ModelLike,
    path: PathLike,
    label: str | None = None,
    all_classes: bool = False,
    class_names: Sequence[str] | None = None,
) -> Explanation:
    """Draw a picture file under the heat map of `label`, by default its likeliest, with a box round the evidence.

    `all_classes` draws the NIN paper's figure of every class's map instead.

    Example:
        >>> keras_nin.explain(keras_nin.NIN(), keras_nin.SAMPLE_IMAGE).label
        'cat'
    """
    model = load_model(model)
    frame = frame_of(model)
    names = resolve_names(model, class_names)
    if label is not None:
        check_choice("label", label, names)
    picture = open_image(path, frame.needed)
    batch = fit(picture, frame)[None]
    maps = maps_of(model, batch)[0]
    probabilities = run(model, batch)[0]
    index = int(probabilities.argmax()) if label is None else names.index(label)

    left, top, right, bottom = frame.box(picture.height, picture.width)
    seen = picture.convert("RGB").crop((left, top, right, bottom))
    seen = ImageOps.contain(seen, (SIDE, SIDE)) if min(seen.size) * SIDE >= max(seen.size) else seen.resize((SIDE, 1))
    corners = np.reshape(drawing.evidence_box(maps[..., index], seen.size), (2, 2)) / seen.size
    box = tuple(((corners * (right - left, bottom - top) + (left, top)) / picture.size).ravel().tolist())
    if all_classes:
        image = drawing.every_class(seen, maps, names, index)
    else:
        image = drawing.overlay(seen, maps[..., index], f"{names[index]} {probabilities[index]:.0%}")
    return Explanation(names[index], float(probabilities[index]), box, image)
