"""What all of this package's layers share."""

import inspect
from collections.abc import Callable
from typing import Any, Self

import keras
from keras import ops

from keras_nin.layers.types import Activation, Initializer, Tensor
from keras_nin_lite.files import Json


class Layer(keras.layers.Layer):
    """A registered layer whose config is its constructor's arguments, read from attributes of the same names."""

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        keras.saving.register_keras_serializable(package="keras_nin")(cls)

    def inherited(self) -> Json:
        """Keywords for a sublayer. Keras passes on neither, so a frozen layer would thaw when it was loaded."""
        return {"dtype": self.dtype_policy.name, "trainable": self.trainable}

    def get_config(self) -> Json:
        own = {name: keras.saving.serialize_keras_object(getattr(self, name)) for name in _arguments(type(self))}
        return {"name": self.name, **self.inherited(), **own}

    @classmethod
    def from_config(cls, config: Json) -> Self:
        return cls(**keras.saving.deserialize_keras_object(config))


class Float32Layer(Layer):
    """A layer that computes in float32 under every precision policy."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "dtype": "float32"})


def _arguments(cls: type[Layer]) -> list[str]:
    return [name for name in inspect.signature(cls.__init__).parameters if name not in ("self", "kwargs")]


def add_bias(x: Tensor, bias: Tensor) -> Tensor:
    """Keeps the bias's gradient, a sum over every position of the batch, from being summed in half precision.

    On a CPU, TensorFlow does that in `BiasAdd`, which `ops.add` picks, and in every float16 sum.
    """
    dtype = keras.backend.standardize_dtype(x.dtype)
    if dtype == "bfloat16":
        return x + ops.cast(bias, dtype)
    return ops.cast(ops.add(ops.cast(x, "float32"), ops.cast(bias, "float32")), dtype)


def fresh_initializer(identifier: Initializer) -> keras.Initializer:
    """An unseeded initialiser repeats its values when it is called twice, so each weight needs its own copy."""
    initializer = keras.initializers.get(identifier)
    return initializer.clone() if isinstance(initializer, keras.Initializer) else initializer


def fresh_activation(identifier: Activation, inherited: Json) -> Callable[[Tensor], Tensor]:
    """An activation that is a layer, such as PReLU, has weights, so each user of it needs its own copy."""
    activation = keras.activations.get(identifier)
    if not isinstance(activation, keras.Layer):
        return activation
    return activation.from_config({**activation.get_config(), **inherited, "name": "activation"})
