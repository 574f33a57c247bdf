"""The few lines that run an exported file rightly, without this package."""

from pathlib import Path

from keras_nin_lite.card import ModelCard

ONNX = """\
import json, numpy, onnxruntime
from PIL import Image, ImageOps
picture = ImageOps.exif_transpose(Image.open("picture.jpg")).convert("RGB")  # RGB, of any size
session = onnxruntime.InferenceSession({path!r})
labels = json.loads(session.get_modelmeta().custom_metadata_map["class_names"])
[[probabilities]] = session.run(["probabilities"], {{"pictures": numpy.asarray(picture)[None]}})
print(labels[probabilities.argmax()])
"""
LITERT = """\
import numpy, zipfile
from ai_edge_litert.interpreter import Interpreter
from PIL import Image, ImageOps
picture = ImageOps.exif_transpose(Image.open("picture.jpg")).convert({mode!r})
picture = picture.resize({size}, Image.Resampling.BILINEAR)  # it must be antialiased, as Pillow's is
run = Interpreter({path!r}).get_signature_runner()
labels = zipfile.ZipFile({path!r}).read("labels.txt").decode().splitlines()
[probabilities] = run(images=numpy.atleast_3d(picture)[None].astype("float32"))["probabilities"]
print(labels[probabilities.argmax()])
"""
# A crop or a written character takes more than a resize.
WITH_THIS_PACKAGE = """\
import keras_nin_lite
print(keras_nin_lite.predict({path!r}, "picture.jpg", top=1)[0][0][0])
"""


def usage(path: Path, format: str, card: ModelCard) -> str:
    frame = card.frame
    height, width, channels = frame.shape
    template = ONNX if format == "onnx" else WITH_THIS_PACKAGE if frame.crop or frame.centre_ink else LITERT
    return template.format(path=str(path), size=(width, height), mode="L" if channels == 1 else "RGB")
