"""A picture of what a model looks at."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from keras_nin_lite import drawing
from keras_nin_lite.captions import captions_for
from keras_nin_lite.checks import check_choice
from keras_nin_lite.engines import CLASS_MAPS, FAMILIAR, PROBABILITIES
from keras_nin_lite.pictures.decoding import open_picture
from keras_nin_lite.pictures.sources import OneFile, as_file
from keras_nin_lite.predictor import Predictor

SIDE = 512


@dataclass(frozen=True)
class Explanation:
    """The evidence for one class in one picture.

    Args:
        label: the class.
        probability: the model's, for that class.
        box: the evidence's (left, top, right, bottom), as shares of the upright picture's width and height.
        image: the drawing.
        key: the name behind each number in the drawing, where no font here could write it.
        familiar: as in an `Answer`.
    """

    label: str
    probability: float
    box: tuple[float, ...]
    image: Image.Image
    key: dict[str, str]
    familiar: bool | None


def explain(predictor: Predictor, path: OneFile, label: str | None = None, all_classes: bool = False) -> Explanation:
    """`keras_nin.explain` describes the arguments."""
    frame = predictor.card.frame
    names = predictor.card.labels
    if label is not None:
        check_choice("label", label, names)
    picture = open_picture(as_file(path), frame)
    wanted = [PROBABILITIES, CLASS_MAPS, *([FAMILIAR] if predictor.card.has_familiar else [])]
    [probabilities], [maps], *flags = predictor.outputs(frame.fit(picture)[None], wanted)
    index = int(probabilities.argmax()) if label is None else names.index(label)

    source, region, (left, top, right, bottom) = frame.view(picture)
    scale = SIDE / max(right - left, bottom - top)
    size = (max(round((right - left) * scale), 1), max(round((bottom - top) * scale), 1))
    seen = source.resize(size, Image.Resampling.BICUBIC, region).convert("RGB")
    corners = np.reshape(drawing.evidence_box(maps[..., index], size), (2, 2)) / size
    shares = (corners * (right - left, bottom - top) + (left, top)) / picture.size
    box = tuple(shares.clip(0, 1).ravel().tolist())

    captions = captions_for(names)
    if all_classes:
        image = drawing.every_class(seen, maps, captions, index)
        key = captions.key
    else:
        text = captions.texts[index]
        image = drawing.overlay(seen, maps[..., index], f"{text} {probabilities[index]:.0%}", captions.font)
        key = {text: names[index]} if text in captions.key else {}
    return Explanation(names[index], float(probabilities[index]), box, image, key, flags[0].item() if flags else None)
