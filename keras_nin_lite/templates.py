"""A checkpoint's LiteRT graph, shipped with blanks where its weights go, so that those are stored only once."""

import json
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

GRAPH = "graph.tflite"
SLOTS = "slots.json"
SUFFIX = ".graph.zip"
# Smaller arrays stay in the graph: they save nothing, and their bytes could match by chance.
FEWEST_VALUES = 256
MOST_PIECES = 8


class Slot(NamedTuple):
    """The bytes at `offset` are those of the array called `key`, reshaped to `shape` and transposed by `axes`."""

    key: str
    shape: list[int]
    axes: list[int]
    offset: int = -1

    def content(self, arrays: dict[str, np.ndarray]) -> bytes:
        return arrays[self.key].reshape(self.shape).transpose(self.axes).astype("<f4").tobytes()


def fill_template(path: Path, arrays: dict[str, np.ndarray]) -> bytes:
    """The whole LiteRT file."""
    try:
        with zipfile.ZipFile(path) as archive:
            graph = bytearray(archive.read(GRAPH))
            slots = [Slot(*fields) for fields in json.loads(archive.read(SLOTS))]
    except zipfile.BadZipFile:
        raise ValueError(f"{path} is damaged. Reinstall keras_nin.") from None
    for slot in slots:
        content = slot.content(arrays)
        graph[slot.offset : slot.offset + len(content)] = content
    return bytes(graph)


def write_template(path: Path, litert_file: bytes, arrays: dict[str, np.ndarray]) -> None:
    """Weights that the converter changed, by folding a constant into them, are not found and stay in the graph."""
    graph = bytearray(litert_file)
    slots = []
    for slot in _possible_slots(arrays):
        content = slot.content(arrays)
        if (offset := graph.find(content)) >= 0:
            graph[offset : offset + len(content)] = bytes(len(content))
            slots.append(slot._replace(offset=offset))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in ((GRAPH, bytes(graph)), (SLOTS, json.dumps(slots).encode())):
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED, 9)


def _possible_slots(arrays: dict[str, np.ndarray]) -> Iterator[Slot]:
    """LiteRT puts a kernel's filters first, and a maxout kernel's come piece by piece."""
    for key, array in arrays.items():
        if array.size >= FEWEST_VALUES:
            filters = array.shape[-1]
            yield Slot(key, [-1], [0])
            for pieces in range(1, MOST_PIECES + 1):
                if filters % pieces == 0:
                    yield Slot(key, [-1, filters // pieces, pieces], [2, 1, 0])
