"""Writes a model in a serving format, and checks the result in that format's runtime."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, TypeAlias, get_args

import numpy as np

from keras_nin.data.sources import DataLike, load_dataset
from keras_nin.graph.engine import keras_predictor
from keras_nin.models.loading import ModelLike, load_model
from keras_nin.serving import litert, onnx, saved_model
from keras_nin.serving.servable import Servable
from keras_nin.serving.usage import usage
from keras_nin_lite.checkpoints import find_checkpoint
from keras_nin_lite.checks import check_choice
from keras_nin_lite.exported import SUFFIXES, open_litert, open_onnx
from keras_nin_lite.files import PARTIAL, PathLike, atomic, check_new
from keras_nin_lite.locations import classes_of_run, model_file

Format: TypeAlias = Literal["savedmodel", "litert", "onnx"]

# How to make each kind of single file, and how to open it.
FILE_FORMATS = {"litert": (litert.convert, open_litert), "onnx": (onnx.convert, open_onnx)}
CALIBRATION_IMAGES = 300
# Bounds on the share of the probability that may move, on the mean image.
TOLERANCE = 1e-3
INT8_TOLERANCE = 0.1


@dataclass(frozen=True)
class Exported:
    """Where an export is, its largest `difference` from Keras, the share of equal labels, and Python that runs it."""

    path: Path
    format: str
    difference: float
    agreement: float
    usage: str = ""

    def __fspath__(self) -> str:
        return os.fspath(self.path)


def export(
    model: ModelLike,
    out: PathLike,
    format: Format | None = None,
    int8: bool = False,
    data: DataLike | None = None,
    class_names: Sequence[str] | None = None,
    overwrite: bool = False,
) -> Exported:
    """Export for serving. Nothing appears at `out` until it has run in its own runtime and agreed with Keras.

    Args:
        model: a model, `family:checkpoint`, a `.keras` file or a run folder.
        out: for a SavedModel the base folder, which gets the next version; otherwise the file.
        format: `"savedmodel"`, `"litert"` or `"onnx"`. The default is by suffix (`.tflite`, `.onnx`), else SavedModel.
        int8: quantise a LiteRT or ONNX file.
        data: what `int8` calibrates on. A checkpoint implies its own dataset.
        class_names: for a model that carries none.
        overwrite: replace an existing LiteRT or ONNX file.

    Returns:
        The `path` and `format`, the largest `difference` from Keras in a probability, the `agreement` of labels,
        and for a single file its `usage`, as lines of Python.

    Example:
        >>> keras_nin.export(keras_nin.NIN(), "serving/nin").path.name
        '1'
    """
    out = Path(out)
    chosen = format or SUFFIXES.get(out.suffix.lower(), "savedmodel")
    check_choice("format", chosen, get_args(Format))
    if chosen == "savedmodel":
        if int8:
            raise ValueError("int8 is for the litert and onnx formats. TF Serving runs SavedModels in float32.")
        saved_model.check_base(out)
        return _export_saved_model(_servable(model, class_names), out)

    if out.is_dir():
        raise IsADirectoryError(f"{out} is a folder. A {chosen} export is one file: give its name.")
    check_new(out, overwrite)
    servable = _servable(model, class_names)
    images = _calibration_images(servable, data) if int8 else servable.probe_images()
    convert, open_content = FILE_FORMATS[chosen]
    content = convert(servable, images if int8 else None)
    found = open_content(content, out.stem).probabilities(images)
    figures = _compare(found, servable, images, INT8_TOLERANCE if int8 else TOLERANCE)
    with atomic(out, overwrite) as partial:
        partial.write_bytes(content)
    return Exported(out, chosen, *figures, usage(out, chosen, servable.card))


def _servable(model: ModelLike, class_names: Sequence[str] | None) -> Servable:
    servable = Servable.of(load_model(model), class_names)
    if servable.card.class_names or not isinstance(model, str | os.PathLike) or find_checkpoint(model):
        return servable
    return Servable(servable.backbone, servable.card.named(classes_of_run(model_file(model))))


def _export_saved_model(servable: Servable, base: Path) -> Exported:
    base.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=base) as staging:
        staged = Path(staging, "model")
        saved_model.write(servable, staged)
        images = servable.probe_images()
        figures = _compare(saved_model.run(staged, images), servable, images, TOLERANCE)
        return Exported(saved_model.publish(staged, base), "savedmodel", *figures)


def _compare(found: np.ndarray, servable: Servable, images: np.ndarray, tolerance: float) -> tuple[float, float]:
    """The largest difference from Keras, and the share of equal labels."""
    expected = keras_predictor(servable.model).probabilities(images)
    moved = float(np.abs(found - expected).sum(1).mean() / 2)
    if not moved <= tolerance:
        raise ValueError(f"The export was not kept: {moved:.1%} of its probability differs from Keras.")
    return float(np.abs(found - expected).max()), float((found.argmax(1) == expected.argmax(1)).mean())


def _calibration_images(servable: Servable, data: DataLike | None) -> np.ndarray:
    data = servable.card.dataset if data is None else data
    if data is None:
        raise ValueError("int8 needs pictures to calibrate on: pass --data (`data=`), such as the training folder.")
    dataset = load_dataset(data)
    name = "train" if "train" in dataset.readers else next(iter(dataset.readers))
    return dataset.sample_of(name, servable.card.frame, CALIBRATION_IMAGES).images().astype("float32")
