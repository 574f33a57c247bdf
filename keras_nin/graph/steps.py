"""A model's graph as a flat list of steps, with nested models opened up.

Keras has no public way to read a graph without adding to the caller's layers. Only this file uses its private one.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import keras

from keras_nin.graph.inspection import input_shape_of
from keras_nin.layers.types import Shape, Tensor

Call: TypeAlias = Callable[..., Tensor]


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor in the graph. `position` counts the steps up to and including the one that makes it."""

    shape: Shape
    position: int


@dataclass(frozen=True, eq=False)
class Step:
    """One call of a layer or a `keras.ops` operation. `arguments` is its (args, kwargs), with values for tensors."""

    operation: keras.Operation
    arguments: tuple[Sequence[object], dict[str, object]]
    inputs: list[Value]
    outputs: list[Value]


def _plain_call(operation: keras.Operation, *args: Tensor, **kwargs: Tensor) -> Tensor:
    return operation(*args, **kwargs)


class Graph:
    """The `steps` from a model's one `input` to its one `output`, each after those that it depends on."""

    def __init__(self, model: keras.Model) -> None:
        self.steps: list[Step] = []
        self.input = Value((None, *input_shape_of(model)), 0)
        outputs = self._add(model, [self.input])
        if len(outputs) != 1:
            raise ValueError(
                f"{model.name} has {len(outputs)} outputs. Make a `keras.Model` of its class scores alone."
            )
        self.output = outputs[0]

    def _add(self, model: keras.Model, inputs: list[Value]) -> list[Value]:
        values = dict(zip(map(id, model.inputs), inputs, strict=True))

        def as_value(argument: object) -> object:
            return values[id(argument)] if isinstance(argument, keras.KerasTensor) else argument

        by_depth = getattr(model, "_functional", model)._nodes_by_depth
        for node in (node for depth in sorted(by_depth, reverse=True) for node in by_depth[depth] if not node.is_input):
            sources = [values[id(tensor)] for tensor in node.input_tensors]
            if isinstance(node.operation, keras.Model) and len(getattr(node.operation, "inputs", ())) == len(sources):
                made = self._add(node.operation, sources)
            else:
                made = [Value(tensor.shape, len(self.steps) + 1) for tensor in node.outputs]
                arguments = keras.tree.map_structure(as_value, (node.arguments.args, node.arguments.kwargs))
                self.steps.append(Step(node.operation, arguments, sources, made))
            values.update(zip(map(id, node.outputs), made, strict=True))
        return [values[id(tensor)] for tensor in model.outputs]

    def maker(self, value: Value) -> Step | None:
        return self.steps[value.position - 1] if value.position else None

    def after(self, value: Value) -> list[Step]:
        return self.steps[value.position :]

    def is_bottleneck(self, value: Value) -> bool:
        """Whether every path from the input to the output goes through `value`."""
        return all(x is value or x.position > value.position for step in self.after(value) for x in step.inputs)

    def replay(self, tensor: Tensor, start: Value, stop: Value, call: Call = _plain_call) -> Tensor:
        """What `stop` is if `start` is `tensor`. Both are bottlenecks, and `call` stands for each operation."""
        return self.replay_to_each(tensor, start, [stop], call)[stop]

    def replay_to_each(
        self, tensor: Tensor, start: Value, stops: Sequence[Value], call: Call = _plain_call
    ) -> dict[Value, Tensor]:
        known = {start: tensor}
        steps = self.steps[start.position : max(stop.position for stop in stops)]
        last_reader = {value: step for step in steps for value in step.inputs}
        for step in steps:
            args, kwargs = keras.tree.map_structure(lambda x: known[x] if isinstance(x, Value) else x, step.arguments)
            known.update(zip(step.outputs, keras.tree.flatten(call(step.operation, *args, **kwargs)), strict=True))
            for value in {value for value in step.inputs if last_reader[value] is step and value not in stops}:
                del known[value]  # A deep network's maps would otherwise all be in memory at once.
        return known

    def shapes(self, image_shape: Sequence[int]) -> Iterator[tuple[keras.Operation, Shape, Shape]]:
        """Each operation with the shapes of its first input and output, for images of a given shape."""
        found = []

        def call(operation: keras.Operation, *args: Tensor, **kwargs: Tensor) -> Tensor:
            outputs = operation.compute_output_spec(*args, **kwargs)
            source = next(x for x in keras.tree.flatten((args, kwargs)) if isinstance(x, keras.KerasTensor))
            found.append((operation, source.shape, keras.tree.flatten(outputs)[0].shape))
            return outputs

        self.replay(keras.KerasTensor((None, *image_shape)), self.input, self.output, call)
        return iter(found)
