"""The metadata by which MediaPipe's image classifier runs a LiteRT file.

It is a FlatBuffer. Its schema comes only with MediaPipe, which is large, so each table here numbers its own fields.
"""

from typing import TypeAlias

import flatbuffers
import numpy as np

from keras_nin_lite.card import ModelCard
from keras_nin_lite.engines import FAMILIAR, INPUT, PROBABILITIES
from keras_nin_lite.exported import LITERT_LABELS

# A table's fields by their place in the schema. An int is an enum, or says which kind of table a union holds.
Table: TypeAlias = dict[int, "Field"]
Field: TypeAlias = int | float | str | np.ndarray | list[Table] | Table

NAME = "TFLITE_METADATA"
FEATURE_PROPERTIES = 1
IMAGE_PROPERTIES = 2
NORMALISATION = 1
SCORE_THRESHOLD = 3
AXIS_LABELS = 2
RGB = 1
GREY = 2


def metadata(card: ModelCard) -> bytes:
    graph: Table = {2: [_input(card)], 3: [_output(name) for name in card.outputs]}
    model: Table = {0: card.name, 3: [graph], 7: "1.0.0"}  # The last is the oldest parser that can read it.
    builder = flatbuffers.Builder()
    builder.Finish(_write(builder, model), b"M001")
    return bytes(builder.Output())


def _input(card: ModelCard) -> Table:
    content: Table = {0: IMAGE_PROPERTIES, 1: {0: GREY if card.frame.channels == 1 else RGB}}
    mean_and_spread: Table = {0: np.zeros(1, "float32"), 1: np.ones(1, "float32")}  # The model takes raw pixels.
    return {0: INPUT, 3: content, 4: [{0: NORMALISATION, 1: mean_and_spread}]}


def _output(name: str) -> Table:
    tensor: Table = {0: name, 3: {0: FEATURE_PROPERTIES, 1: {}}}
    if name == PROBABILITIES:
        tensor[6] = [{0: LITERT_LABELS, 2: AXIS_LABELS}]
    elif name != FAMILIAR:  # MediaPipe takes every output for class scores, so these get a bar that none passes.
        tensor[4] = [{0: SCORE_THRESHOLD, 1: {0: 1e30}}]
    return tensor


def _write(builder: flatbuffers.Builder, value: Field) -> int:
    """What a table points to must be written before it."""
    if isinstance(value, str):
        return int(builder.CreateString(value))
    if isinstance(value, np.ndarray):
        return int(builder.CreateNumpyVector(value))
    if isinstance(value, list):
        offsets = [_write(builder, table) for table in value]
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return int(builder.EndVector())
    assert isinstance(value, dict)
    pointed_to = {slot: _write(builder, x) for slot, x in value.items() if not isinstance(x, int | float)}
    builder.StartObject(max(value, default=-1) + 1)
    for slot, field in value.items():
        if slot in pointed_to:
            builder.PrependUOffsetTRelativeSlot(slot, pointed_to[slot], 0)
        elif isinstance(field, float):
            builder.PrependFloat32Slot(slot, field, 0.0)
        else:
            builder.PrependUint8Slot(slot, field, 0)
    return int(builder.EndObject())
