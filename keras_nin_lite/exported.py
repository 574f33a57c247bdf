"""Opens the LiteRT and ONNX files that `export` writes."""

import io
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path

from keras_nin_lite.card import ModelCard
from keras_nin_lite.engines import LiteRTEngine, OnnxEngine
from keras_nin_lite.pictures.frame import Frame
from keras_nin_lite.predictor import Predictor

SUFFIXES = {".tflite": "litert", ".litert": "litert", ".onnx": "onnx"}
# A LiteRT file doubles as a zip archive, which is that format's convention for labels.
LITERT_CARD = "model_card.json"
LITERT_LABELS = "labels.txt"
ONNX_CARD = "model_card"
ONNX_LABELS = "class_names"


def open_exported(path: Path) -> Predictor:
    content = path.read_bytes()
    opener = open_litert if content[4:8] == b"TFL3" else open_onnx
    try:
        return opener(content, path.stem)
    except ImportError:
        raise
    except Exception as error:  # Each runtime has errors of its own.
        raise ValueError(f"Cannot load {path}: it is damaged, or not a keras_nin export ({error}).") from error


def open_litert(content: bytes, name: str) -> Predictor:
    engine = LiteRTEngine(content)
    [source] = engine.runner().get_input_details().values()
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        if LITERT_CARD in archive.namelist():
            return Predictor(ModelCard.from_json(archive.read(LITERT_CARD)), engine)
        labels = archive.read(LITERT_LABELS).decode().splitlines()
    return Predictor(_card_without_one(name, source["shape"].tolist(), labels), engine)


def open_onnx(content: bytes, name: str) -> Predictor:
    engine = OnnxEngine(content)
    metadata = engine.session.get_modelmeta().custom_metadata_map
    if ONNX_CARD in metadata:
        return Predictor(ModelCard.from_json(metadata[ONNX_CARD]), engine)
    [source] = engine.session.get_inputs()
    return Predictor(_card_without_one(name, source.shape, json.loads(metadata[ONNX_LABELS])), engine)


def _card_without_one(name: str, shape: Sequence[int], labels: list[str]) -> ModelCard:
    """Exports of version 0.1 hold only their labels, which are the class numbers if the model had no names."""
    _, height, width, channels = shape
    return ModelCard(name, Frame((height, width), channels), len(labels), labels)
