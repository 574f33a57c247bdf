"""Writes a model in a serving format, and checks the result in that format's runtime."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from keras_nin.common import PARTIAL, PathLike, atomic, check_choice, check_new
from keras_nin.data.images import SAMPLE_IMAGE, read_image
from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.inference.metrics import run_batched
from keras_nin.models.registry import ModelLike, load_model, own_dataset
from keras_nin.serving import litert, onnx, saved_model
from keras_nin.serving.servable import Servable

FORMATS: dict[str, Any] = {"savedmodel": saved_model, "litert": litert, "onnx": onnx}
SUFFIXES = {".tflite": "litert", ".litert": "litert", ".onnx": "onnx"}
CALIBRATION_IMAGES = 300
# Bounds on the share of the probability that may move, on the mean image.
TOLERANCE = 1e-3
INT8_TOLERANCE = 0.1


@dataclass(frozen=True)
class Exported:
    """Where an export is, its largest `difference` from Keras in a probability, and the share of equal labels."""

    path: Path
    format: str
    difference: float
    agreement: float

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def export(
    model: ModelLike,
    out: PathLike,
    format: str | None = None,
    int8: bool = False,
    data: DataLike | None = None,
    class_names: Sequence[str] | None = None,
    overwrite: bool = False,
) -> Exported:
    """Export for serving. Nothing appears at `out` until it has run in its own runtime and agreed with Keras.

    Args:
        model: a model, `family:checkpoint` or a `.keras` file.
        out: for a SavedModel the base folder, which gets the next version; otherwise the file.
        format: `"savedmodel"`, `"litert"` or `"onnx"`. The default is by suffix (`.tflite`, `.onnx`), else SavedModel.
        int8: quantise a LiteRT or ONNX file.
        data: what `int8` calibrates on. A checkpoint implies its own dataset.
        class_names: for a model that carries none.
        overwrite: replace an existing LiteRT or ONNX file.

    Example:
        >>> keras_nin.export(keras_nin.NIN(), "serving/nin").path.name
        '1'
    """
    out = Path(out)
    format = format or SUFFIXES.get(out.suffix.lower(), "savedmodel")
    check_choice("format", format, FORMATS)
    if format != "savedmodel":
        if out.is_dir():
            raise IsADirectoryError(f"{out} is a folder. A {format} export is one file: give its name.")
        check_new(out, overwrite)
    elif int8:
        raise ValueError("int8 is for the litert and onnx formats. TF Serving runs SavedModels in float32.")
    servable = Servable.of(load_model(model), class_names)
    images = _calibration_images(servable, data) if int8 else _probe_images(servable)

    def write_and_check(path: Path) -> tuple[float, float]:
        FORMATS[format].write(servable, path, images if int8 else None)
        expected = run_batched(servable.model, images)
        found = FORMATS[format].run(path, images)
        moved = float(np.abs(found - expected).sum(1).mean() / 2)
        if not moved <= (INT8_TOLERANCE if int8 else TOLERANCE):
            raise ValueError(f"The {format} export was not kept: {moved:.1%} of its probability differs from Keras.")
        return float(np.abs(found - expected).max()), float((found.argmax(1) == expected.argmax(1)).mean())

    if format != "savedmodel":
        with atomic(out) as partial:
            return Exported(out, format, *write_and_check(partial))
    out.mkdir(parents=True, exist_ok=True)
    saved_model.next_version(out)
    # The server polls for numbered folders, so it must never see half of one.
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=out) as staging:
        figures = write_and_check(Path(staging, "model"))
        return Exported(Path(staging, "model").rename(saved_model.next_version(out)), format, *figures)


def _probe_images(servable: Servable) -> np.ndarray:
    cat = read_image(SAMPLE_IMAGE, servable.frame)
    return np.stack([cat, 255 - cat[::-1], np.random.default_rng(0).integers(0, 256, cat.shape)]).astype("float32")


def _calibration_images(servable: Servable, data: DataLike | None) -> np.ndarray:
    if not (data := data or own_dataset(servable.model)):
        raise ValueError("int8 needs pictures to calibrate on: pass --data (`data=`), such as the training folder.")
    dataset = load_dataset(data)
    split = dataset.split(next(iter(sorted(dataset.readers, key="train".__ne__))), servable.frame)
    return split.sample(CALIBRATION_IMAGES).images().astype("float32")
