"""What a model's last layer knows: its classes, and what their pictures looked like."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras
from keras import ops

from keras_nin.layers.base import Layer
from keras_nin.layers.types import Activation, Shape, Tensor
from keras_nin_lite.checks import check_count, checked_names
from keras_nin_lite.familiarity import Familiarity

FAMILIARITY_FILE = "familiarity.npz"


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
        # It is an asset, not a weight, so that the weights stay the paper's and a clone starts without it.
        self.familiarity: Familiarity | None = None

    def save_assets(self, dir_path: str) -> None:
        if self.familiarity:
            self.familiarity.save(Path(dir_path, FAMILIARITY_FILE))

    def load_assets(self, dir_path: str | None) -> None:
        if dir_path and (path := Path(dir_path, FAMILIARITY_FILE)).exists():
            self.familiarity = Familiarity.load(path)

    def logits(self, inputs: Tensor, training: bool | None) -> Tensor:
        raise NotImplementedError

    def call(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        return self.activation(ops.cast(self.logits(inputs, training), "float32"))

    def compute_output_shape(self, input_shape: Shape) -> Shape:
        return (input_shape[0], self.classes)

    def compute_output_spec(self, inputs: Tensor, training: bool | None = False) -> keras.KerasTensor:
        return keras.KerasTensor(self.compute_output_shape(inputs.shape), "float32")
