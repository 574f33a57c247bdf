"""The signature that every family's constructor has, written once."""

from collections.abc import Sequence
from typing import Any, Protocol

import keras

from keras_nin.common import PathLike
from keras_nin.models.construct import construct
from keras_nin.models.family import Family

ARGUMENTS = """
    Args:
        include_top: `False` cuts the network before its class layer, or before its dense layers if it has any.
        weights: a checkpoint's name, the path of a `.keras`, `.weights.h5` or `.caffemodel` file, or `None`.
        input_tensor: a Keras tensor to build on.
        input_shape: (height, width, channels). A pooling head takes any size, `None` included, and colour weights
            take grey input. Pixels are raw 0-255.
        pooling: `"avg"` or `"max"` pools the features of `include_top=False`.
        classes: the number of classes, where the weights do not fix it.
        classifier_activation: `None` gives logits.
        name: the model's name.
        variant: which of the family's networks. A checkpoint selects its own.
        class_names: saved with the model.
        **options: the architecture options above, and `width` (a multiplier), `weight_decay`, `kernel_initializer`,
            `batch_norm`, `preprocessing` and `crop`. `docs/models.md` lists their values.
    """


class Constructor(Protocol):
    def __call__(
        self,
        include_top: bool = True,
        weights: PathLike | None = ...,
        input_tensor: Any = None,
        input_shape: Sequence[int | None] | None = None,
        pooling: str | None = None,
        classes: int | None = None,
        classifier_activation: Any = "softmax",
        name: str | None = None,
        **options: Any,
    ) -> keras.Model: ...


def constructor(family: Family, default_weights: str | None, doc: str) -> Constructor:
    def build(
        include_top: bool = True,
        weights: PathLike | None = default_weights,
        input_tensor: Any = None,
        input_shape: Sequence[int | None] | None = None,
        pooling: str | None = None,
        classes: int | None = None,
        classifier_activation: Any = "softmax",
        name: str | None = None,
        *,
        variant: str | None = None,
        class_names: Sequence[str] | None = None,
        **options: Any,
    ) -> keras.Model:
        standard = (include_top, weights, input_tensor, input_shape, pooling, classes, classifier_activation, name)
        return construct(family, *standard, variant=variant, class_names=class_names, **options)

    build.__name__ = build.__qualname__ = family.title
    build.__module__ = family.body.__module__
    build.__doc__ = doc + ARGUMENTS
    return build
