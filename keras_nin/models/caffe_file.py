"""Reads the layers out of a `.caffemodel` file."""

import functools
from pathlib import Path
from typing import NamedTuple

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message, message_factory

from keras_nin_lite.files import PathLike

# The fields of caffe.proto that we need, as (name, number, repeated, type). Caffe changed its layer message once.
SCHEMA = {
    "Shape": [("dim", 1, True, "INT64")],
    "Blob": [
        *((name, number, False, "INT32") for number, name in enumerate(("num", "channels", "height", "width"), 1)),
        ("data", 5, True, "FLOAT"),
        ("shape", 7, False, "Shape"),
    ],
    "OldLayer": [("type", 5, False, "INT32"), ("blobs", 6, True, "Blob")],
    "Layer": [("type", 2, False, "STRING"), ("blobs", 7, True, "Blob")],
    "Net": [("layers", 2, True, "OldLayer"), ("layer", 100, True, "Layer")],
}
# The older message numbers its types.
OLD_TYPES = {15: "LRN", 17: "Pooling"}


class CaffeFile(NamedTuple):
    """The (kernel, bias) of each layer that has them, with kernels in Caffe's layout, and every layer's type."""

    blobs: list[tuple[np.ndarray, np.ndarray]]
    types: list[str]


@functools.cache
def net_message() -> type[message.Message]:
    field = descriptor_pb2.FieldDescriptorProto
    file = descriptor_pb2.FileDescriptorProto(name="caffe.proto")
    for message_name, fields in SCHEMA.items():
        described = file.message_type.add(name=message_name)
        for name, number, repeated, kind in fields:
            typed = {"type_name": kind} if kind in SCHEMA else {"type": f"TYPE_{kind}"}
            label = field.LABEL_REPEATED if repeated else field.LABEL_OPTIONAL
            described.field.add(name=name, number=number, label=label, **typed)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Net"))


def read_caffemodel(path: PathLike) -> CaffeFile:
    try:
        net = net_message().FromString(Path(path).read_bytes())
        layers = [*net.layers, *net.layer]
        blobs = [(_array(kernel), _array(bias).ravel()) for kernel, bias in (x.blobs for x in layers if x.blobs)]
        return CaffeFile(blobs, [OLD_TYPES.get(layer.type, str(layer.type)) for layer in layers])
    except (message.DecodeError, ValueError):
        raise ValueError(f"{path} is not a whole .caffemodel file of convolutions and dense layers.") from None


def _array(blob: message.Message) -> np.ndarray:
    shape = tuple(blob.shape.dim) or (blob.num, blob.channels, blob.height, blob.width)
    return np.array(blob.data, "float32").reshape(shape)
