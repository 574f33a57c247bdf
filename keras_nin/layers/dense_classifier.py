"""Classification by a fully connected layer."""

from collections.abc import Sequence
from typing import Any

from keras_nin.layers.classifier import Classifier
from keras_nin.layers.drop_connect import DropConnect
from keras_nin.layers.types import Activation, Constraint, Initializer, Regularizer, Shape, Tensor


class DenseClassifier(Classifier):
    """A dense softmax layer that carries its class names.

    Args:
        classes: the number of classes.
        class_names: their names, which are saved with the model.
        activation: `None` gives logits.
        drop_connect: the share of the weights that training drops.
        kernel_initializer, kernel_regularizer, kernel_constraint: as in `Dense`.

    Example:
        >>> DenseClassifier(2, class_names=["cat", "dog"])(np.ones((1, 64))).shape
        TensorShape([1, 2])
    """

    def __init__(
        self,
        classes: int,
        class_names: Sequence[str] | None = None,
        activation: Activation = "softmax",
        drop_connect: float = 0.0,
        kernel_initializer: Initializer = "glorot_uniform",
        kernel_regularizer: Regularizer = None,
        kernel_constraint: Constraint = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(classes, class_names, activation, **kwargs)
        self.drop_connect = drop_connect
        self.kernel_initializer = kernel_initializer
        self.kernel_regularizer = kernel_regularizer
        self.kernel_constraint = kernel_constraint
        self.dense = DropConnect(
            classes,
            drop_connect,
            kernel_initializer=kernel_initializer,
            kernel_regularizer=kernel_regularizer,
            kernel_constraint=kernel_constraint,
            **self.inherited(),
            name="dense",
        )

    def build(self, input_shape: Shape) -> None:
        self.dense.build(input_shape)

    def logits(self, inputs: Tensor, training: bool | None) -> Tensor:
        return self.dense(inputs, training=training)
