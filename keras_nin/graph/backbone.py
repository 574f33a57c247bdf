"""Where a model's features end and its head begins."""

from functools import cached_property
from itertools import dropwhile
from typing import Literal, TypeAlias

import keras
import numpy as np

from keras_nin import layers
from keras_nin.graph.inspection import frame_of
from keras_nin.graph.steps import Graph, Step, Value
from keras_nin.preprocessing import PCAWhitening

# "sigmoid" is one unit for two classes, and "logit" the same before its sigmoid.
OutputKind: TypeAlias = Literal["probabilities", "logits", "sigmoid", "logit"]

GLOBAL_POOLS = (keras.layers.GlobalAveragePooling2D, keras.layers.GlobalMaxPooling2D, layers.GlobalAvgPoolClassifier)
DENSE = (keras.layers.Dense, layers.DropConnect)
# What may make one score for each class in a model that does not declare it.
LINEAR = (*DENSE, keras.layers.Conv2D, layers.LocallyConnected2D, layers.MLPConv)
CONVOLUTIONS = (keras.layers.Conv2D, keras.layers.SeparableConv2D, layers.MLPConv)
FIXED_SIZE = (layers.FractionalMaxPooling2D, layers.LocallyConnected2D, layers.PatchTokens, PCAWhitening)
# These go by name, so that the functions of `keras.ops`, whose classes are private, count too.
RESHAPING = ("Flatten", "Reshape", "Squeeze")
NEUTRAL = (*RESHAPING, "Cast", "Dropout", "Identity")
NORMALISING = ("softmax", "sigmoid", "log_softmax")


def activation_of(operation: keras.Operation) -> str | None:
    """The name of the function that an operation ends in, if it says."""
    if name := {"Softmax": "softmax", "Sigmoid": "sigmoid", "LogSoftmax": "log_softmax"}.get(type(operation).__name__):
        return name
    activation = getattr(operation, "activation", None)
    return getattr(activation, "__name__", "other") if activation else None


def is_neutral(operation: keras.Operation) -> bool:
    """Whether it leaves every score as it is at inference."""
    is_linear = isinstance(operation, keras.layers.Activation) and activation_of(operation) == "linear"
    return is_linear or type(operation).__name__ in NEUTRAL


def _has_weights(step: Step) -> bool:
    return bool(getattr(step.operation, "weights", ()))


class Backbone:
    """The anatomy of a model. Ours declare it with a `Classifier` layer. Another's is found by following its graph."""

    def __init__(self, model: keras.Model) -> None:
        self.model = model
        self.graph = Graph(model)

    @cached_property
    def class_step(self) -> Step | None:
        """The step whose weights make the class scores. A model without its top has none."""
        weighted = [step for step in self.graph.steps if _has_weights(step)]
        weighted = [step for step in weighted if not isinstance(step.operation, keras.layers.BatchNormalization)]
        if not weighted or len(self.graph.output.shape) != 2:
            return None
        last = weighted[-1]
        scores = last.outputs[0]
        if scores.shape[-1] != self.graph.output.shape[-1] or not self.graph.is_bottleneck(scores):
            return None
        tail = [step.operation for step in self.graph.after(scores)]
        if any(isinstance(operation, layers.Classifier) for operation in (last.operation, *tail)):
            return last
        if not isinstance(last.operation, LINEAR):
            return None
        if any(activation_of(operation) in NORMALISING for operation in (last.operation, *tail)):
            return last
        # With no softmax to mark them, logits are told from features by having no nonlinearity after them.
        keeps_logits = (*GLOBAL_POOLS, keras.layers.BatchNormalization, keras.layers.Rescaling)
        stays_linear = all(is_neutral(operation) or isinstance(operation, keeps_logits) for operation in tail)
        return last if activation_of(last.operation) == "linear" and stays_linear else None

    @property
    def class_weights(self) -> list[keras.Variable]:
        return list(self.class_step.operation.trainable_weights) if self.class_step else []

    @property
    def features(self) -> Value:
        """What a new class layer should read: the old one's input, or the output of a model without its top."""
        if self.class_step:
            return self.class_step.inputs[0]
        if len(self.graph.output.shape) not in (2, 4) or self._is_normalised(self.graph.output):
            raise ValueError(
                f"Cannot tell where the features of {self.model.name} end: no single layer makes its class scores. "
                "Pass a `keras.Model` that ends at the features."
            )
        return self.graph.output

    @cached_property
    def earlier_features(self) -> Value:
        """The last learnt maps that are larger than the final ones, or else `features`. Stored models rely on this."""
        frame = frame_of(self.model)
        shapes = (shape for _, _, shape in self.graph.shapes((*(frame.size or (224, 224)), frame.channels)))
        steps = list(zip(self.graph.steps[: self.features.position], shapes, strict=False))
        learnt = dropwhile(lambda pair: not isinstance(pair[0].operation, CONVOLUTIONS), steps)
        maps = [(step.outputs[0], shape[1]) for step, shape in learnt if len(shape) == 4 and shape[1] > 1]
        larger = (value for value, side in reversed(maps) if side > maps[-1][1] and self.graph.is_bottleneck(value))
        return next(larger, self.features)

    @cached_property
    def pool_step(self) -> Step | None:
        """The global pooling that everything goes through. A squeeze-and-excite block's is on a side branch."""
        pools = [step for step in self.graph.steps if isinstance(step.operation, GLOBAL_POOLS)]
        return next((step for step in reversed(pools) if self.graph.is_bottleneck(step.outputs[0])), None)

    @property
    def class_names(self) -> list[str] | None:
        """The names that the model carries for its own outputs. A classifier that others follow does not count."""
        for step in reversed(self.graph.steps):
            if isinstance(step.operation, layers.Classifier):
                is_whole = (
                    self.graph.is_bottleneck(step.outputs[0]) and step.outputs[0].shape == self.graph.output.shape
                )
                return list(step.operation.class_names or ()) or None if is_whole else self._shared_names()
            if _has_weights(step):
                break
        return None

    def _shared_names(self) -> list[str] | None:
        """The names in an ensemble, if its members agree on them."""
        members = [step.operation for step in self.graph.steps if isinstance(step.operation, layers.Classifier)]
        names = list(members[0].class_names or ())
        agree = all(list(member.class_names or ()) == names for member in members)
        return names if agree and len(names) == self.classes else None

    @property
    def classes(self) -> int:
        return max(2, int(self.graph.output.shape[-1]))

    @property
    def any_size(self) -> bool:
        """Whether the layers would take another input size."""
        spatial = {self.graph.input}
        for step in self.graph.steps:
            if spatial.intersection(step.inputs) and not isinstance(step.operation, GLOBAL_POOLS):
                if isinstance(step.operation, FIXED_SIZE) or type(step.operation).__name__ in RESHAPING:
                    return False
                spatial.update(step.outputs)
        return True

    @cached_property
    def _ends_normalised(self) -> bool:
        return len(self.graph.output.shape) == 2 and self._is_normalised(self.graph.output)

    def check_is_classifier(self) -> None:
        weighted = [step.operation for step in self.graph.steps if _has_weights(step)]
        ends_dense = bool(weighted) and isinstance(weighted[-1], (*DENSE, layers.Classifier))
        if len(self.graph.output.shape) != 2 or not (self._ends_normalised or self.class_step or ends_dense):
            raise ValueError(
                f"{self.model.name} does not end in one score for each class. Was it built with include_top=False?"
            )

    @cached_property
    def output_kind(self) -> OutputKind:
        """How to read the output. A model that is no classifier is refused."""
        self.check_is_classifier()
        if self.graph.output.shape[1] == 1:
            return "sigmoid" if self._ends_normalised else "logit"
        return "probabilities" if self._ends_normalised else "logits"

    def _is_normalised(self, value: Value) -> bool:
        step = self.graph.maker(value)
        if step is None:
            return False
        if is_neutral(step.operation) or isinstance(step.operation, keras.layers.Average):
            return all(map(self._is_normalised, step.inputs))
        if activation := activation_of(step.operation):
            return activation in ("softmax", "sigmoid")
        return len(value.shape) == 2 and self._sums_to_one(value)

    def _sums_to_one(self, value: Value) -> bool:
        """Of pooling or a `Lambda`, only its output can tell."""
        shape = [side or 64 for side in self.graph.input.shape[1:]]
        image = keras.ops.convert_to_tensor(np.random.default_rng(0).uniform(0, 255, (1, *shape)), "float32")
        scores = np.asarray(self.graph.replay(image, self.graph.input, value), "float32")
        if scores.size == 1:
            return any(activation_of(step.operation) == "sigmoid" for step in self.graph.steps[-3:])
        return bool(scores.min() >= 0 and abs(scores.sum() - 1) < 0.02)
