"""Classification by global average pooling (Lin, Chen and Yan 2013, section 3.2)."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_nin.layers.classifier import Classifier
from keras_nin.layers.mlpconv import MLPConv
from keras_nin.layers.types import Activation, Initializer, Regularizer, Shape, Tensor


class GlobalAvgPoolClassifier(Classifier):
    """Makes one map for each class with a 1x1 convolution, averages each map, and applies softmax.

    Args:
        classes: the number of classes.
        class_names: their names, which are saved with the model.
        activation: applied to the averages. `None` gives logits.
        map_activation: applied to the maps. The paper uses `"relu"`, under which the biases start at 1.
        project: `False` if the input already has one channel for each class.
        pieces, batch_norm, kernel_initializer, kernel_regularizer: those of the convolution, as in `MLPConv`.

    Example:
        >>> head = GlobalAvgPoolClassifier(2, class_names=["cat", "dog"])
        >>> features = np.ones((1, 8, 8, 192), "float32")
        >>> head(features).shape, head.class_maps(features).shape
        (TensorShape([1, 2]), TensorShape([1, 8, 8, 2]))
    """

    def __init__(
        self,
        classes: int,
        class_names: Sequence[str] | None = None,
        activation: Activation = "softmax",
        map_activation: Activation = None,
        project: bool = True,
        pieces: int = 1,
        batch_norm: bool = False,
        kernel_initializer: Initializer = "glorot_uniform",
        kernel_regularizer: Regularizer = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(classes, class_names, activation, **kwargs)
        self.map_activation = map_activation
        self.project = project
        self.pieces = pieces
        self.batch_norm = batch_norm
        self.kernel_initializer = kernel_initializer
        self.kernel_regularizer = kernel_regularizer
        self.maps = None
        if project:
            # A map that is below zero everywhere never learns again. Softmax ignores an offset that all maps share.
            can_die = keras.activations.get(map_activation) is keras.activations.relu
            self.maps = MLPConv(
                classes,
                kernel_size=1,
                activation=map_activation,
                pieces=pieces,
                batch_norm=batch_norm,
                kernel_initializer=kernel_initializer,
                bias_initializer="ones" if can_die else "zeros",
                kernel_regularizer=kernel_regularizer,
                **self.inherited(),
                name="maps",
            )
        self.input_spec = keras.InputSpec(ndim=4, axes=None if project else {-1: classes})

    def build(self, input_shape: Shape) -> None:
        if self.maps:
            self.maps.build(input_shape)

    def class_maps(self, inputs: Tensor, training: bool | None = False) -> Tensor:
        """The evidence for each class at each place, shaped (batch, height, width, classes)."""
        return self.maps(inputs, training=training) if self.maps else inputs

    def logits(self, inputs: Tensor, training: bool | None) -> Tensor:
        return ops.mean(ops.cast(self.class_maps(inputs, training), "float32"), axis=(1, 2))
