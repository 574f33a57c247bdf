"""A description of a network apart from its weights, by which a run folder knows its own."""

import json

import keras

from keras_nin.graph.steps import Graph
from keras_nin_lite.files import Json

# These differ between two builds of one network, or say only how its weights began.
INCIDENTAL = ("name", "seed", "dtype", "module", "registered_name", "shared_object_id", "blueprint", "_initializer")


def describe(model: keras.Model) -> list[Json]:
    """Each step's type, where its inputs come from, and its settings."""
    return [
        {
            "type": type(step.operation).__name__,
            "inputs": [value.position for value in step.inputs],
            "constants": [x for x in keras.tree.flatten(step.arguments) if isinstance(x, int | float)],
            **_essential(json.loads(json.dumps(step.operation.get_config(), default=lambda x: type(x).__name__))),
        }
        for step in Graph(model).steps
    ]


def _essential(config: Json) -> Json:
    kept = {key: value for key, value in config.items() if key == "class_name" or not key.endswith(INCIDENTAL)}
    return {key: _essential(value) if isinstance(value, dict) else value for key, value in kept.items()}


def first_difference(before: list[Json], now: list[Json]) -> str | None:
    """A setting that only one side has is no difference: a newer Keras may have added it."""
    for number, (old, new) in enumerate(zip(before, now, strict=False), 1):
        if key := next((key for key in old if key in new and not _agree(old[key], new[key])), None):
            return f"layer {number}'s {key} was {old[key]!r}, now {new[key]!r}"
    return None if len(before) == len(now) else f"the network had {len(before)} layers, now {len(now)}"


def _agree(old: object, new: object) -> bool:
    if isinstance(old, dict) and isinstance(new, dict):
        return all(_agree(old[key], new[key]) for key in old.keys() & new.keys())
    return old == new
