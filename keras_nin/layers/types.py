"""Names for what Keras passes around."""

from collections.abc import Callable
from typing import Any, TypeAlias

import keras

from keras_nin_lite.files import Json

Tensor: TypeAlias = Any  # Each backend has its own class, and a model under construction has `KerasTensor`.
Shape: TypeAlias = tuple[Any, ...]  # An axis of free length is `None`.
Activation: TypeAlias = str | Json | Callable[[Tensor], Tensor] | None
Initializer: TypeAlias = str | Json | keras.Initializer
Regularizer: TypeAlias = str | Json | keras.Regularizer | None
Constraint: TypeAlias = str | Json | keras.constraints.Constraint | None
