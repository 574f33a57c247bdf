"""What a model's last layer knows: its classes."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_nin.layers.base import Layer
from keras_nin.layers.types import Activation, Shape, Tensor
from keras_nin_lite.checks import check_count, checked_names


class Classifier(Layer):
    """Turns features into float32 class scores, and keeps the class names in its config so that they are saved.

    Args:
        classes: the number of classes.
        class_names: their names, or `None`.
        activation: applied to the logits, which a subclass makes.

    Example:
        >>> isinstance(keras_nin.NIN().layers[-1], Classifier)
        True
    """

    def __init__(self, classes: int, class_names: Sequence[str] | None, activation: Activation, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_count("classes", classes)
        self.classes = int(classes)
        self.activation = keras.activations.get(activation)
        self.class_names = None if class_names is None else checked_names(class_names, classes)

    def logits(self, inputs: Tensor, training: bool | None) -> Tensor:
        raise NotImplementedError

    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        return self.activation(ops.cast(self.logits(inputs, training), "float32"))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.classes)

    def compute_output_spec(self, inputs: Tensor, training: bool | None = False) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(inputs.shape), "float32")
