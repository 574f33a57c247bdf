"""Where a model finds the evidence for each class."""

from collections.abc import Sequence

import numpy as np

from keras_nin.inference.opening import open_predictor
from keras_nin.models.loading import ModelLike
from keras_nin_lite import explanation
from keras_nin_lite.explanation import Explanation
from keras_nin_lite.pictures.sources import Images, OneFile


def class_maps(model: ModelLike, images: Images) -> np.ndarray:
    """The evidence for each class at each place, from one forward pass.

    Args:
        model: as for `predict`. It must have global pooling, which a head of any layers may follow.
        images: as for `predict`.

    Returns:
        An array of (pictures, height, width, classes). A map's average is its class's logit.

    Example:
        >>> keras_nin.class_maps(keras_nin.NIN(), keras_nin.SAMPLE_IMAGE).shape
        (1, 8, 8, 10)
    """
    return open_predictor(model).class_maps(images)


def explain(
    model: ModelLike,
    path: OneFile,
    label: str | None = None,
    all_classes: bool = False,
    class_names: Sequence[str] | None = None,
) -> Explanation:
    """Draw a picture under a class's heat map, with a box round the evidence.

    Args:
        model: as for `class_maps`.
        path: the picture file, as a path, bytes or an open file.
        label: the class. The default is the likeliest.
        all_classes: draw the NIN paper's figure of every class's map instead.
        class_names: for a model that carries none.

    Returns:
        The `label`, its `probability`, the `box`, the drawn `image`, and a `key` to any names drawn as numbers.

    Example:
        >>> keras_nin.explain(keras_nin.NIN(), keras_nin.SAMPLE_IMAGE).label
        'cat'
    """
    return explanation.explain(open_predictor(model).named(class_names), path, label, all_classes)
